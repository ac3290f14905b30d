"""The address generator, which turns patterns into bursts.

``i`` carries a step's READ or WRITE, RUN and LOOP words, and ``o`` the bursts that cover their
bytes. Runs of 200 bytes from 0xF90, twice, 1,000 apart, in words of 8 bytes:

    address   bytes   why it ends
    0x0F90    112     the 4 KiB page does
    0x1000     88     the run does; the loop's jump of 801 leads from its last byte to the next run
    0x1378    128     a burst has at most 16 words
    0x13F8     72     the run does, and with it the pattern

A pattern's place is an address, the bytes left in its run, and an index for each loop. After
each run, the innermost loop that has not ended steps, and those inside it start again. With a loop
of 3 inside a loop of 2:

    run           0       1       2       3       4       5
    ended         .       .       inner   outer   outer   both
    then steps    inner   inner   outer   inner   inner   none: the pattern ends
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.descriptors import MAX_LOOPS
from ...abi.parameters import COUNT_BITS, MAX_BURST_BEATS, PAGE_BYTES, EngineParameters
from ..parts.internals import expose
from ..parts.logic import choose, lookup, mask_from
from ..parts.ram import Ram
from ..parts.stage import assign, carry, stage
from .patterns import LEVEL_BITS, PatternStore
from .shapes import REGION_BITS, WORD, request_fields
from .turns import Turns

NEAR_BITS = 9
"""A run with less than 2^NEAR_BITS bytes left is near enough to its end for narrow arithmetic."""

PROGRESS = data.StructLayout({"ended": MAX_LOOPS, "begun": MAX_LOOPS, "mid_run": 1})
"""Which loops are in their last iteration, and which are past their first. Clearing ``begun``
restarts a loop, so a carry through any number of loops costs no more than a single step."""

PLACE = data.StructLayout({"address": REGION_BITS, "left": COUNT_BITS, "progress": PROGRESS})
"""How far a pattern has come; ``left`` is the run's remaining bytes less one."""


def burst_layout(engine: EngineParameters, channels: int) -> data.StructLayout:
    """Return a burst, as the Walker makes it.

    ``address``, ``len``: its first byte, and its beats less one.
    ``extra``: its bytes less one.
    ``last_byte``: where it ends within its last word.
    ``last_data``: how far from its first byte the data ends. What follows is zero fill.

    The other fields are those of ``tag_layout``.
    """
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
    """Take one step's patterns, then walk them a burst at a time, in the order that ``Turns`` says.

    Whatever the words say, a burst has 1 to 16 beats and stays within a 4 KiB page. All patterns
    share one datapath and keep their place in LUT RAM. A burst takes four phases of a clock each:
    recall, measure, cut and store.

    ``i``: in, the words of the patterns. The one with ``last`` starts the walk.
    ``eligible``: in, a bit for each channel that may have a burst.
    ``claims``: out, pulses in a channel's bit in the first phase of its burst, three clocks before
        the next one is chosen.
    ``o``: out, the bursts: see ``burst_layout``.

    Latency: six clocks from the last word. Throughput: a word per clock, a burst per four.
    """

    i: stream.Interface
    eligible: Signal
    claims: Signal
    o: stream.Interface

    def __init__(self, engine: EngineParameters, *, writing: bool) -> None:
        self._writing = writing
        self._byte_bits = exact_log2(engine.word_bytes)
        self._burst_bits = self._byte_bits + exact_log2(MAX_BURST_BEATS)
        self._patterns = PatternStore(engine, writing=writing)
        super().__init__(
            {
                "i": In(stream.Signature(WORD)),
                "eligible": In(self._patterns.channels),
                "claims": Out(self._patterns.channels),
                "o": Out(stream.Signature(burst_layout(engine, self._patterns.channels))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.patterns = patterns = self._patterns
        m.submodules.places = places = Ram(PLACE, patterns.slots)
        m.submodules.indices = indices = Ram(COUNT_BITS, patterns.slots << LEVEL_BITS)
        m.submodules.turns = turns = Turns(slots=patterns.slots, channels=patterns.channels)

        slot, loading = turns.slot, turns.idle
        measuring, cutting, storing = Signal(), Signal(), Signal()
        m.d.sync += [
            measuring.eq(turns.go),
            # The cut lasts until the previous burst has left `o`.
            cutting.eq(measuring | (cutting & self.o.valid)),
            storing.eq(cutting & ~self.o.valid),
        ]
        state = self._recall(m, turns.go, places.read_data, turns.started)
        measured = self._measure(m, measuring, state, indices.read_data)
        cut = self._cut(m, cutting, state, measured)
        self._advance(m, places.write_data, state, measured, cut)
        loop = Cat(state.level, slot)
        m.d.comb += [
            self.i.ready.eq(loading),
            *assign(patterns, valid=loading & self.i.valid, word=self.i.payload),
            *assign(patterns, slot=slot, level=state.level),
            *assign(places, write=storing, write_address=slot, read_address=slot),
            *assign(indices, write_address=loop, read_address=loop),
            *assign(indices, write=storing & cut.ends_run, write_data=cut.index),
            *assign(turns, **carry(patterns, "arrived", "joined", "top"), eligible=self.eligible),
            *assign(turns, begin=patterns.valid & self.i.payload.last, served=storing),
            *assign(turns, **carry(cut, "ends_turn", "ends_pattern")),
        ]

        # Joined patterns make one packet between them. A header ends neither its packet nor its
        # step, since the patterns that come next continue both.
        ends_step = cut.ends_pattern & turns.alone & ~patterns.header
        shares_packet = patterns.joined | patterns.header
        channel = Mux(patterns.joined, 0, slot)
        m.d.comb += self.claims.eq(Cat(turns.go & (channel == k) for k in range(patterns.channels)))
        self._send(
            m,
            storing,
            state,
            measured,
            cut,
            channel=channel,
            ends_pattern=Mux(shares_packet, ends_step, cut.ends_pattern),
            ends_step=ends_step,
        )
        expose(self, turns=turns, state=state, measured=measured)
        expose(self, measuring=measuring, cutting=cutting, storing=storing)
        return m

    def _recall(self, m: Module, now: Value, place: Any, started: Value) -> Any:
        """Fetch the pattern's place, and the ``level`` of the innermost loop that has not ended.

        A pattern that has not ``started`` has no place yet, and takes it from its words.
        """
        run, options = self._patterns.run, self._patterns.options
        ended = Mux(started, place.progress.ended, options.absent)
        # With `fill_rows`, all runs but the innermost loop's last are `bare`: without zero fill.
        bare = options.fill_rows.any() & ~ended[0]
        whole_run = Mux(bare, run.extra, run.filled) if self._writing else run.extra
        return stage(
            m,
            "state",
            now,
            address=Mux(started, place.address, run.address),
            left=Mux(started & place.progress.mid_run, place.left, whole_run),
            ended=ended,
            begun=Mux(started, place.progress.begun, 0),
            level=lookup(_lowest_clear_bit, ended),
            fill=options.fill,
            bare=bare,
        )

    def _measure(self, m: Module, now: Value, state: Any, index: Value) -> Any:
        """Find how many bytes past its first a burst can ``reach``, and fetch the loop."""
        # The longest burst loses the bytes before the address in its first word. Within 16 words of
        # the page's end it loses whole words too. Inverting the loss subtracts it from the maximum.
        last_in_page = state.address[self._burst_bits : exact_log2(PAGE_BYTES)].all()
        words_lost = Mux(last_in_page, state.address[self._byte_bits : self._burst_bits], 0)
        # A turn covers the `turn` innermost loops, so it ends when a loop outside them steps.
        last_in_turn = lookup(
            lambda level, turn: level >= min(turn, MAX_LOOPS),
            state.level,
            self._patterns.options.turn,
        )
        # One bit for the loop that steps after this run; none when all have ended.
        stepping = lookup(lambda level: 1 << level if level < MAX_LOOPS else 0, state.level)
        return stage(
            m,
            "measured",
            now,
            reach=~Cat(state.address[: self._byte_bits], words_lost),
            near=state.left[NEAR_BITS:] == 0,
            fill=Mux(state.bare, 0, state.fill),
            **carry(self._patterns.loop, "extra", "jump"),
            index=Mux(choose(state.level, state.begun), index, 0),
            last_in_turn=last_in_turn,
            stepping=stepping,
        )

    def _cut(self, m: Module, now: Value, state: Any, measured: Any) -> Any:
        """End the burst at its reach or with the run, whichever comes first.

        The address then moves on by ``within_run`` or by ``to_next_run``.
        """
        ends_run = Signal()
        m.d.comb += ends_run.eq(measured.near & (state.left[:NEAR_BITS] <= measured.reach))
        return stage(
            m,
            "cut",
            now,
            ends_run=ends_run,
            ends_pattern=ends_run & state.ended.all(),
            ends_turn=ends_run & measured.last_in_turn,
            within_run=measured.reach + 1,
            to_next_run=(measured.jump + state.left[: self._burst_bits])[:REGION_BITS],
            index=(measured.index + 1)[:COUNT_BITS],
        )

    def _advance(self, m: Module, place: Any, state: Any, measured: Any, cut: Any) -> None:
        """Drive ``place`` with where the pattern stands after this burst."""
        # Loops outside the one that steps keep their progress, and those inside it lose theirs.
        outer = mask_from(state.level, MAX_LOOPS) & ~measured.stepping
        last_iteration = cut.index == measured.extra
        ended = (state.ended & outer) | Mux(last_iteration, measured.stepping, 0)
        begun = (state.begun & outer) | measured.stepping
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
        """Put the burst on ``o``, with these further ``fields``."""
        options, left = self._patterns.options, state.left[:NEAR_BITS]
        extra = Mux(cut.ends_run, left[: self._burst_bits], measured.reach)
        span = state.address[: self._byte_bits] + extra
        beyond_any_burst = (1 << NEAR_BITS) - 1
        burst = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += self.o.payload.eq(burst)
        m.d.sync += self.o.valid.eq(now | (self.o.valid & ~self.o.ready))
        with m.If(now):
            m.d.sync += assign(
                burst,
                address=Cat(state.address, options.address_high),
                len=span[self._byte_bits :],
                last_byte=span[: self._byte_bits],
                extra=extra,
                last_data=Mux(measured.near, left - measured.fill, beyond_any_burst),
                widen=options.widen,
                **fields,
            )


def _lowest_clear_bit(bits: int) -> int:
    position = 0
    while (bits >> position) & 1:
        position += 1
    return position
