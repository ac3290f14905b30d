"""Run the whole benchmark, and hold its figures against their limits."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from ..driver.selftest.workloads import Workload
from ..sim.progress import ProgressReporter
from . import cycles, growth, host, planning
from .table import WORKLOADS

Results = dict[str, Any]

QUICK_BOUND = 60_000
"""The quick benchmark leaves out the workloads with a larger bound."""


def select(patterns: Sequence[str] = (), *, quick: bool = False) -> list[Workload]:
    """Return the workloads whose names match any of ``patterns``; by default all."""
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in WORKLOADS):
            raise ValueError(f"no workload matches {pattern!r}; there are {', '.join(WORKLOADS)}")
    return [
        workload
        for name, workload in WORKLOADS.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])
        and not (quick and cycles.DEFAULT.bus.bound(workload) > QUICK_BOUND)
    ]


def measure(
    workloads: Sequence[Workload],
    *,
    only_workloads: bool = False,
    quick: bool = False,
    configurations: Sequence[cycles.BenchSetup] = (),
) -> Results:
    """Return every figure, ready for JSON. A wrong result raises ``WrongResult``."""
    progress = ProgressReporter()
    results: Results = {"version": metadata.version("streampe"), "workloads": {}, "rates": {}}
    for configuration in configurations or cycles.CONFIGURATIONS:
        suitable = list(filter(configuration.suits, workloads))
        if not suitable:
            continue
        progress.notice(
            f"running {len(suitable)} workloads: {configuration.name.replace('_', ' ')}"
        )
        with configuration.open() as device:
            rows = [configuration.measure(workload, device) for workload in suitable]
        results["workloads"][configuration.name] = rows
        if configuration.board and (rate := cycles.mean_rate(rows)):
            least = configuration.least_rate if len(rows) == len(WORKLOADS) else None
            results["rates"][configuration.name] = {**rate, "least": least}
    results["planning"] = planning.summary(next(iter(results["workloads"].values())))
    if only_workloads:
        return results
    progress.notice("measuring programs, stream units, dispatch and the simulators")
    with cycles.DEFAULT.open() as device:
        results["program"] = cycles.measure_program(device)
        results["dispatch"] = host.measure_dispatch(device)
    results["idle_clocks"] = cycles.measure_idle_clocks()
    results["simulator"] = host.measure_simulators(progress=True)
    results["dispatch"]["microseconds"] = host.measure_driver_times()
    if find_spec("onnx_ir"):  # The onnx extra is installed.
        from .sessions import measure_sessions

        progress.notice("measuring models in a Session and in onnxruntime")
        results["sessions"] = measure_sessions(runs=2 if quick else 20)
    progress.notice("measuring how the host's costs grow")
    cases = growth.CASES[:1] if quick else growth.CASES
    results["growth"] = [growth.measure_growth(case, cycles.DEFAULT.open) for case in cases]
    return results


def misses(results: Results) -> list[str]:
    """Name each figure that is beyond its limit."""
    figures = [
        (f"{row['name']} ({configuration}), cycles", row["cycles"], row["limit"])
        for configuration, rows in results["workloads"].items()
        for row in rows
        if row["limit"] is not None
    ]
    if program := results.get("program"):
        figures.append(("program, cycles a step", program["cycles_per_step"], program["limit"]))
    for unit, idle in results.get("idle_clocks", {}).items():
        figures.append((f"{unit}, idle clocks", idle["clocks"], idle["limit"]))
    if dispatch := results.get("dispatch"):
        for name, limit in dispatch["limits"].items():
            worst = max(size[name] for size in dispatch["sizes"])
            figures.append((f"dispatch, {name.replace('_', ' ')}", worst, limit))
    plans = results["planning"]
    figures.append((f"planning {plans['slowest']}, ms", plans["milliseconds"], plans["limit"]))
    for case in results.get("growth", ()):
        for cost in "time", "memory":
            figures.append((f"{case['name']}, {cost} ratio", case[f"{cost}_ratio"], case["limit"]))
    missed = [f"{name}: {value:,} > {limit:,}" for name, value, limit in figures if value > limit]
    for name, rate in results["rates"].items():
        if rate["least"] and rate["megabytes_per_second"] < rate["least"]:
            missed.append(f"{name}, MB/s: {rate['megabytes_per_second']} < {rate['least']}")
    return missed
