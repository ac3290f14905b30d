"""The heart of Concat and Crop: which segment of a repeating period each lane lies in."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.commands import SEGMENT
from ...abi.parameters import COUNT_BITS
from .layouts import struct
from .logic import choose, count_ones, lookup
from .stage import stage


class SegmentSequencer(wiring.Component):
    """Name, beat after beat and for ever, the segment that each lane of a stream lies in.

    The stream repeats a period of segments: Concat's inputs in turn, or Crop's drop, keep, drop.

    A length comes in two parts, so that no lane needs a wide counter. Take 13 elements of A and
    then 2 of B, on 4 lanes. The command keeps 5 of the 13, and counts the other 8 as 2 ``beats``;
    so A has ``end`` 5 and B ``end`` 7. Each lane tracks its place in that period of 7::

        places              0123 4560           1234 5601           2345 6012
        sources   aaaa aaaa AAAA ABBA aaaa aaaa AAAA BBAA aaaa aaaa AAAB BAAA

    Whenever lane 0 enters a segment, one wide counter first sends that segment's whole ``beats``,
    here in small letters. They change no lane's place. A segment keeps at least a beat's worth of
    elements, so lane 0 cannot step over it.

    ``load``: in, sample ``segments`` and start again.
    ``segments``: in, the ``end`` and ``beats`` of each.
    ``valid``, ``sources``: out, each lane's segment in the current beat.
    ``step``: in, go on to the next beat, only while ``valid``.

    Latency: ``valid`` rises two clocks after ``load`` falls. Throughput: one beat per clock.
    """

    load: Signal
    segments: data.View
    valid: Signal
    step: Signal
    sources: data.View

    def __init__(self, *, segments: int, lanes: int) -> None:
        self._lanes = lanes
        # With its whole beats taken out, a segment has less than two beats' worth of elements.
        self._place_bits = (segments * (2 * lanes - 1)).bit_length()
        super().__init__(
            {
                "load": In(1),
                "segments": In(data.ArrayLayout(struct(SEGMENT), segments)),
                "valid": Out(1),
                "step": In(1),
                "sources": Out(data.ArrayLayout(range(segments), lanes)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat_bits = COUNT_BITS - exact_log2(self._lanes)
        held = stage(
            m,
            "held",
            1,
            advance=self.load,
            ends=[segment.end[: self._place_bits] for segment in self.segments],
            beats=[segment.beats[:beat_bits] for segment in self.segments],
        )
        shortened = stage(m, "shortened", 1, flags=[beats.any() for beats in held.beats])

        # While it is `inserting` a segment's whole beats, the places stand still.
        advance, inserting = Signal(), Signal()
        m.d.comb += advance.eq(~self.valid | (self.step & ~inserting))
        # A place's segment is the number of segments that end at or before it.
        ends = list(held.ends)[:-1]
        sources = [count_ones(Cat(at >= end for end in ends)) for at in self._places(m, advance)]
        ahead = stage(m, "ahead", 1, advance=advance, sources=sources)

        leader = ahead.sources[0]
        now = stage(
            m,
            "now",
            ahead.valid,
            advance=advance,
            sources=ahead.sources,
            uniform=Cat(source == leader for source in ahead.sources).all(),
            beats=choose(leader, held.beats),
        )
        inserted = Signal(beat_bits, reset_less=True)
        with m.If(advance):
            # Lane 0 enters a segment, unless the whole beat before lay in that same one.
            stays = now.valid & now.uniform & (now.sources[0] == leader)
            m.d.sync += inserting.eq(ahead.valid & ~stays & choose(leader, shortened.flags))
            m.d.sync += inserted.eq(1)
        with m.Elif(self.step):
            m.d.sync += [inserting.eq(inserted != now.beats), inserted.eq(inserted + 1)]
        with m.If(self.load):
            m.d.sync += [ahead.valid.eq(0), now.valid.eq(0)]

        m.d.comb += self.valid.eq(now.valid)
        for out, source in zip(self.sources, now.sources):
            m.d.comb += out.eq(Mux(inserting, now.sources[0], source))
        return m

    def _places(self, m: Module, advance: Value) -> list[Signal]:
        """Return each lane's place in the shortened period."""
        bits = self._place_bits
        period = self.segments[-1].end[:bits]

        def modulo_period(number: int) -> Value:
            return lookup(lambda elements: number % elements if elements else 0, period)

        def wrapping(elements: int) -> int:
            """Return the stride less a period of ``elements``, in two's complement."""
            return (self._lanes % elements - elements) % 2 ** (bits + 1) if elements else 0

        # A place moves on by `stride`, or by `wrapping_stride` if that leaves it at 0 or more.
        stride = Signal(range(self._lanes + 1), reset_less=True)
        wrapping_stride = Signal(signed(bits + 1), reset_less=True)
        with m.If(self.load):
            m.d.sync += stride.eq(modulo_period(self._lanes))
            m.d.sync += wrapping_stride.eq(lookup(wrapping, period))
        places = [Signal(bits, name=f"place{lane}", reset_less=True) for lane in range(self._lanes)]
        for lane, place in enumerate(places):
            wrapped = (place + wrapping_stride)[: bits + 1]
            with m.If(self.load):
                m.d.sync += place.eq(modulo_period(lane))
            with m.Elif(advance):
                m.d.sync += place.eq(Mux(wrapped[-1], place + stride, wrapped))
        return places
