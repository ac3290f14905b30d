"""Put the benchmark's results into words and tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import cycles, planning
from .report import Results, misses


def describe(results: Results) -> Iterator[str]:
    """Yield the lines of a report."""
    for configuration, rows in results["workloads"].items():
        yield from _aligned(_workload_table(configuration, rows))
    for name, figure in other_figures(results):
        yield f"{name}: {figure}"
    yield ""
    if synthesis := results.get("synthesis"):
        yield from _aligned(area_table(synthesis))
    if processor := results.get("processor"):
        yield f"Estimates for the processor of {processor['board']}, in instructions"
        yield from _aligned(instruction_table(processor))
        yield from _aligned(break_even_table(processor))
    missed = misses(results)
    yield from (f"over its limit: {miss}" for miss in missed)
    if missed:
        yield "Every result equals numpy's."
    else:
        yield "Every result equals numpy's, and every figure is within its limit."


def _workload_table(configuration: str, rows: Sequence[Results]) -> list[list[str]]:
    """A column that no row has a figure for is left out."""
    table = [["cycles", "bound", "share", "limit", "best peer", "us", "MB/s"]]
    for row in rows:
        peer = min(filter(None, row["peer_cycles"].values()), default=None)
        optional = row["limit"], peer, row.get("microseconds"), row.get("megabytes_per_second")
        cells = [f"{row['cycles']:,}", f"{row['bound']:,}", f"{row['share']:.1%}"]
        table.append(cells + ["" if figure is None else f"{figure:,}" for figure in optional])
    names = [configuration.replace("_", " "), *(row["name"] for row in rows)]
    filled = [column for column in zip(*table) if any(column[1:])]
    return [list(line) for line in zip(names, *filled)]


def instruction_table(processor: Results) -> list[list[str]]:
    """Return the instructions of each job at its larger size, beside the engine's time."""
    table = [["Job", "Result", "numpy", "First call", "Repeated call", "Executable", "Engine"]]
    for job in processor["jobs"]:
        size = job["sizes"][-1]
        counts = (f"{round(count, -3):,}" for count in size["instructions"].values())
        engine = f"{size['engine_microseconds']:,.0f} us"
        table.append([job["name"], _kilobytes(size["bytes"]), *counts, engine])
    return table


def break_even_table(processor: Results) -> list[list[str]]:
    """Return the size of result from which the engine beats numpy."""
    table = [["The engine wins from", "Repeated call", "Executable", "C"]]
    for job in processor["jobs"]:
        sizes = job["wins_from_bytes"].values()
        table.append([job["name"], *("never" if n is None else _kilobytes(n) for n in sizes)])
    return table


def _kilobytes(nbytes: int) -> str:
    return f"{nbytes / 1000:,.0f} KB" if nbytes >= 1000 else "any size"


def area_table(synthesis: Results) -> list[list[str]]:
    names = {"luts": "xc7 LUTs", "flip_flops": "FFs", "ramb36": "RAMB36", "ecp5_mhz": "ECP5 MHz"}
    rows = ([name, *(f"{found[key]:,g}" for key in names)] for name, found in synthesis.items())
    return [["Core", *names.values()], *rows]


def other_figures(results: Results) -> Iterator[tuple[str, str]]:
    """Yield what was measured beside the workloads' cycles, and its value."""
    for name, rate in results["rates"].items():
        yield (
            f"Mean rate of {rate['workloads']} workloads of {cycles.RATE_BOUND:,} words or more",
            f"{rate['megabytes_per_second']:,} MB/s on {name}",
        )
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
    times = results["dispatch"]["microseconds"]
    yield (
        "The driver's time",
        f"{times['pe']} us to dispatch a PE, {times['executable']} an executable, "
        f"{times['repeated_call']} to repeat a call",
    )
    yield (
        "Simulator",
        f"cxxrtl {simulator['cxxrtl_cycles_per_second']:,} cycles/s, "
        f"{simulator['ratio']:,} times amaranth's {simulator['amaranth_cycles_per_second']:,}",
    )
    for model in results.get("sessions", ()):
        yield (
            f"The host's time for a network in {model['name']}",
            f"{model['session_milliseconds']} ms in a Session, {model['ratio']} times "
            f"onnxruntime's {model['onnxruntime_milliseconds']}",
        )
    for case in results["growth"]:
        small, large = case["sizes"]
        yield (
            f"{case['name']}, N = {large:,} against {small:,}",
            f"{case['time_ratio']} times the time, {case['memory_ratio']} times the memory",
        )


def _aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield a table's lines and a blank one. Only the first column is aligned to the left."""
    first, *widths = (max(map(len, column)) for column in zip(*table))
    for name, *cells in table:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
    yield ""
