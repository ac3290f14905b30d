"""The ring that holds Shuffle's input tiles."""

from __future__ import annotations

from math import ceil
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....abi.shuffle import FILL_BITS
from ...parts.logic import choose
from ...parts.ram import BlockRam
from ...parts.stage import assign, carry, stage
from .geometry import Geometry


class Ring(wiring.Component):
    """Store the beats of ``i`` one after another, and answer each ``request`` on ``o``.

    Each lane reads its own copy of the ring, so any lane can take any element, and no two
    conflict. With ``abcd efgh`` stored, the places 5, 0, 0 and a fill of 0 give ``f a a 0``.

    ``clear``: in, start again from place 0.
    ``i``: in, the beats to store.
    ``stored``: out, the number of elements written since ``clear``.
    ``released``: in, the elements before this one may be overwritten.
    ``open``: in, all may be.
    ``fill``: in, the fill value.
    ``request``: in, a place or the fill value for each lane.
    ``o``: out, those elements.

    Latency: three clocks from a request. Throughput: a beat and a request per clock.
    """

    clear: Signal
    i: stream.Interface
    stored: Signal
    released: Signal
    open: Signal
    fill: Signal
    request: stream.Interface
    o: stream.Interface

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        piece = {"data": geometry.word, "count": range(geometry.lanes + 1), "last": 1}
        super().__init__(
            {
                "clear": In(1),
                "i": In(stream.Signature(geometry.word)),
                "stored": Out(geometry.pointer_bits),
                "released": In(geometry.pointer_bits),
                "open": In(1),
                "fill": In(FILL_BITS),
                "request": In(stream.Signature(geometry.request, always_ready=True)),
                "o": Out(stream.Signature(data.StructLayout(piece), always_ready=True)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, request = self._geometry, self.request.payload
        lane_bits, width = geometry.lane_bits, geometry.element_bits

        tail, taken = Signal(geometry.pointer_bits - lane_bits, reset_less=True), Signal()
        m.d.comb += [taken.eq(self.i.valid & self.i.ready), self.stored.eq(tail << lane_bits)]
        with m.If(self.clear):
            m.d.sync += tail.eq(0)
        with m.Elif(taken):
            m.d.sync += tail.eq(tail + 1)
        # `ready` lags by a beat, so it drops when one is left.
        used = (tail - self.released[lane_bits:])[: len(tail)]
        full, one_left = used[-2:].any(), used[:-2].all()
        m.d.sync += self.i.ready.eq(self.open | ~(full | one_left))
        write = stage(m, "write", taken, address=tail[:-2], data=self.i.payload)

        words = []
        for lane, place in enumerate(request.places):
            m.submodules[f"copy{lane}"] = copy = BlockRam(geometry.word, geometry.depth)
            m.d.comb += assign(
                copy,
                write=write.valid,
                write_address=write.address,
                write_data=write.data,
                read_address=place[lane_bits:],
            )
            words.append(copy.read_data)

        # Block RAM's output comes too late in the clock for any logic to follow it.
        passed_on = "fills", "count", "last"
        selects = [place[:lane_bits] for place in request.places]
        read = stage(m, "read", self.request.valid, selects=selects, **carry(request, *passed_on))
        held = stage(
            m, "held", read.valid, advance=1, words=words, **carry(read, "selects", *passed_on)
        )
        fill = self.fill.replicate(ceil(geometry.word.size / FILL_BITS))
        elements = [
            Mux(
                held.fills[lane],
                fill.word_select(lane, width),
                choose(select, list(geometry.word(word))),
            )
            for lane, (select, word) in enumerate(zip(held.selects, held.words))
        ]
        out = stage(m, "out", held.valid, data=elements, **carry(held, "count", "last"))
        m.d.comb += self.o.valid.eq(out.valid)
        m.d.comb += assign(self.o.payload, **carry(out, "data", "count", "last"))
        return m
