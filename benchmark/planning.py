"""How long the planner takes, and how well it predicts the engine's count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from ..abi import EngineParameters
from ..driver.planner import RUN_CLOCKS, plan
from ..driver.selftest.workloads import Workload
from .growth import seconds_of
from .outputs import outputs_of

MILLISECOND_LIMIT = 50

LARGE_BOUND = 4000
"""Estimates are judged on the workloads of this many words or more."""

TOLERANCE = 0.1
"""An estimate counts as close if it is within this fraction of the count."""


def estimate(workload: Workload, engine: EngineParameters) -> tuple[int, float]:
    """Return the cycles that the planner expects, and its seconds from arguments to steps."""
    clocks = [RUN_CLOCKS]

    def work() -> None:
        operation = workload.op(workload.operands()).trace()
        nodes = operation.nodes(outputs_of(workload, operation))
        clocks.extend(plan(node, engine).clocks for node in nodes)

    seconds = seconds_of(work)
    return sum(clocks), seconds


def summary(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    slowest = max(rows, key=lambda row: row["planning_milliseconds"])
    large = [row for row in rows if row["bound"] >= LARGE_BOUND]
    return {
        "median_milliseconds": round(median(row["planning_milliseconds"] for row in rows), 2),
        "slowest": slowest["name"],
        "milliseconds": slowest["planning_milliseconds"],
        "limit": MILLISECOND_LIMIT,
        "large": len(large),
        "close": sum(abs(row["estimate"] / row["cycles"] - 1) <= TOLERANCE for row in large),
    }
