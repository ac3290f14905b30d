"""Pack partial beats into a dense packet."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .fifo import Fifo
from .internals import expose
from .layouts import Feed, beat, feed
from .logic import choose, enters_word, final_keep, lookup, mask_from
from .stage import assign, carry, stage


class Packer(wiring.Component):
    """Append some lanes of each input to a dense packet.

    Inputs of 3, 2 and 2 elements, on 4 lanes::

        i         abc     de      fg  last
        fill      0       3       1            where the first of them goes
        moved     abc.    e..d    .fg.
        o                 abcd            efg.  last

    A beat leaves only when the next one has begun or the packet has ended, so the final beat can
    be marked although inputs that add nothing follow it. If every input is a ``whole`` beat, in
    order, the queue alone is built and nothing is held back.

    ``i``: in, a feed. Lanes ``order[:count]`` of ``data`` are appended, and ``last`` ends the
        packet. An idle clock must follow ``last``. The producer's pipeline may be ten clocks long.
    ``o``: out, the packets.

    Latency: five clocks from the input that releases a beat. Throughput: one input per clock.
    """

    i: Feed
    o: stream.Interface

    def __init__(self, *, lanes: int, element_bits: int, whole: bool = False) -> None:
        self._lanes, self._whole = lanes, whole
        piece = {
            "data": data.ArrayLayout(element_bits, lanes),
            "order": data.ArrayLayout(range(lanes), lanes),
            "count": range(lanes + 1),
            "last": 1,
        }
        super().__init__(
            {
                "i": In(feed(data.StructLayout(piece))),
                "o": Out(stream.Signature(beat(lanes, element_bits))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, i = self._lanes, self.i.payload
        m.submodules.fifo = fifo = Fifo(self.o.payload.shape(), depth=32)
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        m.d.comb += self.i.room.eq(fifo.i.room)
        expose(self, queues=[fifo])
        if self._whole:
            m.d.comb += fifo.i.valid.eq(self.i.valid)
            m.d.comb += assign(fifo.i.payload, **carry(i, "data", "last"), keep=-1)
            return m

        fill = Signal(range(lanes))
        reached = lookup(lambda at, count: (at + count) % lanes, fill, i.count)
        with m.If(self.i.valid):
            m.d.sync += fill.eq(Mux(i.last, 0, reached))
        # For each output lane: the input lane that it would take, and whether this input has one
        # for it. `completing` marks the lanes that a partly filled beat still lacks.
        order = list(i.order)
        sources, written = [], []
        for lane in range(lanes):
            sources.append(choose(fill, [order[(lane - at) % lanes] for at in range(lanes)]))
            written.append(
                lookup(lambda at, count, lane=lane: (lane - at) % lanes < count, fill, i.count)
            )
        placed = stage(
            m,
            "placed",
            self.i.valid,
            **carry(i, "data", "last"),
            sources=sources,
            written=written,
            completing=Mux(fill.any(), mask_from(fill, lanes), 0),
            enters=enters_word(fill, i.count, lanes),
            reached=reached,
        )
        moved = stage(
            m,
            "moved",
            placed.valid,
            **carry(placed, "written", "completing", "enters", "reached", "last"),
            data=[choose(source, placed.data) for source in placed.sources],
        )

        # `pending` is the beat that is held back, once the packet has `begun` one.
        pending = Signal.like(moved.data, reset_less=True)
        begun, ending = Signal(), Signal()
        for lane in range(lanes):
            with m.If(moved.valid & moved.written[lane]):
                m.d.sync += pending[lane].eq(moved.data[lane])
        m.d.sync += ending.eq(moved.valid & moved.last)
        m.d.sync += begun.eq(~ending & (begun | (moved.valid & moved.enters)))
        out = stage(
            m,
            "out",
            begun & (ending | (moved.valid & moved.enters)),
            advance=1,
            data=[
                Mux(moved.completing[lane] & ~ending, moved.data[lane], pending[lane])
                for lane in range(lanes)
            ],
            keep=final_keep(moved.reached, lanes) | (~ending).replicate(lanes),
            last=ending,
        )
        m.d.comb += fifo.i.valid.eq(out.valid)
        m.d.comb += assign(fifo.i.payload, **carry(out, "data", "keep", "last"))
        return m
