"""What a toolchain reported, and how to read that from the log of any nextpnr."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..abi.manifest import SignOff
from .tools import ToolError

_USED = re.compile(r"^Info:\s+(\w+):\s+([1-9]\d*)/\s*(\d+)\s+\d+%", re.MULTILINE)
_CLOCK = re.compile(r"Max frequency for clock\s+'(.*)': ([\d.]+) MHz")
_HOLD = re.compile(r"^Info: +hold +\S+ +(-?[\d.]+) Source", re.MULTILINE)
_LEAST_NS = 0.001


@dataclass(frozen=True)
class TimingResult:
    """``slack_ns`` holds the worst slack of each kind that is known; ``facts`` are report rows.

    ``clock_hz`` is the clock that the slacks are for, where the flow had a choice.
    """

    utilisation: dict[str, str]
    slack_ns: dict[str, float]
    facts: dict[str, str] = field(default_factory=dict)
    clock_hz: int | None = None
    sign_off: SignOff | None = None

    @property
    def missed(self) -> dict[str, float]:
        return {kind: slack for kind, slack in self.slack_ns.items() if slack < 0}

    def describe_misses(self) -> str:
        return ", ".join(f"{kind} slack is {ns:.3f} ns" for kind, ns in self.missed.items())

    def reached_mhz(self, clock_hz: int) -> float:
        return 1e3 / (1e9 / clock_hz - self.slack_ns["setup"])


def read_nextpnr(log: str, clock_hz: int, tools: str, failure: str | None) -> TimingResult:
    """Return the outcome of a flow; raise its ``failure`` unless missed timing explains that."""
    # The figures from before routing are only estimates.
    sections = re.split(r"Routing complete|Router\d time", log)
    routed = sections[-1] if len(sections) > 1 else ""
    slack_ns = {}
    if clocks := [float(mhz) for _, mhz in _CLOCK.findall(routed)]:
        slack_ns["setup"] = 1e9 / clock_hz - 1e3 / min(clocks)
        # nextpnr names hold paths only if they fail, and may round their slack to zero.
        if "Hold/min time violation" in routed:
            slack_ns["hold"] = min([-_LEAST_NS, *map(float, _HOLD.findall(routed))])
    used = {kind: f"{int(used):,} of {int(total):,}" for kind, used, total in _USED.findall(log)}
    outcome = TimingResult(used, slack_ns)
    if failure and not outcome.missed:
        raise ToolError(f"{tools} failed: {failure}")
    return outcome
