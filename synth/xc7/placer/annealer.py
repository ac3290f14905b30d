"""Compile and run anneal.cpp.

Its input is whole numbers: the seed, the moves for each item in each round, the columns, rows and
nodes; then five lists, each after its length. They are the delay for each distance, the sites,
the items with a first site for each, the wires and the arcs.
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
from .sites import Site, slice_numbers

EFFORT = 8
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
        for source in _SOURCES:
            (scratch / source).write_bytes(
                resources.files(__package__).joinpath(source).read_bytes()
            )
        options = ["-std=c++17", "-O2", "-ffp-contract=off", "-o", "anneal", _SOURCES[0]]
        compiler = tools.find_compiler() or ["c++"]
        if failure := tools.call([*compiler, *options], scratch, "compiler.log"):
            raise ToolError(f"the placer did not compile: {failure.partition(' (see')[0]}")
        (scratch / "problem").write_text(_problem(sites, items, first, graph, seed))
        status = tools.follow([str(scratch / "anneal"), "problem"], scratch, watch)
    if status not in (0, 1):
        raise ToolError(f"the placer failed with status {status}")
    return None if status else [int(line) for line in lines if line.isdigit()]


def _problem(
    sites: Sequence[Site],
    items: Sequence[Placeable],
    first: Sequence[int],
    graph: NetGraph,
    seed: int,
) -> str:
    columns, rows = max(site.x for site in sites) + 1, max(site.y for site in sites) + 1
    slices = slice_numbers(sites)
    sets: dict[ControlSet | None, int] = {None: 0}
    lists: list[Sequence[Sequence[int]]] = [
        [[wire_ps(x, y)] for x in range(columns) for y in range(rows)],
        [(x, y, able, slices.get((x, y + 1, side), -1)) for x, y, side, able, _ in sites],
        [
            (item.slot, sets.setdefault(item.control_set, len(sets)), item.needs, item.height, site)
            for item, site in zip(items, first)
        ],
        graph.wires,
        graph.arcs,
    ]
    records: list[Sequence[int]] = [(seed, EFFORT, columns, rows, graph.nodes)]
    records += [record for each in lists for record in ([len(each)], *each)]
    return "".join(" ".join(f"{number:d}" for number in record) + "\n" for record in records)
