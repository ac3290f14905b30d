"""Run the whole benchmark, and put its results into words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from importlib import metadata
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
    # A workload that is no longer slow still answers to the name that said so.
    patterns = [x[5:] if x.startswith("slow_") and x[5:] in WORKLOADS else x for x in patterns]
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
    workloads: Sequence[Workload], *, only_workloads: bool = False, quick: bool = False
) -> Results:
    """Return every figure, ready for JSON. A wrong result raises ``WrongResult``."""
    progress = ProgressReporter()
    results: Results = {"version": metadata.version("streampe"), "workloads": {}}
    for configuration in cycles.CONFIGURATIONS:
        suitable = list(filter(configuration.suits, workloads))
        if not suitable:
            continue
        progress.notice(
            f"running {len(suitable)} workloads: {configuration.name.replace('_', ' ')}"
        )
        with configuration.open() as device:
            rows = [configuration.measure(workload, device) for workload in suitable]
        results["workloads"][configuration.name] = rows
    results["planning"] = planning.summary(results["workloads"][cycles.DEFAULT.name])
    if only_workloads:
        return results
    progress.notice("measuring programs, stream units, dispatch and the simulators")
    with cycles.DEFAULT.open() as device:
        results["program"] = cycles.measure_program(device)
        results["dispatch"] = host.measure_dispatch(device)
    results["idle_clocks"] = cycles.measure_idle_clocks()
    results["simulator"] = host.measure_simulators(progress=True)
    results["dispatch"]["microseconds"] = host.measure_dispatch_time()
    progress.notice("measuring how the host's costs grow")
    cases = growth.CASES[:1] if quick else growth.CASES
    results["growth"] = [growth.measure_growth(case, cycles.DEFAULT.open) for case in cases]
    results["scaling"] = growth.as_scaling(results["growth"][0])
    return results


def misses(results: Results) -> list[str]:
    """Name each figure that is above its limit."""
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
    return [f"{name}: {value:,} > {limit:,}" for name, value, limit in figures if value > limit]


def describe(results: Results) -> Iterator[str]:
    """Yield the lines of a report."""
    for configuration, rows in results["workloads"].items():
        peers = "best peer" if any(row["peer_cycles"] for row in rows) else ""
        table = [[configuration.replace("_", " "), "cycles", "bound", "share", "limit", peers]]
        for row in rows:
            peer = min(filter(None, row["peer_cycles"].values()), default=None)
            counts = f"{row['cycles']:,}", f"{row['bound']:,}", f"{row['share']:.1%}"
            table.append(
                [row["name"], *counts, *(f"{n:,}" if n else "" for n in (row["limit"], peer))]
            )
        yield from (*columns(table), "")
    yield from (*(f"{name}: {figure}" for name, figure in other_figures(results)), "")
    if synthesis := results.get("synthesis"):
        yield from (*columns(area_table(synthesis)), "")
    missed = misses(results)
    yield from (f"over its limit: {miss}" for miss in missed)
    yield "Every result equals numpy's" + (
        "." if missed else ", and every figure is within its limit."
    )


def area_table(synthesis: Results) -> list[list[str]]:
    names = {"luts": "xc7 LUTs", "flip_flops": "FFs", "ramb36": "RAMB36", "ecp5_mhz": "ECP5 MHz"}
    rows = ([name, *(f"{found[key]:,g}" for key in names)] for name, found in synthesis.items())
    return [["Core", *names.values()], *rows]


def other_figures(results: Results) -> Iterator[tuple[str, str]]:
    """Yield what was measured beside the workloads' cycles, and its value."""
    plans = results["planning"]
    yield (
        "Planning a workload",
        f"{plans['median_milliseconds']:g} ms at the median, and {plans['milliseconds']:g} ms for "
        f"the slowest, {plans['slowest']}",
    )
    yield (
        f"The planner's estimate, on workloads of {planning.LARGE_BOUND:,} words or more",
        f"within {planning.TOLERANCE:.0%} of the counter on {plans['close']} of {plans['large']}",
    )
    if "program" in results:
        yield from _describe_host(results)


def _describe_host(results: Results) -> Iterator[tuple[str, str]]:
    program, simulator = results["program"], results["simulator"]
    yield (
        f"Program of {program['steps']} small concats",
        f"{program['cycles']:,} cycles, {program['cycles_per_step']:.1f} a step beyond its data",
    )
    idle = (f"{unit} {found['clocks']}" for unit, found in results["idle_clocks"].items())
    yield "Idle clocks between tensors", ", ".join(idle)
    for size in results["dispatch"]["sizes"]:
        yield (
            f"Dispatch of {size['bytes']:,} bytes",
            f"{size['register_accesses']} register accesses, {size['python_calls']} Python calls",
        )
    yield "The driver's time in a dispatch", f"{results['dispatch']['microseconds']} us"
    yield (
        "Simulator",
        f"cxxrtl {simulator['cxxrtl_cycles_per_second']:,} cycles/s, "
        f"{simulator['ratio']:,} times amaranth's {simulator['amaranth_cycles_per_second']:,}",
    )
    for case in results["growth"]:
        small, large = case["sizes"]
        yield (
            f"{case['name']}, N = {large:,} against {small:,}",
            f"{case['time_ratio']} times the time, {case['memory_ratio']} times the memory",
        )


def columns(table: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align a table: its first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table))
    for name, *cells in table:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
