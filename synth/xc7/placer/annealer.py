"""Compile and run anneal.cpp.

Its input is whole numbers. First come the seed, the moves for each item in each round, the chip's
columns and rows, and the timing graph's nodes. Then come five lists, each after its length: the
delay for each distance, the sites, the items, the wires and the arcs. problem.h names their fields.
"""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from ... import tools
from ...tools import Progress, ToolError
from .graph import NetGraph, wire_ps
from .items import ControlSet, Placeable
from .sites import Site, slices_above

_MOVES_PER_ITEM = 8
_TOO_FULL = 1
"""The exit status if some slice still mixes control sets."""

_SOURCES = ("anneal.cpp", "problem.h")


def anneal(
    sites: Sequence[Site],
    items: Sequence[Placeable],
    first: Sequence[int],
    graph: NetGraph,
    seed: int,
    progress: Progress,
) -> list[int] | None:
    """Return each item's site, starting from ``first``; or ``None`` if the slices are too full."""
    lines: list[str] = []

    def watch(line: str) -> None:
        lines.append(line)
        if line.startswith("round"):
            progress(f"  Placing: {line}")

    with tempfile.TemporaryDirectory(prefix="streampe-") as name:
        scratch = Path(name)
        _compile(scratch)
        (scratch / "problem").write_text(_problem(sites, items, first, graph, seed))
        status = tools.follow([str(scratch / "anneal"), "problem"], scratch, watch)
    if status == _TOO_FULL:
        return None
    if status != 0:
        raise ToolError(f"the placer failed with status {status}")
    return [int(line) for line in lines if line.isdigit()]


def _compile(folder: Path) -> None:
    for source in _SOURCES:
        (folder / source).write_bytes(resources.files(__package__).joinpath(source).read_bytes())
    compiler = tools.find_compiler() or ["c++"]
    # Fused multiply-adds round differently, so the placement would depend on the processor.
    options = ["-std=c++17", "-O2", "-ffp-contract=off", "-o", "anneal", "anneal.cpp"]
    if tools.call([*compiler, *options], folder, "compiler.log"):
        why = tools.cause(tools.read_log(folder / "compiler.log"))
        raise ToolError(f"the placer did not compile: {why}")


def _problem(
    sites: Sequence[Site],
    items: Sequence[Placeable],
    first: Sequence[int],
    graph: NetGraph,
    seed: int,
) -> str:
    columns, rows = max(site.x for site in sites) + 1, max(site.y for site in sites) + 1
    delays = [[wire_ps(x, y)] for x in range(columns) for y in range(rows)]
    site_records = [
        (site.x, site.y, site.abilities, above) for site, above in zip(sites, slices_above(sites))
    ]
    control_sets: dict[ControlSet | None, int] = {None: 0}
    item_records = []
    for item, site in zip(items, first):
        control_set = control_sets.setdefault(item.control_set, len(control_sets))
        item_records.append((item.slot, control_set, item.needs, item.height, site))

    records: list[Sequence[int]] = [(seed, _MOVES_PER_ITEM, columns, rows, graph.nodes)]
    for table in delays, site_records, item_records, graph.wires, graph.arcs:
        records.append([len(table)])
        records.extend(table)
    return "".join(" ".join(f"{number:d}" for number in record) + "\n" for record in records)
