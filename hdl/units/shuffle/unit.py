"""The Shuffle unit: any rearrangement of the elements within a tile.

``i`` carries one packet for each command: a table, if the command loads one, and then input tiles
without gaps. ``o`` carries the output tiles, likewise. A table entry names an element of the input
tile, or the fill value (F). With tiles of 6 bytes in and 8 out:

    table   2 1 0 F 5 4 3 F
    i       bgrBGR  bgrBGR
    o       rgb0RGB0  rgb0RGB0

Transposing, dropping, repeating, reversing and padding differ only in the table. For a lookup the
first tile stays in the ring, and each byte after it is added to the entries of its output bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....abi.parameters import ELEMENT_BITS, LANES, require_choice
from ....abi.shuffle import ENTRY_BITS, RING_BEATS, TABLE_ROWS, TILE_BITS
from ...parts.fifo import Fifo
from ...parts.guard import PacketGuard
from ...parts.internals import expose
from ...parts.layouts import ELEMENT_WIDTHS, STATUS
from ...parts.packer import Packer
from ...parts.stage import assign, carry, stage
from .geometry import COMMAND, Geometry
from .ring import Ring
from .schedule import LookupSchedule, TileSchedule
from .table import PlaceTable


class Shuffle(wiring.Component):
    """Do what ``abi.shuffle_command`` or ``abi.lookup_command`` says to each packet.

    ``cmd``: in, one command for each packet.
    ``i``, ``o``: in and out, the packets.
    ``status``: out, pulses if a packet was shorter or longer than its command said. ``overflow``
    pulses if an entry lies outside its tile, a tile does not fit the ring, or the tiles do not make
    up the packet; the output then has its length, but unspecified elements.

    The ring has ``depth`` beats, of which a tile may fill all but ``SPARE_BEATS``, and the table
    has up to ``rows`` rows. A ``table`` given here is built in, with None for the fill value;
    commands then load none, and elements may have any width. ``whole`` promises that each output
    tile is whole beats; its last then leaves without waiting for the next tile.

    Latency: ``LATENCY`` clocks from a tile's last input beat.
    Throughput: a beat in and a beat out per clock, while two tiles fit the ring and each has
    three beats or more. A tile's last output beat takes a clock even if it is partial.
    """

    cmd: stream.Interface
    i: stream.Interface
    o: stream.Interface
    status: data.View

    LATENCY = 20

    def __init__(
        self,
        *,
        lanes: int = 4,
        element_bits: int = 16,
        depth: int = RING_BEATS,
        rows: int = TABLE_ROWS,
        table: Sequence[int | None] | None = None,
        whole: bool = False,
    ) -> None:
        require_choice("lanes", lanes, (*LANES, 2 * LANES[-1]))
        require_choice(
            "element_bits", element_bits, ELEMENT_BITS if table is None else ELEMENT_WIDTHS
        )
        # A place in the ring, and the bit that asks for the fill value, must fit an entry.
        most = (ENTRY_BITS if table is None else TILE_BITS) - lanes.bit_length()
        require_choice("depth", depth, [1 << bits for bits in range(3, most + 1)])
        if table is not None:
            if any(place is not None and not 0 <= place < depth * lanes for place in table):
                raise ValueError(f"a place in table lies outside the ring of {depth * lanes:,}")
            table = [*table, *[None] * (-len(table) % lanes)]
            rows = len(table) // lanes
        require_choice("rows", rows, range(1, 1 + (1 << COMMAND["last_row"].width)))
        self.lanes, self.element_bits, self.depth, self.rows = lanes, element_bits, depth, rows
        self._geometry, self._table = Geometry(lanes, element_bits, depth, rows), table
        self.whole = whole
        beats = stream.Signature(self._geometry.beat)
        super().__init__(
            {
                "cmd": In(stream.Signature(COMMAND)),
                "i": In(beats),
                "o": Out(beats),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, sizes = self._geometry, carry(self, "lanes", "element_bits")
        m.submodules.guard = guard = PacketGuard(**sizes)
        m.submodules.queue = queue = Fifo(geometry.beat)
        m.submodules.ring = ring = Ring(geometry)
        m.submodules.tiles = tiles = TileSchedule(geometry)
        m.submodules.table = table = PlaceTable(geometry, self._table)
        m.submodules.packer = packer = Packer(**sizes, whole=self.whole)
        wiring.connect(m, wiring.flipped(self.i), guard.i)
        wiring.connect(m, guard.o, queue.i)
        wiring.connect(m, table.o, ring.request)
        wiring.connect(m, packer.o, wiring.flipped(self.o))

        idle, start = Signal(init=1), Signal()
        taking = self.cmd.valid & idle
        looks_up = geometry.looks_up and self._table is None
        offered = self.cmd.payload
        taken = stage(m, "taken", taking, command=offered, lookup=offered.lookup.any() & looks_up)
        command, lookup = taken.command, taken.lookup
        m.d.sync += start.eq(taking & self.cmd.payload.elements.any())

        # The packet has up to three parts, in this order: the table, the tiles, the indices.
        loading, filling, indexing, ended = Signal(), Signal(), Signal(), Signal()
        beat, arrived = queue.o.payload, queue.o.valid
        # A packet that ends too early hands its last beat on, so that there is always an output.
        cut_short = arrived & beat.last & (loading | (filling & lookup))
        beats_stored = ring.stored[geometry.lane_bits :]
        ends_planes = beats_stored + 1 == command.tile_in[geometry.lane_bits :]
        m.d.comb += [
            self.cmd.ready.eq(idle),
            *assign(guard.expect, valid=taking, payload=self.cmd.payload.elements),
            *assign(table.load, valid=arrived & loading & ~beat.last, payload=beat.data),
            *assign(ring.i, valid=arrived & filling & ~(beat.last & lookup), payload=beat.data),
            *assign(ring, clear=start, released=table.released, fill=command.fill),
            ring.open.eq(tiles.finished),
            *assign(table, command=command, start=start),
            *assign(tiles, command=command, start=start & ~lookup, stored=ring.stored, ended=ended),
            tiles.o.room.eq(packer.i.room),
            *assign(table.order, valid=tiles.o.valid, payload=tiles.o.payload),
            *assign(packer.i, valid=ring.o.valid),
            *assign(packer.i.payload, **carry(ring.o.payload, "data", "count", "last")),
            *(source.eq(lane) for lane, source in enumerate(packer.i.payload.order)),
        ]
        ready = (loading & ~beat.last) | (filling & ring.i.ready & ~(beat.last & lookup))
        if looks_up:
            m.submodules.lookups = lookups = LookupSchedule(geometry)
            order, looked = table.order.payload, lookups.o.payload
            m.d.comb += [
                *assign(lookups.i, valid=arrived & indexing, payload=beat),
                lookups.mode.eq(command.lookup),
                lookups.o.room.eq(packer.i.room),
                table.order.valid.eq(tiles.o.valid | lookups.o.valid),
                order.indices.eq(looked.indices),
                order.keep.eq(Mux(lookup, looked.keep, tiles.o.payload.keep)),
                order.ends_tile.eq(tiles.o.payload.ends_tile & ~lookup),
                order.last.eq(Mux(lookup, looked.last, tiles.o.payload.last)),
            ]
            ready |= indexing & lookups.i.ready
        m.d.comb += queue.o.ready.eq(ready)

        sent = Signal()
        with m.If(start):
            loads = command.load & (self._table is None)
            m.d.sync += [loading.eq(loads), filling.eq(~loads)]
        with m.If(table.loaded | (cut_short & loading)):
            m.d.sync += [loading.eq(0), filling.eq(1)]
        with m.If(filling & lookup & arrived & (beat.last | (ring.i.ready & ends_planes))):
            m.d.sync += [filling.eq(0), indexing.eq(1)]
        with m.If(arrived & queue.o.ready & beat.last):
            m.d.sync += [filling.eq(0), indexing.eq(0), ended.eq(1)]
        with m.If(ring.o.valid & ring.o.payload.last):
            m.d.sync += sent.eq(1)
        with m.If(taking & self.cmd.payload.elements.any()):
            m.d.sync += idle.eq(0)
        with m.If(sent & ended):
            m.d.sync += [idle.eq(1), sent.eq(0), ended.eq(0)]

        overflow = stage(m, "overflow", cut_short | tiles.misfit | table.strays, advance=1)
        m.d.comb += assign(
            self.status, **carry(guard.status, "short", "long"), overflow=overflow.valid
        )
        expose(self, packer=packer)
        return m
