"""Between the engine's bytes and the units' 16-bit lanes.

Short runs of an odd number of bytes pass through a unit with a lane for each byte, at half rate.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import EngineParameters
from ..parts.fifo import SkidBuffer
from ..parts.layouts import beat, feed
from ..parts.logic import mask_through
from ..parts.stage import assign, carry
from .shapes import packed_layout, result_layout


class Widen(wiring.Component):
    """Turn a channel's words into beats: two for a word marked ``widen``, otherwise one.

    ``spoilt`` belongs to the beat on ``o``, as does ``bytes``, a word's ``keep`` for byte lanes.

    Latency: one clock. Throughput: one beat per clock.
    """

    i: stream.Interface
    o: stream.Interface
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
        # Every unit has a say in `o.ready`, too late for it to reach the channel's block RAM.
        fields = {"beat": self.o.payload.shape(), "spoilt": 1, "bytes": 2 * lanes}
        m.submodules.skid = skid = SkidBuffer(data.StructLayout(fields))
        upper = Signal()
        more = word.widen & ~upper & word.last_byte[-1]
        m.d.comb += [skid.i.valid.eq(self.i.valid), self.i.ready.eq(skid.i.ready & ~more)]
        with m.If(self.i.valid & skid.i.ready):
            m.d.sync += upper.eq(more)

        octets = [word.data.word_select(n, 8) for n in range(2 * lanes)]
        last_lane = Mux(word.widen, word.last_byte[:-1], word.last_byte[1:])
        low = (
            Mux(word.widen, Mux(upper, octets[lanes + n], octets[n]), octets[2 * n])
            for n in range(lanes)
        )
        m.d.comb += [
            *assign(
                skid.i.payload.beat,
                data=Cat(zip(low, octets[1::2])),
                keep=mask_through(last_lane, lanes) | more.replicate(lanes),
                last=word.last & ~more,
            ),
            *assign(
                skid.i.payload, spoilt=word.spoilt, bytes=mask_through(word.last_byte, 2 * lanes)
            ),
            *assign(self.o, valid=skid.o.valid, payload=skid.o.payload.beat),
            *assign(self, **carry(skid.o.payload, "spoilt", "bytes")),
            skid.o.ready.eq(self.o.ready),
        ]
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
