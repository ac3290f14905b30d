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
from ..parts.layouts import Feed, beat, feed
from ..parts.logic import mask_through
from ..parts.stage import assign, carry
from .shapes import packed_layout, result_layout


class Widen(wiring.Component):
    """Turn a channel's words into beats of 16-bit lanes.

    A word marked ``widen`` becomes up to two beats, with a byte at the bottom of each lane. The
    lane's other byte, here ?, means nothing::

        i                 abcdef..  last
        o                 ab cd ef ..  last
        o, with widen     a? b? c? d?    e? f? .. ..  last

    ``i``: in, the words of a channel's packet.
    ``o``: out, the beats.
    ``spoilt``: out, the beat on ``o`` follows a read error.
    ``bytes``: out, a ``keep`` bit for each byte of the beat on ``o``, for units with byte lanes.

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
        upper = Signal()  # The word's lower half has gone, and this beat is for the upper.
        has_upper_half = word.last_byte[-1]
        more = word.widen & ~upper & has_upper_half
        m.d.comb += [skid.i.valid.eq(self.i.valid), self.i.ready.eq(skid.i.ready & ~more)]
        with m.If(self.i.valid & skid.i.ready):
            m.d.sync += upper.eq(more)

        octets = [word.data.word_select(n, 8) for n in range(2 * lanes)]
        # The last byte's lane is its number modulo the lanes if widened, or else half its number.
        last_lane = Mux(word.widen, word.last_byte[:-1], word.last_byte[1:])
        low_bytes = [
            Mux(word.widen, Mux(upper, octets[lanes + n], octets[n]), octets[2 * n])
            for n in range(lanes)
        ]
        high_bytes = octets[1::2]
        m.d.comb += [
            *assign(
                skid.i.payload.beat,
                data=Cat(zip(low_bytes, high_bytes)),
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
    """Undo ``Widen``: make one word from the low bytes of the lanes of two.

    Six bytes, where ? is a byte that is dropped::

        i     a? b? c? d?    e? f? .. ..  last
        o                    abcdef..  last

    ``narrow``: in, while it is low, words pass unchanged.
    ``i``: in, a feed of a unit's result.
    ``o``: out, a feed of words.

    Latency: one clock. Throughput: one input per clock.
    """

    narrow: Signal
    i: Feed
    o: Feed

    def __init__(self, engine: EngineParameters) -> None:
        results = feed(result_layout(engine))
        super().__init__({"narrow": In(1), "i": In(results), "o": Out(results)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, half = self.i.payload, len(self.i.payload.data) // 2
        word_bytes = len(word.data) // 8
        low_bytes = Cat(word.data.word_select(n, 8) for n in range(0, word_bytes, 2))
        # `upper` says that the lower half of `out` is filled, and waits for this input.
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
