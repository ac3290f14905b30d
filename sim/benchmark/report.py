"""Run the whole benchmark, and put its results into words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from importlib import metadata
from typing import Any

from ..progress import Progress
from . import cycles, host
from .table import WORKLOADS
from .workload import Workload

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
        and not (quick and workload.bound(cycles.DEFAULT.bus) > QUICK_BOUND)
    ]


def measure(workloads: Sequence[Workload], *, only_workloads: bool = False) -> Results:
    """Return every figure, ready for JSON. A wrong result raises ``WrongResult``."""
    progress = Progress()
    results: Results = {"version": metadata.version("streampe"), "workloads": {}}
    for configuration in cycles.CONFIGURATIONS:
        rows = results["workloads"][configuration.name] = []
        suitable = list(filter(configuration.suits, workloads))
        progress.notice(
            f"running {len(suitable)} workloads: {configuration.name.replace('_', ' ')}"
        )
        with configuration.open() as device:
            rows += [configuration.measure(workload, device) for workload in suitable]
    if only_workloads:
        return results
    progress.notice("measuring programs, stream units, dispatch and the simulators")
    with cycles.DEFAULT.open() as device:
        results["program"] = cycles.measure_program(device)
        results["dispatch"] = host.measure_dispatch(device)
    results["idle_clocks"] = cycles.measure_idle_clocks()
    results["simulator"] = host.measure_simulators(progress=True)
    results["scaling"] = host.measure_scaling(progress=True)
    return results


def misses(results: Results) -> list[str]:
    """Name each count that is above its limit. Times have none: they depend on the host."""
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
    if "program" in results:
        yield from (*_describe_rest(results), "")
    if synthesis := results.get("synthesis"):
        names = {"luts": "LUTs", "flip_flops": "FFs", "ramb36": "RAMB36", "ecp5_mhz": "ECP5 MHz"}
        table = [
            [name, *(f"{found[key]:,g}" for key in names)] for name, found in synthesis.items()
        ]
        yield from (*columns([["xc7 area", *names.values()], *table]), "")
    missed = misses(results)
    yield from (f"over its limit: {miss}" for miss in missed)
    yield "Every result equals numpy's" + (
        "." if missed else ", and every count is within its limit."
    )


def _describe_rest(results: Results) -> Iterator[str]:
    program, simulator, scaling = results["program"], results["simulator"], results["scaling"]
    yield (
        f"Program of {program['steps']} small concats: {program['cycles']:,} cycles, "
        f"{program['cycles_per_step']:.1f} a step beyond its data"
    )
    idle = (f"{unit} {found['clocks']}" for unit, found in results["idle_clocks"].items())
    yield f"Idle clocks between tensors: {', '.join(idle)}"
    for size in results["dispatch"]["sizes"]:
        yield (
            f"Dispatch of {size['bytes']:,} bytes: {size['register_accesses']} register accesses, "
            f"{size['python_calls']} Python calls"
        )
    yield (
        f"Simulator: cxxrtl {simulator['cxxrtl_cycles_per_second']:,} cycles/s, "
        f"{simulator['ratio']:,} times amaranth's {simulator['amaranth_cycles_per_second']:,}"
    )
    yield (
        f"Ten times the tensor: {scaling['time_ratio']} times the time, "
        f"{scaling['memory_ratio']} times the memory"
    )


def columns(table: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align a table: its first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table))
    for name, *cells in table:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
