"""Shuffle's table, which says where in the ring each output element lies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from ....abi.shuffle import ENTRY_BITS
from ...parts.logic import count_ones
from ...parts.ram import BlockRam
from ...parts.stage import assign, carry, stage
from .geometry import COMMAND, Geometry


class PlaceTable(wiring.Component):
    """Turn each ``order`` into a request for the ring, by the table's next row.

    A place in the ring is the tile's start, plus ``step`` for each time that the rows have run
    out in this tile, plus the entry. To transpose tiles of 4 x 3 with four lanes, the one row
    0, 3, 6, 9 and a step of 1 give 0 3 6 9, 1 4 7 10, 2 5 8 11, and then 12 15 18 21.

    ``command``, ``start``: in, the command, and a pulse when it is new.
    ``load``: in, the table's rows. A ``fixed`` table, with None for the fill value, needs none.
    ``loaded``: out, the last row is being stored.
    ``order``: in, an output beat to be made.
    ``o``: out, its places in the ring.
    ``released``: out, where the current tile starts.
    ``strays``: out, pulses for an entry that lies outside its tile.

    Latency: three clocks. Throughput: an order or a loaded beat per clock.
    """

    command: data.View
    start: Signal
    load: stream.Interface
    loaded: Signal
    order: stream.Interface
    o: stream.Interface
    released: Signal
    strays: Signal

    def __init__(self, geometry: Geometry, fixed: Sequence[int | None] | None = None) -> None:
        self._geometry, self._fixed = geometry, fixed
        entry = data.StructLayout({"place": geometry.place_bits, "fill": 1})
        self._row = data.ArrayLayout(entry, geometry.lanes)
        super().__init__(
            {
                "command": In(COMMAND),
                "start": In(1),
                "load": In(stream.Signature(geometry.word, always_ready=True)),
                "loaded": Out(1),
                "order": In(stream.Signature(geometry.order, always_ready=True)),
                "o": Out(stream.Signature(geometry.request, always_ready=True)),
                "released": Out(geometry.pointer_bits),
                "strays": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, command, order = self._geometry, self.command, self.order.payload
        row, wraps = Signal(range(geometry.rows), reset_less=True), Signal()
        m.d.comb += wraps.eq(row == command.last_row[: len(row)])
        if self._fixed is None:
            entries, stored, invalid = self._loadable(m, row)
        else:
            entries, stored, invalid = self._constant(m, row, self._fixed), 0, 0
        m.d.comb += self.loaded.eq(stored & wraps)
        with m.If(self.start | (stored & wraps) | (self.order.valid & (wraps | order.ends_tile))):
            m.d.sync += row.eq(0)
        with m.Elif(stored | self.order.valid):
            m.d.sync += row.eq(row + 1)

        passed_on = "keep", "last", "indices"
        fetched = stage(
            m, "fetched", self.order.valid, wraps=wraps, **carry(order, "ends_tile", *passed_on)
        )
        base = Signal(geometry.pointer_bits, reset_less=True)
        offset = Signal(geometry.place_bits + 1, reset_less=True)
        size = command.tile_in[: len(offset)]
        m.d.comb += self.released.eq(base)
        with m.If(self.start):
            m.d.sync += base.eq(0)
        with m.Elif(fetched.valid & fetched.ends_tile):
            m.d.sync += base.eq(base + size)
        with m.If(self.start | (fetched.valid & fetched.ends_tile)):
            m.d.sync += offset.eq(0)
        with m.Elif(fetched.valid & fetched.wraps):
            m.d.sync += offset.eq(offset + command.step)

        held = stage(
            m,
            "held",
            fetched.valid,
            **carry(fetched, *passed_on),
            entries=entries,
            origin=(base + offset)[: geometry.place_bits],
            left=size - offset,
        )
        lanes = list(zip(held.entries, held.indices, held.keep))
        out = stage(
            m,
            "out",
            held.valid,
            # A lookup has indices and no origin; a move has an origin and no indices.
            places=[
                (entry.place + (held.origin | index))[: geometry.place_bits]
                for entry, index, _ in lanes
            ],
            fills=Cat(entry.fill for entry in held.entries),
            outside=Cat(entry.place >= held.left for entry in held.entries),
            keep=held.keep,
            count=count_ones(held.keep),
            last=held.last,
        )
        m.d.comb += self.o.valid.eq(out.valid)
        m.d.comb += assign(self.o.payload, **carry(out, "places", "fills", "count", "last"))
        outside = out.valid & (out.outside & out.keep & ~out.fills).any()
        m.d.sync += self.strays.eq(outside | invalid)
        return m

    def _loadable(self, m: Module, row: Signal) -> tuple[data.View, Value, Value]:
        """Return the row last read, when one is stored, and when an entry is past the ring."""
        geometry, word = self._geometry, self.load.payload.as_value()
        m.submodules.rows = rows = BlockRam(self._row, geometry.rows)
        stored: Value = self.load.valid
        if geometry.element_bits < ENTRY_BITS:
            # A row of 16-bit entries takes two beats of bytes.
            second, first = Signal(), Signal.like(word, reset_less=True)
            with m.If(self.start | self.load.valid):
                m.d.sync += [second.eq(~second & ~self.start), first.eq(word)]
            stored, word = stored & second, Cat(first, word)
        entries = [word.word_select(lane, ENTRY_BITS) for lane in range(geometry.lanes)]
        m.d.comb += assign(
            rows,
            write=stored,
            write_address=row,
            write_data=Cat(Cat(entry[: geometry.place_bits], entry[-1]) for entry in entries),
            read=self.order.valid,
            read_address=row,
        )
        beyond = Cat(entry[geometry.place_bits : -1] for entry in entries).any()
        return rows.read_data, stored, stored & beyond

    def _constant(self, m: Module, row: Signal, table: Sequence[int | None]) -> data.View:
        lanes = self._geometry.lanes
        entries = [{"place": place or 0, "fill": place is None} for place in table]
        init = [entries[at : at + lanes] for at in range(0, len(entries), lanes)]
        m.submodules.rows = rows = memory.Memory(shape=self._row, depth=len(init), init=init)
        port = rows.read_port()
        m.d.comb += port.addr.eq(row)
        return port.data
