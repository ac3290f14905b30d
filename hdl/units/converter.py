"""Convert the elements of packets of words: the heart of Convert, and a stage of the engine.

A word on the wider side is one *part* of a word on the narrower side, which has one, two or four.
One part is converted in each clock. Five int8 elements that become fp32, in words of 8 bytes:

    i    abcde...  last                         ``tail`` is 2: the result has three words
    o    aaaabbbb  ccccdddd  eeee....  last

The other way, each input word fills the next part of the output word, which leaves when it is
full or the packet ends.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.conversions import CONVERSION, Format
from ..parts.layouts import Feed, feed, struct
from ..parts.logic import lookup
from ..parts.stage import assign, carry, stage
from .rounder import Rounder

LAST = data.StructLayout({"last": 1})


class Converter(wiring.Component):
    """Convert each packet of ``i`` as ``mode`` says. A word has ``lanes`` times 16 bits.

    ``mode``: in, the conversion.
    ``tail``: in, the number of words in the result less one, modulo 4.
    ``i``, ``o``: the words. ``note`` has ``last`` and whatever else travels with one.
    ``settled``: out, no packet is being converted.

    ``mode`` and ``tail`` must hold from the ``room`` for a packet's first word until its last has
    come and the converter is ``settled``; only then may the next packet begin.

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

    LATENCY = Rounder.LATENCY + 2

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
        converting, widens, last_part = Signal(), Signal(), Signal(2)
        m.d.sync += [
            converting.eq(mode.source != Format.UNCHANGED),
            widens.eq(mode.source < mode.target),
            last_part.eq(lookup(_last_part, mode.source, mode.target)),
        ]
        enters = Signal()
        m.d.comb += enters.eq(self.i.valid & converting)

        # After the room for a word that widens, there is none for a clock per further part.
        resting = Signal(3)
        m.d.comb += self.i.room.eq(self.o.room & ~resting[0])
        rests = lookup(_rests, mode.source, mode.target)
        m.d.sync += resting.eq(Mux(self.i.room, rests, resting[1:]))

        held = stage(m, "held", enters, note=i.note)
        part, again = Signal(2), Signal()
        stepping = held.valid | again
        # ``last_part`` is also the mask of a part's number.
        at_tail = ((part ^ self.tail) & last_part) == 0
        ends = held.note.last & (~widens | at_tail)
        final = ends | ((part & last_part) == last_part)
        m.d.sync += again.eq(stepping & widens & ~final)
        with m.If(stepping):
            m.d.sync += part.eq(Mux(final, 0, part + 1))

        # The part to convert is always at the bottom of ``word``.
        word = Signal.like(i.data, reset_less=True)
        half, quarter = len(word) // 2, len(word) // 4
        with m.If(enters):
            m.d.sync += word.eq(i.data)
        with m.Elif(stepping):
            # The bits that come in at the top are never used, so they are whatever is cheapest.
            next_quarter = Cat(word[quarter:], word[-quarter:])
            next_half = Cat(word[half:], next_quarter[half:])
            in_quarters = last_part[1]
            m.d.sync += word.eq(Mux(in_quarters, next_quarter, next_half))

        note = Signal.like(i.note)
        m.d.comb += [note.eq(held.note), note.last.eq(ends)]
        step = stage(m, "step0", stepping, note=note, part=part, sends=widens | final)
        for n in range(1, Rounder.LATENCY):
            step = stage(m, f"step{n}", step.valid, **carry(step, "note", "part", "sends"))
        converted = self._convert(m, stepping, word)

        out = Signal.like(self.o.payload, reset_less=True)
        passes = self.i.valid & ~converting
        m.d.comb += self.o.payload.eq(out)
        m.d.sync += self.o.valid.eq(passes | (step.valid & step.sends))
        with m.If(passes | step.valid):
            m.d.sync += out.note.eq(Mux(converting, step.note, i.note))
            for n in range(4):
                due = lookup(partial(_writes_quarter, n), step.part, last_part)
                with m.If(~converting | widens | due):
                    result = Mux(converting, converted, i.data).word_select(n, quarter)
                    m.d.sync += out.data.word_select(n, quarter).eq(result)

        pending = Signal()
        m.d.sync += pending.eq(enters | (pending & ~(step.valid & step.note.last)))
        m.d.comb += self.settled.eq(~pending & ~enters)
        return m

    def _convert(self, m: Module, valid: Value, word: Value) -> Value:
        """Return what the bottom of ``word`` converts to, repeated to fill a word."""
        mode, singles = self.mode, self._lanes // 2
        lanes = [Rounder(wide=n < singles) for n in range(self._lanes)]
        for n, lane in enumerate(lanes):
            m.submodules[f"rounder{n}"] = lane
            # A lane ignores the bits above its element, so only the low ones need choosing.
            element = word.word_select(n, 16)
            if n < singles:
                single = word.word_select(n, 32)
                element = Cat(Mux(mode.source == Format.SINGLE, single[:16], element), single[16:])
            byte = Mux(mode.source == Format.BYTE, word.word_select(n, 8), element[:8])
            m.d.comb += assign(lane, mode=mode, valid=valid, i=Cat(byte, element[8:]))

        def results(bits: int, count: int) -> Value:
            return Cat(lane.o[:bits] for lane in lanes[:count]).replicate(
                len(word) // bits // count
            )

        def narrow_results(bits: int) -> Value:
            from_single = mode.source == Format.SINGLE
            return Mux(from_single, results(bits, singles), results(bits, self._lanes))

        narrow = Mux(mode.target == Format.BYTE, narrow_results(8), narrow_results(16))
        converted = Signal.like(word)
        m.d.comb += converted.eq(Mux(mode.target == Format.SINGLE, results(32, singles), narrow))
        return converted


def _last_part(source: int, target: int) -> int:
    """Return the parts of a word, less one, for two ``Format`` codes."""
    if Format.UNCHANGED in (source, target):
        return 0
    narrower, wider = sorted(Format(code).bytes for code in (source, target))
    return wider // narrower - 1


def _writes_quarter(quarter: int, part: int, last_part: int) -> bool:
    """Tell whether ``part`` writes a ``quarter`` of the output word.

    Each part also overwrites the later ones, which is simpler than sparing them.
    """
    return part <= quarter * (last_part + 1) // 4


def _rests(source: int, target: int) -> int:
    """Return a bit for each clock in which no word may follow one that widens."""
    return (1 << _last_part(source, target)) - 1 if source < target else 0
