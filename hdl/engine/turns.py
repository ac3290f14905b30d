"""Choose the pattern that gets the Walker's next burst."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ..parts.internals import expose
from ..parts.logic import choose


class Turns(wiring.Component):
    """Arbitrate among a step's patterns: choose one, wait until it has had a burst, choose again.

    Patterns with channels of their own get a burst each, round robin, leaving out those that are
    not eligible. Joined patterns share channel 0, so their order matters: each keeps the Walker
    until its turn ends, from slot 0 to ``top`` and round again. With turns of 3 bursts and of 1,
    that is 0 0 0 1 0 0 0 1. If they do not all have as many turns, the walk stops.

    ``arrived``, ``joined``, ``top``: in, from the ``PatternStore``.
    ``begin``: in, pulses when the last pattern has arrived.
    ``eligible``: in, a bit for each channel that may have a burst.
    ``go``, ``slot``: out, a pulse that asks for a burst, and the pattern that gets it.
    ``served``: in, pulses when that burst has been made, at least three clocks after ``go``.
    ``ends_turn``, ``ends_pattern``: in, with ``served``: the burst was the last of either.
    ``started``: out, the pattern in ``slot`` has had a burst before.
    ``alone``: out, all other patterns have ended.
    ``idle``: out, high from the last burst until the next ``begin``.

    Latency: two clocks from ``begin``, one from ``served``. Throughput: a choice per four clocks.
    """

    arrived: Signal
    joined: Signal
    top: Signal
    begin: Signal
    eligible: Signal
    served: Signal
    ends_turn: Signal
    ends_pattern: Signal
    idle: Signal
    go: Signal
    slot: Signal
    started: Signal
    alone: Signal

    def __init__(self, *, slots: int, channels: int) -> None:
        flags = dict.fromkeys(["joined", "begin", "served", "ends_turn", "ends_pattern"], In(1))
        super().__init__(
            {
                **flags,
                "arrived": In(slots),
                "top": In(range(slots)),
                "eligible": In(channels),
                "idle": Out(1, init=1),
                "go": Out(1),
                "slot": Out(range(slots)),
                "started": Out(1),
                "alone": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        slot, slots, channels = self.slot, len(self.arrived), len(self.eligible)
        # A slot is `active` until its pattern ends; `remaining` already leaves out one that ends in
        # this clock. `choosing` says that a choice is still to be made.
        active, started, remaining, choosing = Signal(slots), Signal(slots), Signal(slots), Signal()
        current = Cat(slot == k for k in range(slots))
        m.d.comb += [
            remaining.eq(active & ~Mux(self.served & self.ends_pattern, current, 0)),
            self.started.eq(choose(slot, started)),
        ]
        m.d.sync += [
            active.eq(remaining | self.arrived),
            started.eq((started | Mux(self.served, current, 0)) & ~self.arrived),
            self.alone.eq((active & ~current) == 0),
        ]

        # For joined patterns: the `following` slot, and whether it still has a turn to come.
        following, follows = Signal.like(slot, reset_less=True), Signal()
        m.d.sync += following.eq(Mux(slot == self.top, 0, slot + 1))
        m.d.sync += follows.eq(choose(following, active))
        turn_over = self.served & self.ends_turn
        finished = Mux(self.served, self.ends_pattern & self.alone, active == 0)
        # A burst is `due` if the joined pattern whose turn it is has one left.
        due = Mux(self.served, ~finished & (~self.ends_turn | follows), choose(slot, active))

        candidates = remaining[:channels] & self.eligible
        with m.If(self.begin):
            m.d.sync += [self.idle.eq(0), choosing.eq(1)]
            # The round robin starts from the last channel, so that channel 0 is next.
            m.d.sync += slot.eq(Mux(self.joined, 0, channels - 1))
        with m.Elif(self.served | choosing):
            m.d.sync += self.idle.eq(finished)
            with m.If(self.joined):
                m.d.sync += [
                    self.go.eq(due & self.eligible[0]),
                    choosing.eq(due & ~self.eligible[0]),
                ]
                m.d.sync += slot.eq(Mux(turn_over, following, slot))
            with m.Else():
                m.d.sync += [
                    self.go.eq(candidates.any()),
                    choosing.eq(~candidates.any() & ~finished),
                ]
                m.d.sync += slot.eq(_round_robin(slot[: ceil_log2(channels)], candidates))
        with m.Else():
            m.d.sync += self.go.eq(0)
        expose(self, choosing=choosing)
        return m


def _round_robin(channel: Value, candidates: Value) -> Value:
    """Return the first of ``candidates`` after ``channel``, wrapping round, or else ``channel``."""
    count = len(candidates)
    successors = []
    for current in range(count):
        successor: Value = Const(current, len(channel))
        # The nearest is considered last, so it overrides the others.
        for distance in reversed(range(1, count)):
            other = (current + distance) % count
            successor = Mux(candidates[other], Const(other, len(channel)), successor)
        successors.append(successor)
    return choose(channel, successors)
