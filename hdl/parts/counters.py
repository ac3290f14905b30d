"""Counters whose flags come straight from registers."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from .internals import expose
from .logic import lookup


class Countdown(wiring.Component):
    """Count ``whole + extra`` steps, and flag the last. A count of 0 is taken as 1.

    It counts up and compares, which takes a third of the LUTs of a loadable down-counter.

    ``load``: in, sample ``whole`` and ``extra``, and start again.
    ``whole``, ``extra``: in, the number of steps in two parts, so that the caller needs no adder to
        round up. ``extra`` is 0, 1 or 2.
    ``step``: in, take a step.
    ``last``: out, the next step is the last.

    Latency: one clock. Throughput: one step per clock.
    """

    load: Signal
    whole: Signal
    extra: Signal
    step: Signal
    last: Signal

    def __init__(self, width: int) -> None:
        super().__init__(
            {
                "load": In(1),
                "whole": In(width),
                "extra": In(range(3)),
                "step": In(1),
                "last": Out(1),
            }
        )

    def cover(self, items: Value, per_step: int) -> list[Any]:
        """Return the statements that ask for ``items / per_step`` steps, rounded up."""
        shift = exact_log2(per_step)
        return [self.whole.eq(items[shift:]), self.extra.eq(items[:shift].any())]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        goal = Signal.like(self.whole, reset_less=True)
        count = Signal.like(self.whole, reset_less=True)
        last = Signal(reset_less=True)
        m.d.comb += self.last.eq(last)
        with m.If(self.load):
            single = lookup(lambda whole, extra: whole + extra <= 1, self.whole[0], self.extra)
            m.d.sync += [
                goal.eq(self.whole),
                # From this start, `count` reaches `goal` in time for the last step but one.
                count.eq(lookup(lambda extra: max(2 - extra, 0), self.extra)),
                last.eq((self.whole[1:] == 0) & single),
            ]
        with m.Elif(self.step):
            m.d.sync += [count.eq(count + 1), last.eq(count == goal)]
        return m


class Tally(wiring.Component):
    """Count tokens, of which there are always fewer than ``capacity``.

    ``give``: in, add a token.
    ``take``: in, remove one, only while there are ``some``. It may come late in the clock.
    ``some``: out, there is at least one.
    ``count``: out, how many there are. It learns of a ``take`` a clock later than ``some`` does.

    Latency: one clock from ``give`` to ``some``. Throughput: one of each per clock.
    """

    give: Signal
    take: Signal
    some: Signal
    count: Signal

    def __init__(self, capacity: int) -> None:
        super().__init__(
            {"give": In(1), "take": In(1), "some": Out(1), "count": Out(range(capacity))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        took = Signal()

        def at_least(number: int) -> Value:
            """Tell whether there are ``number`` tokens, counting ``give`` but not ``take``."""
            few = lookup(
                lambda n, given, gone: n + given - gone >= number, self.count[:2], self.give, took
            )
            many = self.count[2:].any()  # Four or more are enough in any case.
            return many | few

        m.d.sync += [
            took.eq(self.take),
            self.count.eq(nudged(self.count, up=self.give, down=took)),
            self.some.eq(Mux(self.take, at_least(2), at_least(1))),
        ]
        expose(self, took=took)
        return m


def nudged(count: Value, *, up: Value, down: Value) -> Value:
    """Return ``count + up - down`` from a single adder."""
    change = Cat(up ^ down, down & ~up).as_signed()  # +1, 0 or -1, in two bits.
    return (count + change)[: len(count)]
