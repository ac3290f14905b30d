"""Convert the elements of packets of words: the heart of Convert, and a stage of the engine.

A word on the wider side is one *part* of a word on the narrower side, which has two or four.
One part is converted in each clock. Five int8 elements that become fp32, in words of 8 bytes:

    i    abcde...  last                         ``tail`` is 2: the result has three words
    o    aaaabbbb  ccccdddd  eeee....  last

The other way, each input word fills the next part of the output word, which leaves when it is
full or the packet ends.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.conversions import CONVERSION, Format
from ..parts.layouts import Feed, feed, struct
from ..parts.logic import choose, lookup
from ..parts.stage import assign, carry, stage
from .normaliser import Normaliser
from .rounder import Rounder

LAST = data.StructLayout({"last": 1})


class Converter(wiring.Component):
    """Convert each packet of ``i`` as ``mode`` says. A word has ``lanes`` times 16 bits.

    ``note`` has ``last`` and whatever else travels with a word. ``tail`` is the number of words in
    the result less one, modulo 4. It and ``mode`` must hold from the ``room`` for a packet's first
    word until its last has come and the converter is ``settled``; only then may the next begin.

    ``i.room`` also spaces out the words that become several, so each must come a fixed number of
    clocks, at least one, after it. Nothing stalls: ``o`` must absorb ``LATENCY`` + 3 words and
    the producer's.

    Latency: ``LATENCY`` clocks, or one for words that pass unchanged.
    Throughput: one word per clock on the wider side.
    """

    mode: data.View
    tail: Signal
    i: Feed
    o: Feed
    settled: Signal

    LATENCY = Rounder.LATENCY + 1

    def __init__(self, *, lanes: int, note: data.StructLayout = LAST) -> None:
        self._lanes = lanes
        words = feed(data.StructLayout({"data": 16 * lanes, "note": note}))
        super().__init__(
            {
                "mode": In(struct(CONVERSION)),
                "tail": In(2),
                "i": In(words),
                "o": Out(words),
                "settled": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        mode, i = self.mode, self.i.payload
        converting, narrows, enters = Signal(), Signal(), Signal()
        m.d.comb += enters.eq(self.i.valid & converting)

        # ``parts`` counts from 0, so it is also the mask of a part's number.
        widens, parts = Signal(), Signal(2)
        m.d.sync += [
            converting.eq(mode.source != Format.UNCHANGED),
            narrows.eq(mode.source > mode.target),
            widens.eq(mode.source < mode.target),
            parts.eq(lookup(lambda a, b: (1 << abs(a - b)) - 1 & 3, mode.source, mode.target)),
        ]
        resting = Signal(3)
        rests = lookup(lambda a, b: (0, 0b1, 0b111, 0)[max(b - a, 0)], mode.source, mode.target)
        m.d.comb += self.i.room.eq(self.o.room & ~resting[0])
        m.d.sync += resting.eq(Mux(self.i.room, rests, resting[1:]))

        held = stage(m, "held", enters, **carry(i, "data", "note"))
        part, again = Signal(2), Signal()
        stepping = held.valid | again
        ends = held.note.last & (~widens | ((part ^ self.tail) & parts == 0))
        final = ends | (part & parts == parts)
        m.d.sync += again.eq(stepping & widens & ~final)
        with m.If(stepping):
            m.d.sync += part.eq(Mux(final, 0, part + 1))

        note = Signal.like(i.note)
        m.d.comb += [note.eq(held.note), note.last.eq(ends)]
        step = stage(m, "step0", stepping, note=note, part=part, sends=widens | final)
        for n in range(1, Normaliser.LATENCY):
            step = stage(m, f"step{n}", step.valid, **carry(step, "note", "part", "sends"))

        exact = self._normalise(m, stepping & widens, held.data, part)
        rounded = self._round(m, self.i.valid & narrows, i.data)
        out = Signal.like(self.o.payload, reset_less=True)
        passes = self.i.valid & ~converting
        m.d.comb += self.o.payload.eq(out)
        m.d.sync += self.o.valid.eq(passes | step.valid & step.sends)
        with m.If(passes | step.valid):
            m.d.sync += out.note.eq(Mux(converting, step.note, i.note))
            word = Mux(converting, Mux(widens, exact, rounded), i.data)
            for n in range(4):
                # Each part also overwrites the later ones, which is simpler than sparing them.
                due = lookup(lambda at, mask, n=n: at <= n * (mask + 1) // 4, step.part, parts)
                with m.If(~converting | widens | due):
                    quarter = slice(4 * self._lanes * n, 4 * self._lanes * (n + 1))
                    m.d.sync += out.data[quarter].eq(word[quarter])

        pending = Signal()
        m.d.sync += pending.eq(enters | pending & ~(step.valid & step.note.last))
        m.d.comb += self.settled.eq(~pending & ~enters)
        return m

    def _normalise(self, m: Module, valid: Value, word: Value, part: Value) -> Value:
        """Return the word that ``part`` of ``word`` widens to."""
        count, singles = self._lanes, self._lanes // 2
        to_single = self.mode.target == Format.SINGLE
        lanes = [Normaliser(wide=n < singles) for n in range(count)]
        for n, lane in enumerate(lanes):
            m.submodules[f"normaliser{n}"] = lane
            m.d.comb += assign(lane, mode=self.mode, valid=valid)
            if n < singles:
                quarter = Mux(to_single, part, part[0] << 1)
                m.d.comb += lane.byte.eq(choose(quarter, _elements(word, 8)[n::singles]))
                m.d.comb += lane.half.eq(choose(part[0], _elements(word, 16)[n::singles]))
            else:
                m.d.comb += lane.byte.eq(choose(part[0], _elements(word, 8)[n::count]))
        as_singles = Cat(lane.as_single for lane in lanes[:singles])
        return Mux(to_single, as_singles, Cat(lane.as_half for lane in lanes))

    def _round(self, m: Module, valid: Value, word: Value) -> Value:
        """Return a word with what ``word`` narrows to in every part."""
        singles = self._lanes // 2
        lanes = [Rounder(wide=n < singles) for n in range(self._lanes)]
        for n, lane in enumerate(lanes):
            m.submodules[f"rounder{n}"] = lane
            m.d.comb += assign(lane, mode=self.mode, valid=valid, half=word.word_select(n, 16))
            if n < singles:
                m.d.comb += lane.single.eq(word.word_select(n, 32))
        octets = Cat(lane.o[:8] for lane in lanes)
        return Mux(
            self.mode.target == Format.HALF,
            Cat(lane.o for lane in lanes[:singles]).replicate(2),
            Mux(
                self.mode.source == Format.HALF, octets, octets[: 8 * singles].replicate(2)
            ).replicate(2),
        )


def _elements(word: Value, bits: int) -> list[Value]:
    return [word[at : at + bits] for at in range(0, len(word), bits)]
