"""Between the engine's bytes and the units' 16-bit lanes.

Short runs of an odd number of bytes pass through a unit with a lane for each byte, at half rate.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import EngineParameters
from ..parts.layouts import beat, feed
from ..parts.logic import mask_through
from ..parts.stage import assign, carry, stage
from .shapes import packed_layout, result_layout


class Widen(wiring.Component):
    """Turn a channel's words into beats: two for a word marked ``widen``, otherwise one.

    ``spoilt`` belongs to the beat on ``o``, as does ``bytes``, a word's ``keep`` for byte lanes.

    Latency: one clock. Throughput: one beat per clock.
    """

    i: Any
    o: Any
    spoilt: Signal
    bytes: Signal

    def __init__(self, engine: EngineParameters) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(packed_layout(engine))),
                "o": Out(stream.Signature(beat(engine.lanes, 16))),
                "spoilt": Out(1),
                "bytes": Out(engine.word_bytes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, lanes = self.i.payload, len(self.o.payload.keep)
        upper, advance = Signal(), Signal()
        more = word.widen & ~upper & word.last_byte[-1]
        m.d.comb += [advance.eq(~self.o.valid | self.o.ready), self.i.ready.eq(advance & ~more)]
        with m.If(self.i.valid & advance):
            m.d.sync += upper.eq(more)

        octets = [word.data.word_select(n, 8) for n in range(2 * lanes)]
        last_lane = Mux(word.widen, word.last_byte[:-1], word.last_byte[1:])
        out = stage(
            m,
            "out",
            self.i.valid,
            advance=advance,
            data=[
                Cat(
                    Mux(word.widen, Mux(upper, octets[lanes + n], octets[n]), octets[2 * n]),
                    octets[2 * n + 1],
                )
                for n in range(lanes)
            ],
            keep=mask_through(last_lane, lanes) | more.replicate(lanes),
            last=word.last & ~more,
            spoilt=word.spoilt,
            bytes=mask_through(word.last_byte, 2 * lanes),
        )
        m.d.comb += [self.o.valid.eq(out.valid), *assign(self, **carry(out, "spoilt", "bytes"))]
        m.d.comb += assign(self.o.payload, data=out.data, keep=out.keep, last=out.last)
        return m


class Narrow(wiring.Component):
    """Pass words on; while ``narrow``, make one from the low bytes of the lanes of two.

    Latency: one clock. Throughput: one input per clock.
    """

    narrow: Signal
    i: Any
    o: Any

    def __init__(self, engine: EngineParameters) -> None:
        results = feed(result_layout(engine))
        super().__init__({"narrow": In(1), "i": In(results), "o": Out(results)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, half = self.i.payload, len(self.i.payload.data) // 2
        low_bytes = Cat(word.data.word_select(n, 8) for n in range(0, half // 4, 2))
        upper, out = Signal(), Signal.like(self.o.payload, reset_less=True)
        more = self.narrow & ~upper & ~word.note.last
        m.d.sync += self.o.valid.eq(self.i.valid & ~more)
        with m.If(self.i.valid):
            m.d.sync += [upper.eq(more), out.note.eq(word.note)]
            m.d.sync += out.data[half:].eq(Mux(self.narrow, low_bytes, word.data[half:]))
            with m.If(~upper):
                m.d.sync += out.data[:half].eq(Mux(self.narrow, low_bytes, word.data[:half]))
        m.d.comb += [self.o.payload.eq(out), self.i.room.eq(self.o.room)]
        return m
