"""The address generator, which turns patterns into bursts."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.descriptors import MAX_LOOPS
from ...abi.parameters import COUNT_BITS, MAX_BURST_BEATS, PAGE_BYTES, EngineParameters
from ..parts.logic import choose, lookup, mask_from
from ..parts.ram import Ram
from ..parts.stage import assign, carry, stage
from .patterns import LEVEL_BITS, PatternStore
from .shapes import WORD, request_fields

NEAR_BITS = 9
"""A run with less than 2^NEAR_BITS bytes left is near enough to its end for narrow arithmetic."""

PROGRESS = data.StructLayout({"ended": MAX_LOOPS, "begun": MAX_LOOPS, "mid_run": 1})
"""Which loops are in their last iteration, and which are past their first. Clearing ``begun``
restarts a loop, so a carry through any number of loops costs no more than a single step."""

PLACE = data.StructLayout({"address": 32, "left": COUNT_BITS, "progress": PROGRESS})
"""Where a channel stands in its pattern; ``left`` is the run's remaining bytes less one."""


def burst_layout(engine: EngineParameters, channels: int) -> data.StructLayout:
    """Return a burst. ``extra`` is its bytes less one; those past ``last_data`` are zero fill."""
    return data.StructLayout(
        {
            **request_fields(engine),
            "extra": range(MAX_BURST_BEATS * engine.word_bytes),
            "last_byte": range(engine.word_bytes),
            "last_data": range(-(1 << NEAR_BITS), 1 << NEAR_BITS),
            "channel": range(channels),
            "widen": 1,
            "ends_pattern": 1,
            "ends_step": 1,
        }
    )


class Walker(wiring.Component):
    """Take one step's patterns from ``i``, then walk them in turn, a burst at a time.

    Only ``eligible`` channels get a turn. Whatever the words say, a burst has 1 to 16 beats and
    stays within a 4 KiB page. All channels share one datapath and keep their place in LUT RAM.
    A turn has four phases: recall, measure, cut and store.

    Latency: six clocks from the last word. Throughput: a word per clock, a burst per four.
    """

    i: Any
    eligible: Signal
    o: Any

    def __init__(self, engine: EngineParameters, *, writing: bool) -> None:
        self._byte_bits = exact_log2(engine.word_bytes)
        self._burst_bits = self._byte_bits + exact_log2(MAX_BURST_BEATS)
        self._patterns = PatternStore(engine, writing=writing)
        super().__init__(
            {
                "i": In(stream.Signature(WORD)),
                "eligible": In(self._patterns.channels),
                "o": Out(stream.Signature(burst_layout(engine, self._patterns.channels))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.patterns = patterns = self._patterns
        channels = patterns.channels
        m.submodules.places = places = Ram(PLACE, channels)
        m.submodules.indices = indices = Ram(COUNT_BITS, channels << LEVEL_BITS)

        channel, active, started = Signal(range(channels)), Signal(channels), Signal(channels)
        loading, choosing = Signal(init=1), Signal()
        recalling, measuring, cutting, storing = Signal(), Signal(), Signal(), Signal()

        state = self._recall(m, recalling, places.read_data, choose(channel, started))
        measured = self._measure(m, measuring, state, indices.read_data)
        cut = self._cut(m, cutting, state, measured)
        self._advance(m, places.write_data, state, measured, cut)
        loop = Cat(state.level, channel)
        m.d.comb += [
            self.i.ready.eq(loading),
            *assign(patterns, valid=loading & self.i.valid, word=self.i.payload),
            *assign(patterns, channel=channel, level=state.level),
            *assign(places, write=storing, write_address=channel, read_address=channel),
            *assign(indices, write_address=loop, read_address=loop),
            *assign(indices, write=storing & cut.ends_run, write_data=cut.index),
        ]

        served = Cat(storing & (channel == k) for k in range(channels))
        remaining = Signal(channels)
        m.d.comb += remaining.eq(active & ~Mux(cut.ends_pattern, served, 0))
        m.d.sync += active.eq(remaining | patterns.arrived)
        m.d.sync += started.eq((started | served) & ~patterns.arrived)
        self._send(m, storing, state, measured, cut, channel=channel, ends_step=remaining == 0)

        turn, candidates = storing | choosing, remaining & self.eligible
        m.d.sync += [
            recalling.eq(turn & candidates.any()),
            measuring.eq(recalling),
            cutting.eq(measuring | cutting & self.o.valid),
            storing.eq(cutting & ~self.o.valid),
            choosing.eq(turn & ~candidates.any() & remaining.any()),
        ]
        with m.If(turn):
            m.d.sync += [channel.eq(_next_turn(channel, candidates)), loading.eq(remaining == 0)]
        with m.If(loading & self.i.valid & self.i.payload.last):
            m.d.sync += [loading.eq(0), choosing.eq(1), channel.eq(channels - 1)]
        return m

    def _recall(self, m: Module, now: Value, place: Any, started: Value) -> Any:
        """Fetch the channel's place, and find the innermost loop with an iteration to go."""
        run, options = self._patterns.run, self._patterns.options
        ended = Mux(started, place.progress.ended, options.absent)
        fill = Mux(options.fill_rows.any() & ~ended[0], 0, options.fill)
        whole_run = (run.extra + fill)[:COUNT_BITS]
        return stage(
            m,
            "state",
            now,
            address=Mux(started, place.address, run.address),
            left=Mux(started & place.progress.mid_run, place.left, whole_run),
            ended=ended,
            begun=Mux(started, place.progress.begun, 0),
            level=lookup(lambda bits: (~bits & bits + 1).bit_length() - 1, ended),
            fill=fill,
        )

    def _measure(self, m: Module, now: Value, state: Any, index: Value) -> Any:
        """Find how many bytes past its first a burst can ``reach``, and fetch the loop."""
        last_in_page = state.address[self._burst_bits : exact_log2(PAGE_BYTES)].all()
        words_lost = Mux(last_in_page, state.address[self._byte_bits : self._burst_bits], 0)
        return stage(
            m,
            "measured",
            now,
            reach=~Cat(state.address[: self._byte_bits], words_lost),
            near=state.left[NEAR_BITS:] == 0,
            **carry(self._patterns.loop, "extra", "jump"),
            index=Mux(choose(state.level, state.begun), index, 0),
            stepping=lookup(lambda level: (1 << level) % (1 << MAX_LOOPS), state.level),
        )

    def _cut(self, m: Module, now: Value, state: Any, measured: Any) -> Any:
        """End the burst at its reach or with the run, whichever comes first."""
        ends_run = Signal()
        m.d.comb += ends_run.eq(measured.near & (state.left[:NEAR_BITS] <= measured.reach))
        return stage(
            m,
            "cut",
            now,
            ends_run=ends_run,
            ends_pattern=ends_run & state.ended.all(),
            within_run=measured.reach + 1,
            to_next_run=(measured.jump + state.left[: self._burst_bits])[:32],
            index=(measured.index + 1)[:COUNT_BITS],
        )

    def _advance(self, m: Module, place: Any, state: Any, measured: Any, cut: Any) -> None:
        """Drive ``place`` with where the channel stands after this burst."""
        outer = mask_from(state.level, MAX_LOOPS) & ~measured.stepping
        ended = state.ended & outer | Mux(cut.index == measured.extra, measured.stepping, 0)
        begun = state.begun & outer | measured.stepping
        m.d.comb += [
            place.address.eq(state.address + Mux(cut.ends_run, cut.to_next_run, cut.within_run)),
            place.left.eq(state.left - cut.within_run),
            place.progress.ended.eq(Mux(cut.ends_run, ended, state.ended)),
            place.progress.begun.eq(Mux(cut.ends_run, begun, state.begun)),
            place.progress.mid_run.eq(~cut.ends_run),
        ]

    def _send(
        self, m: Module, now: Value, state: Any, measured: Any, cut: Any, **fields: Value
    ) -> None:
        options, left = self._patterns.options, state.left[:NEAR_BITS]
        extra = Mux(cut.ends_run, left[: self._burst_bits], measured.reach)
        span = state.address[: self._byte_bits] + extra
        burst = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += self.o.payload.eq(burst)
        m.d.sync += self.o.valid.eq(now | self.o.valid & ~self.o.ready)
        with m.If(now):
            m.d.sync += assign(
                burst,
                address=Cat(state.address, options.address_high),
                len=span[self._byte_bits :],
                last_byte=span[: self._byte_bits],
                extra=extra,
                last_data=Mux(measured.near, left - state.fill, (1 << NEAR_BITS) - 1),
                widen=options.widen,
                ends_pattern=cut.ends_pattern,
                **fields,
            )


def _next_turn(channel: Signal, candidates: Value) -> Value:
    """Return the first candidate after ``channel``, in a circle."""
    count = len(candidates)
    turns = []
    for current in range(count):
        turn: Value = Const(current, len(channel))
        for distance in range(count - 1, 0, -1):
            other = (current + distance) % count
            turn = Mux(candidates[other], Const(other, len(channel)), turn)
        turns.append(turn)
    return choose(channel, turns)
