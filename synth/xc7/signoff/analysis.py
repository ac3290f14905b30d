"""Static timing of a decoded chip, whose one clock is the processor's FCLK0."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...tools import ToolError
from .circuit import BUFFER, Circuit, Output, Pin
from .delays import Delays, Limits
from .routes import RouteNode, Routes, add
from .tiles import FAST_EARLY, FAST_LATE, NO_DELAY, SLOW_EARLY, SLOW_LATE, Delay

JITTER_NS = 0.15

_LATE = {FAST_EARLY: FAST_LATE, SLOW_EARLY: SLOW_LATE}
"""The late figure of the corner that has each early one."""

Arrivals = dict[Pin, tuple[float, Pin | None]]
"""For each clock pin that can start a change: when it arrives here, and from which signal."""


@dataclass(frozen=True)
class Path:
    """The worst path to input ``port`` of the element at ``end``.

    ``ns`` is the shortest period for set-up, and the slack for hold. ``steps`` are the signals on
    it, with their times since the clock left the processor.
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


class _Result(NamedTuple):
    """A check's ``ns``, as in ``Path``, for the change that starts at the clock pin ``launch``."""

    ns: float
    launch: Pin


class _ClockTree:
    """When the clock reaches each element, with common path pessimism removal.

    A check takes the clock as late at one element and as early at the other. But no wire is both at
    once, so the check gets *credit* for the route that the two share. If the clock reaches their
    last common node after 1.0 ns (early) to 1.2 ns (late), the credit is 0.2 ns.
    """

    def __init__(self, chip: Circuit, routes: Routes, delays: Delays) -> None:
        self._chip, self._routes, self._delays = chip, routes, delays
        self._clock_routes: dict[Pin, list[tuple[RouteNode | Pin, Delay]]] = {}

    def route_to(self, pin: Pin) -> list[tuple[RouteNode | Pin, Delay]]:
        """Return each node and pin from the processor to ``pin``, with the clock's time there."""
        if pin not in self._clock_routes:
            self._clock_routes[pin] = self._trace(pin)
        return self._clock_routes[pin]

    def _trace(self, pin: Pin) -> list[tuple[RouteNode | Pin, Delay]]:
        if pin.name == "FCLKCLK0":
            return [(pin, NO_DELAY)]
        if self._chip.gates[pin].function != BUFFER:
            raise ToolError(f"the clock at {pin} is not the processor's, so it cannot be timed")
        [(source, delay)] = self._delays.arcs(pin)
        before = self.route_to(source)
        _, start = before[-1]
        nodes = []
        node = self._routes.node_at(pin) if self._routes.is_input(pin) else None
        while node:
            nodes.append((node, add(start, self._routes.delay_at(node))))
            node = node.parent
        return [*before, *reversed(nodes), (pin, add(start, delay))]

    def time(self, pin: Pin, corner: int) -> float:
        _, arrival = self.route_to(pin)[-1]
        return arrival[corner]

    def credit(self, first: Pin, second: Pin, early: int) -> float:
        shared = NO_DELAY
        for (ours, time), (theirs, _) in zip(self.route_to(first), self.route_to(second)):
            if ours != theirs:
                break
            shared = time
        return shared[_LATE[early]] - shared[early]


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
                self._arcs[pin] = [
                    (source, delay) for source, delay in delays.arcs(pin) if source in self._arcs
                ]

    def run(self) -> Timing:
        slow_late, slow_early, fast_early = map(self._arrivals, (SLOW_LATE, SLOW_EARLY, FAST_EARLY))
        timing = Timing(setup=[], hold=[], skewed_hold=[])
        for place, port, pin in self._inputs():
            if (check := self._delays.check(place, port)) is None:
                continue
            capture, limits = check
            end = place, port, pin

            setup = self._setup(slow_late[pin], capture, limits)
            timing.setup.append(self._path(setup, slow_late, *end))

            slow_hold = self._skewed_hold(slow_early[pin], capture, SLOW_EARLY, limits.slow_hold)
            fast_hold = self._nominal_fast_hold(fast_early[pin], capture, limits)
            if slow_hold < fast_hold:
                timing.hold.append(self._path(slow_hold, slow_early, *end))
            else:
                timing.hold.append(self._path(fast_hold, fast_early, *end))

            skewed_hold = self._skewed_hold(fast_early[pin], capture, FAST_EARLY, limits.fast_hold)
            timing.skewed_hold.append(self._path(skewed_hold, fast_early, *end))
        timing.setup.sort(key=lambda path: -path.ns)
        timing.hold.sort(key=lambda path: path.ns)
        timing.skewed_hold.sort(key=lambda path: path.ns)
        return timing

    def _setup(self, arrivals: Arrivals, capture: Pin, limits: Limits) -> _Result:
        required = self._clock.time(capture, SLOW_EARLY) - limits.setup - JITTER_NS
        return max(
            _Result(time - self._clock.credit(launch, capture, SLOW_EARLY) - required, launch)
            for launch, (time, _) in arrivals.items()
        )

    def _nominal_fast_hold(self, arrivals: Arrivals, capture: Pin, limits: Limits) -> _Result:
        """Take both clocks as early."""
        required = self._clock.time(capture, FAST_EARLY) + limits.fast_hold
        return min(_Result(time - required, launch) for launch, (time, _) in arrivals.items())

    def _skewed_hold(self, arrivals: Arrivals, capture: Pin, early: int, hold: float) -> _Result:
        """Take the launching clock as early, and the capturing clock as late."""
        required = self._clock.time(capture, _LATE[early]) + hold
        return min(
            _Result(time + self._clock.credit(launch, capture, early) - required, launch)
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
        # Multiplied by `sign`, a greater time is a worse one.
        sign = 1 if corner == SLOW_LATE else -1
        margin = self._credit_range(SLOW_EARLY if corner == SLOW_LATE else corner)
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
                bound = max(sign * time for time, _ in here.values()) - margin
                here = {clock: here[clock] for clock, (ns, _) in here.items() if sign * ns >= bound}
            arrivals[pin] = here
        return arrivals

    def _credit_range(self, early: int) -> float:
        """Return the most by which the credits of two paths can differ."""
        clocks = list({clock for clock, _ in self._launches.values()})
        least = min((self._clock.credit(clocks[0], clock, early) for clock in clocks), default=0)
        most = max((self._clock.credit(clock, clock, early) for clock in clocks), default=0)
        return most - least

    def _path(
        self, result: _Result, arrivals: dict[Pin, Arrivals], end: Pin, port: str, last: Pin
    ) -> Path:
        steps: list[tuple[Pin, float]] = []
        pin: Pin | None = last
        while pin:
            time, source = arrivals[pin][result.launch]
            steps.insert(0, (pin, time))
            pin = source
        first, _ = steps[0]
        start = self._chip.gates[first].function
        assert isinstance(start, Output)
        return Path(result.ns, start, end, port, steps)
