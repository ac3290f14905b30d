"""The address generator, which turns patterns into bursts."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from ...abi.descriptors import MAX_LOOPS, Kind
from ...abi.parameters import COUNT_BITS, MAX_BURST_BEATS, PAGE_BYTES, EngineParameters
from ..parts.logic import choose, lookup, mask_from
from ..parts.ram import Ram
from ..parts.stage import assign, carry, stage
from .shapes import WORD, body, request_fields

LEVEL_BITS = ceil_log2(MAX_LOOPS)
NEAR_BITS = 9
"""A run with less than 2^NEAR_BITS bytes left is near enough to its end for narrow arithmetic."""

PROGRESS = data.StructLayout({"ended": MAX_LOOPS, "begun": MAX_LOOPS, "mid_run": 1})
"""Which loops are in their last iteration, and which are past their first. Clearing ``begun``
restarts a loop, so a carry through any number of loops costs no more than a single step."""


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
    stays within a 4 KiB page. All channels share one datapath and keep their state in LUT RAM.

    Latency: five clocks from the last word. Throughput: a word per clock, a burst per four.
    """

    i: Any
    eligible: Signal
    o: Any

    def __init__(self, engine: EngineParameters, *, writing: bool) -> None:
        self._engine, self._writing = engine, writing
        self._channels = 1 if writing else engine.channels
        super().__init__(
            {
                "i": In(stream.Signature(WORD)),
                "eligible": In(self._channels),
                "o": Out(stream.Signature(burst_layout(engine, self._channels))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        channels, byte_bits = self._channels, exact_log2(self._engine.word_bytes)
        burst_bits = byte_bits + exact_log2(MAX_BURST_BEATS)

        channel, level = Signal(range(channels)), Signal(LEVEL_BITS, reset_less=True)
        loading, choosing = Signal(init=1), Signal()
        recalling, measuring, cutting, storing = Signal(), Signal(), Signal(), Signal()

        def ram(name: str, shape: Any, *, per_loop: bool = False) -> Ram:
            address = Cat(level, channel) if per_loop else channel
            m.submodules[name] = memory = Ram(shape, channels << LEVEL_BITS * per_loop)
            m.d.comb += assign(memory, write_address=address, read_address=address)
            return memory

        runs, lefts = ram("runs", COUNT_BITS), ram("lefts", COUNT_BITS)
        addresses, progresses = ram("addresses", 32), ram("progresses", PROGRESS)
        loops = ram("loops", body(self.i.payload, Kind.LOOP).shape(), per_loop=True)
        indices = ram("indices", COUNT_BITS, per_loop=True)
        active = Signal(channels)
        options = self._load(m, loading, channel, level, active, runs, addresses, progresses, loops)

        # Recall the channel's state, and find the innermost loop with an iteration to go.
        progress = progresses.read_data
        fill = Mux(options.fill_rows & ~progress.ended[0], 0, options.fill)
        state = stage(
            m,
            "state",
            recalling,
            address=addresses.read_data,
            left=Mux(progress.mid_run, lefts.read_data, (runs.read_data + fill)[:COUNT_BITS]),
            progress=progress,
            fill=fill,
        )
        with m.If(recalling):
            m.d.sync += level.eq(lookup(_innermost_unfinished, progress.ended))

        # Measure how far a burst can reach from here.
        last_in_page = state.address[burst_bits : exact_log2(PAGE_BYTES)].all()
        within_burst = state.address[byte_bits:burst_bits]
        measured = stage(
            m,
            "measured",
            measuring,
            reach=~Cat(state.address[:byte_bits], Mux(last_in_page, within_burst, 0)),
            near=state.left[NEAR_BITS:] == 0,
            **carry(loops.read_data, "extra", "jump"),
            stepping=lookup(lambda n: 1 << n & (1 << MAX_LOOPS) - 1, level),
        )
        index = Signal(COUNT_BITS, reset_less=True)
        with m.If(measuring):
            m.d.sync += index.eq(Mux(choose(level, state.progress.begun), indices.read_data, 0))

        # Cut the burst at that reach or at the run's end.
        left = state.left[:NEAR_BITS]
        ends_run = Signal()
        m.d.comb += ends_run.eq(measured.near & (left <= measured.reach))
        cut = stage(
            m,
            "cut",
            cutting,
            ends_run=ends_run,
            ends_pattern=ends_run & state.progress.ended.all(),
            within_run=measured.reach + 1,
            to_next_run=(measured.jump + left[:burst_bits])[:32],
            index=(index + 1)[:COUNT_BITS],
        )

        # Store the new state and send the burst.
        remaining = Signal(channels)
        finished = Cat(storing & cut.ends_pattern & (channel == k) for k in range(channels))
        m.d.comb += remaining.eq(active & ~finished)
        m.d.comb += [
            *assign(lefts, write=storing, write_data=state.left - cut.within_run),
            *assign(indices, write=storing & cut.ends_run, write_data=cut.index),
        ]
        with m.If(~loading):
            step = Mux(cut.ends_run, cut.to_next_run, cut.within_run)
            m.d.comb += assign(addresses, write=storing, write_data=state.address + step)
            m.d.comb += assign(progresses, write=storing, write_data=state.progress)
            m.d.comb += progresses.write_data.mid_run.eq(~cut.ends_run)
            with m.If(cut.ends_run):
                outer = mask_from(level, MAX_LOOPS) & ~measured.stepping
                ended = Mux(cut.index == measured.extra, measured.stepping, 0)
                m.d.comb += assign(
                    progresses.write_data,
                    ended=state.progress.ended & outer | ended,
                    begun=state.progress.begun & outer | measured.stepping,
                )
            m.d.sync += active.eq(remaining)

        burst = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += self.o.payload.eq(burst)
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(storing):
            extra = Mux(cut.ends_run, left[:burst_bits], measured.reach)
            span = state.address[:byte_bits] + extra
            m.d.sync += self.o.valid.eq(1)
            m.d.sync += assign(
                burst,
                address=Cat(state.address, options.address_high),
                len=span[byte_bits:],
                last_byte=span[:byte_bits],
                extra=extra,
                last_data=Mux(measured.near, left - state.fill, (1 << NEAR_BITS) - 1),
                channel=channel,
                widen=options.widen,
                ends_pattern=cut.ends_pattern,
                ends_step=remaining == 0,
            )

        turn = storing | choosing
        candidates = remaining & self.eligible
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
            m.d.sync += [loading.eq(0), choosing.eq(1)]
        return m

    def _load(
        self,
        m: Module,
        loading: Signal,
        channel: Signal,
        level: Signal,
        active: Signal,
        runs: Ram,
        addresses: Ram,
        progresses: Ram,
        loops: Ram,
    ) -> Any:
        """Store the words of ``i`` while ``loading``; return the current channel's options."""
        word = self.i.payload
        head_kind = Kind.WRITE if self._writing else Kind.READ
        head, run = body(word, head_kind), body(word, Kind.RUN)
        m.d.comb += self.i.ready.eq(loading)

        def arrives(kind: Kind) -> Any:
            return loading & self.i.valid & (word.kind == kind)

        absent = Signal(MAX_LOOPS, reset_less=True)
        ended = Mux(word.kind == Kind.LOOP, absent << 1, absent)
        m.d.comb += [
            *assign(runs, write=arrives(Kind.RUN), write_data=run.extra),
            *assign(addresses, write=arrives(Kind.RUN), write_data=run.address),
            *assign(loops, write=arrives(Kind.LOOP), write_data=word.body),
            progresses.write.eq(arrives(Kind.RUN) | arrives(Kind.LOOP)),
            progresses.write_data.ended.eq(ended),
        ]
        with m.If(arrives(Kind.RUN)):
            m.d.sync += active.eq(active | 1 << channel)
        with m.If(arrives(Kind.LOOP)):
            m.d.sync += [absent.eq(ended), level.eq(level + 1)]

        layout = {"address_high": self._engine.address_width - 32, "widen": 1}
        layout |= {"fill": 7 if self._writing else 0, "fill_rows": 1}
        options = Signal(
            data.ArrayLayout(data.StructLayout(layout), self._channels), reset_less=True
        )
        target = Const(0, 0) if self._writing else head.channel[: len(channel)]
        with m.If(arrives(head_kind)):
            m.d.sync += [channel.eq(target), level.eq(0), absent.eq(-1)]
            for k, slot in enumerate(options):
                with m.If(target == k):
                    given = (name for name in layout if name in head.shape().members)
                    m.d.sync += assign(slot, **carry(head, *given))
        return data.View(options.shape().elem_shape, choose(channel, options))


def _innermost_unfinished(ended: int) -> int:
    return (~ended & ended + 1).bit_length() - 1


def _next_turn(channel: Signal, candidates: Any) -> Any:
    """Return the first candidate after ``channel``, in a circle."""
    count = len(candidates)
    turns = []
    for current in range(count):
        turn = Const(current, len(channel))
        for distance in range(count - 1, 0, -1):
            other = (current + distance) % count
            turn = Mux(candidates[other], Const(other, len(channel)), turn)
        turns.append(turn)
    return choose(channel, turns)
