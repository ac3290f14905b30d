"""Choose the pattern that gets the Walker's next burst."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..parts.internals import expose
from ..parts.logic import choose


class Turns(wiring.Component):
    """From ``begin``, pulse ``go`` for a ``slot``, wait until it is ``served``, and choose again.

    Patterns of their own channels get a burst each in a circle, leaving out those that are not
    ``eligible``. ``joined`` patterns share channel 0, so their order matters: each keeps the
    Walker until it ``ends_turn``, from slot 0 to ``top`` and round again. With turns of 3 and 1
    bursts that is 0 0 0 1 0 0 0 1. If they do not all have as many turns, the walk stops.

    ``started`` tells that the slot has had a burst, and ``alone`` that all others have ended.
    ``idle`` is high from the last burst until the next ``begin``.

    Latency: two clocks from ``begin``, one from ``served``, which is at least three after ``go``.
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
        active, started, remaining, choosing = Signal(slots), Signal(slots), Signal(slots), Signal()
        current = Cat(slot == k for k in range(slots))
        m.d.comb += [
            remaining.eq(active & ~Mux(self.served & self.ends_pattern, current, 0)),
            self.started.eq(choose(slot, started)),
        ]
        m.d.sync += [
            active.eq(remaining | self.arrived),
            started.eq((started | Mux(self.served, current, 0)) & ~self.arrived),
            self.alone.eq(active & ~current == 0),
        ]

        following, follows = Signal.like(slot, reset_less=True), Signal()
        m.d.sync += following.eq(Mux(slot == self.top, 0, slot + 1))
        m.d.sync += follows.eq(choose(following, active))
        passes = self.served & self.ends_turn
        finished = Mux(self.served, self.ends_pattern & self.alone, active == 0)
        due = Mux(self.served, ~finished & (~self.ends_turn | follows), choose(slot, active))

        candidates = remaining[:channels] & self.eligible
        with m.If(self.begin):
            m.d.sync += [self.idle.eq(0), choosing.eq(1)]
            m.d.sync += slot.eq(Mux(self.joined, 0, channels - 1))
        with m.Elif(self.served | choosing):
            m.d.sync += self.idle.eq(finished)
            with m.If(self.joined):
                m.d.sync += [
                    self.go.eq(due & self.eligible[0]),
                    choosing.eq(due & ~self.eligible[0]),
                ]
                m.d.sync += slot.eq(Mux(passes, following, slot))
            with m.Else():
                m.d.sync += [
                    self.go.eq(candidates.any()),
                    choosing.eq(~candidates.any() & ~finished),
                ]
                m.d.sync += slot.eq(
                    _next_in_circle(slot[: (channels - 1).bit_length()], candidates)
                )
        with m.Else():
            m.d.sync += self.go.eq(0)
        expose(self, choosing=choosing)
        return m


def _next_in_circle(channel: Value, candidates: Value) -> Value:
    """Return the first candidate after ``channel``, or else that."""
    count = len(candidates)
    turns = []
    for current in range(count):
        turn: Value = Const(current, len(channel))
        for distance in range(count - 1, 0, -1):
            other = (current + distance) % count
            turn = Mux(candidates[other], Const(other, len(channel)), turn)
        turns.append(turn)
    return choose(channel, turns)
