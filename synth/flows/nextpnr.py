"""Read the log of any nextpnr."""

from __future__ import annotations

import re

from ..tools import ToolError
from .toolchain import Outcome

_USED = re.compile(r"^Info:\s+(\w+):\s+([1-9]\d*)/\s*(\d+)\s+\d+%", re.MULTILINE)
_CLOCK = re.compile(r"Max frequency for clock\s+'(.*)': ([\d.]+) MHz")


def conclude(log: str, clock_hz: int, tools: str, failure: str | None) -> Outcome:
    """Return the outcome of a flow; raise its ``failure`` unless missed timing explains that."""
    # The figures from before routing are only estimates.
    routed = re.split(r"Routing complete|Router\d time", log)[1:]
    clocks = [float(mhz) for _, mhz in _CLOCK.findall(routed[-1])] if routed else []
    outcome = Outcome(
        {kind: f"{int(used):,} of {int(total):,}" for kind, used, total in _USED.findall(log)},
        {"setup": 1e9 / clock_hz - 1e3 / min(clocks)} if clocks else {},
    )
    if failure and not outcome.missed:
        raise ToolError(f"{tools} failed: {failure}")
    return outcome
