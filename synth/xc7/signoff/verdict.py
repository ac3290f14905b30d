"""What the sign-off found, in numbers and in the source's own names."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....abi.manifest import SignOff
from .analysis import Path, Timing
from .circuit import Signal

_BIT_NUMBER = re.compile(r"\[\d+\]|[.\d]*\d(?= |$)")
"""An index, as in ``count[3]``, or the number at the end of a word, as in ``DIADI12``."""


@dataclass(frozen=True)
class Verdict:
    """The timing of a bitstream that equals its netlist, in which ``elements`` were compared."""

    timing: Timing
    names: Mapping[Signal, str]
    elements: int

    @property
    def period_ns(self) -> float:
        return self.timing.setup[0].ns

    @property
    def highest_clock_hz(self) -> int:
        return math.floor(1e9 / self.period_ns)

    @property
    def hold_slack_ns(self) -> float:
        return self.timing.hold[0].ns

    def at(self, clock_hz: int) -> SignOff:
        setup = 1e9 / clock_hz - self.period_ns
        return SignOff(
            highest_clock_hz=self.highest_clock_hz,
            setup_slack_ns=_whole_ps(setup),
            hold_slack_ns=_whole_ps(self.hold_slack_ns),
        )

    def rows(self, paths: int = 5) -> dict[str, str]:
        """Return rows for the report."""
        timing = self.timing
        missed = sum(path.ns < 0 for path in timing.skewed_hold)
        return {
            "Equality": f"the bits equal the netlist, in all {self.elements:,} flip-flops and "
            "memories and at the processor",
            "Worst paths": "\n".join(map(self._summary, self._distinct(timing.setup, paths))),
            "Worst hold": self._summary(timing.hold[0]),
            "Not required": "hold in the fast corner with early and late skew: worst slack "
            f"{timing.skewed_hold[0].ns:.3f} ns, {missed:,} of {len(timing.hold):,} inputs below 0",
        }

    def details(self, clock_hz: int, paths: int = 100) -> str:
        """Return the worst paths step by step, one for each pair of registers."""
        period, timing = 1e9 / clock_hz, self.timing
        missed = sum(path.ns > period for path in timing.setup)
        text = f"Set-up: the period that each path needs. {missed:,} of {len(timing.setup):,} "
        text += f"inputs miss {period:.3f} ns.\n"
        text += "".join(map(self._steps, self._distinct(timing.setup, paths)))
        missed_hold = sum(path.ns < 0 for path in timing.hold)
        text += f"\nHold: each path's slack. {missed_hold:,} miss.\n"
        return text + "".join(map(self._steps, self._distinct(timing.hold, paths // 5)))

    def _ends(self, path: Path) -> tuple[str, str]:
        start = f"{self.names[path.start.place]} {path.start.port}".rstrip()
        return start, f"{self.names[path.end]} {path.port}"

    def _distinct(self, paths: Sequence[Path], count: int) -> list[Path]:
        """Return the first paths, leaving out those between other bits of the same registers."""
        found: dict[str, Path] = {}
        for path in paths:
            if len(found) == count:
                break
            registers = _BIT_NUMBER.sub("", " ".join(self._ends(path)))
            found.setdefault(registers, path)
        return list(found.values())

    def _summary(self, path: Path) -> str:
        luts = sum(pin.name.endswith("LUT") for pin, _ in path.steps[1:])
        return f"{path.ns:.3f} ns, {luts} LUTs: {' -> '.join(self._ends(path))}"

    def _steps(self, path: Path) -> str:
        lines = [f"  {ns:7.3f}  {pin!s:44} {self.names.get(pin, '')}" for pin, ns in path.steps]
        return "\n".join(["", self._summary(path), *map(str.rstrip, lines), ""])


def _whole_ps(ns: float) -> float:
    """Round down, so that a miss never looks like a pass."""
    return math.floor(ns * 1000) / 1000
