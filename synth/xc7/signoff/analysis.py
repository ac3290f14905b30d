"""Static timing of a decoded chip, whose one clock is the processor's FCLK0."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...tools import ToolError
from .circuit import BUFFER, Circuit, Output, Pin
from .delays import Delays
from .routes import RouteNode, Routes, add
from .tiles import FAST_EARLY, NO_DELAY, SLOW_EARLY, SLOW_LATE, Delay

JITTER_NS = 0.15

Arrivals = dict[Pin, tuple[float, Pin | None]]
"""For each clock pin that can start a change: when it arrives here, and from which signal."""


@dataclass(frozen=True)
class Path:
    """The worst way to input ``port`` of the element at ``end``.

    ``ns`` is the shortest period for set-up, and the slack for hold. ``steps`` are the signals on
    the way, with their times since the clock left the processor.
    """

    ns: float
    start: Output
    end: Pin
    port: str
    steps: list[tuple[Pin, float]]


class Timing(NamedTuple):
    """One path for each input that can change, worst first.

    ``setup`` is for the slow corner. ``hold`` is for the slow corner with early and late skew, and
    the fast one with nominal skew. ``skewed_hold`` is for the fast corner with early and late skew.
    """

    setup: list[Path]
    hold: list[Path]
    skewed_hold: list[Path]


class _ClockTree:
    """Early and late are two extremes, but no wire is both at once. So a clock that comes late to
    one element and early to another gets *credit* for the part of their ways that they share."""

    def __init__(self, chip: Circuit, routes: Routes, delays: Delays) -> None:
        self._chip, self._routes, self._delays = chip, routes, delays
        self._ways: dict[Pin, list[tuple[RouteNode | Pin, Delay]]] = {}

    def way_to(self, pin: Pin) -> list[tuple[RouteNode | Pin, Delay]]:
        """Return each node and pin from the processor to ``pin``, with the clock's time there."""
        if pin not in self._ways:
            self._ways[pin] = self._trace(pin)
        return self._ways[pin]

    def _trace(self, pin: Pin) -> list[tuple[RouteNode | Pin, Delay]]:
        if pin.name == "FCLKCLK0":
            return [(pin, NO_DELAY)]
        if self._chip.gates[pin].function != BUFFER:
            raise ToolError(f"the clock at {pin} is not the processor's, so it cannot be timed")
        [(source, delay)] = self._delays.arcs(pin)
        before, nodes = self.way_to(source), []
        start = before[-1][1]
        node = self._routes.node_at(pin) if self._routes.is_input(pin) else None
        while node:
            nodes.append((node, add(start, self._routes.delay_at(node))))
            node = node.parent
        return [*before, *reversed(nodes), (pin, add(start, delay))]

    def time(self, pin: Pin, corner: int) -> float:
        return self.way_to(pin)[-1][1][corner]

    def credit(self, first: Pin, second: Pin, early: int) -> float:
        shared = NO_DELAY
        for (ours, time), (theirs, _) in zip(self.way_to(first), self.way_to(second)):
            if ours != theirs:
                break
            shared = time
        return shared[early + 1] - shared[early]


class Analysis:
    """``run`` times every path of ``chip``."""

    def __init__(self, chip: Circuit, routes: Routes, delays: Delays) -> None:
        self._chip, self._delays = chip, delays
        self._clock = _ClockTree(chip, routes, delays)
        # What carries only a clock or a constant has no arcs.
        self._arcs: dict[Pin, list[tuple[Pin, Delay]]] = {}
        self._launches: dict[Pin, tuple[Pin, Delay]] = {}
        for pin, gate in chip.gates.items():
            if isinstance(gate.function, Output) and not pin.name.startswith("FCLKCLK"):
                self._launches[pin] = delays.launch(gate.function)
            if pin in self._launches or any(source in self._arcs for source in gate.inputs):
                self._arcs[pin] = [arc for arc in delays.arcs(pin) if arc[0] in self._arcs]

    def run(self) -> Timing:
        latest, slow, fast = map(self._arrivals, (SLOW_LATE, SLOW_EARLY, FAST_EARLY))
        clock, timing = self._clock, Timing([], [], [])
        for place, port, pin in self._inputs():
            if (check := self._delays.check(place, port)) is None:
                continue
            capture, limits = check
            end = place, port, pin

            required = clock.time(capture, SLOW_EARLY) - limits.setup - JITTER_NS
            ns, launch = max(
                (time - clock.credit(launch, capture, SLOW_EARLY) - required, launch)
                for launch, (time, _) in latest[pin].items()
            )
            timing.setup.append(self._path(ns, launch, latest, *end))

            required = clock.time(capture, FAST_EARLY) + limits.fast_hold
            nominal = min((time - required, launch) for launch, (time, _) in fast[pin].items())
            in_slow = self._skewed_hold(slow[pin], capture, SLOW_EARLY, limits.slow_hold)
            (ns, launch), arrivals = (in_slow, slow) if in_slow < nominal else (nominal, fast)
            timing.hold.append(self._path(ns, launch, arrivals, *end))
            ns, launch = self._skewed_hold(fast[pin], capture, FAST_EARLY, limits.fast_hold)
            timing.skewed_hold.append(self._path(ns, launch, fast, *end))
        timing.setup.sort(key=lambda path: -path.ns)
        timing.hold.sort(key=lambda path: path.ns)
        timing.skewed_hold.sort(key=lambda path: path.ns)
        return timing

    def _skewed_hold(
        self, arrivals: Arrivals, capture: Pin, early: int, hold: float
    ) -> tuple[float, Pin]:
        required = self._clock.time(capture, early + 1) + hold
        return min(
            (time + self._clock.credit(launch, capture, early) - required, launch)
            for launch, (time, _) in arrivals.items()
        )

    def _inputs(self) -> Iterator[tuple[Pin, str, Pin]]:
        for place, element in self._chip.elements.items():
            for port, pin in element.inputs.items():
                if pin in self._arcs and port != "clock" and "CLK" not in port:
                    yield place, port, pin

    def _arrivals(self, corner: int) -> dict[Pin, Arrivals]:
        """Return the latest arrivals in a late corner, and the earliest in an early one.

        Which of them is worst depends on the credit, and so on where the path ends. Those too far
        from the extreme for any credit to make up are dropped.
        """
        sign, early = (1, corner - 1) if corner == SLOW_LATE else (-1, corner)
        clocks = list({clock for clock, _ in self._launches.values()})
        least_credit = min((self._clock.credit(clocks[0], c, early) for c in clocks), default=0)
        most_credit = max((self._clock.credit(c, c, early) for c in clocks), default=0)
        arrivals: dict[Pin, Arrivals] = {}
        for pin, arcs in self._arcs.items():
            here: Arrivals = {}
            if pin in self._launches:
                clock, delay = self._launches[pin]
                here[clock] = self._clock.time(clock, corner) + delay[corner], None
            for source, delay in arcs:
                for clock, (before, _) in arrivals[source].items():
                    time = before + delay[corner]
                    if clock not in here or sign * time > sign * here[clock][0]:
                        here[clock] = time, source
            if len(arcs) > 1:
                bound = max(sign * time for time, _ in here.values()) - (most_credit - least_credit)
                here = {clock: way for clock, way in here.items() if sign * way[0] >= bound}
            arrivals[pin] = here
        return arrivals

    def _path(
        self, ns: float, launch: Pin, arrivals: dict[Pin, Arrivals], end: Pin, port: str, last: Pin
    ) -> Path:
        steps: list[tuple[Pin, float]] = []
        pin: Pin | None = last
        while pin:
            time, source = arrivals[pin][launch]
            steps.insert(0, (pin, time))
            pin = source
        start = self._chip.gates[steps[0][0]].function
        assert isinstance(start, Output)
        return Path(ns, start, end, port, steps)
