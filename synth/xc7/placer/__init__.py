"""Place nextpnr's packed cells for short paths.

nextpnr's own placers spread the cells well, but then scatter many in search of a slice with their
enable and reset. That doubles the wires' length. This one anneals legal slices from the start.

It gathers cells into items (items.py) and times the wires between them (graph.py). It then finds a
rough place for each item (spreading.py), gives it a free site there (start.py), and anneals.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...tools import Progress, ToolError
from ..chipdb import processor_ports
from ..database import Database
from .annealer import anneal
from .graph import NetGraph, Pin
from .items import LANES, Cell, ItemSlot, Placeable, gather
from .sites import Ability, Site, all_sites, switch_boxes
from .spreading import rough_places
from .start import first_places, nearest_sites

__all__ = ["place"]


def place(packed: Path, database: Database, seed: int, progress: Progress) -> dict[str, str]:
    """Return nextpnr's name for the place of each cell in the file ``packed``."""
    cells = {name: Cell(**cell) for name, cell in json.loads(packed.read_bytes()).items()}
    items = gather(cells)
    pins = _processor_pins(cells, database)
    sites = nearest_sites(all_sites(database), items, list(pins.values()))
    graph = NetGraph(cells, _owners(cells, items, pins), processor_ports(database.folder))
    rough = rough_places(sites, items, list(pins.values()), graph.wires, seed)
    first = first_places(sites, items, rough)

    # To the annealer, a pin is an item that never moves.
    first += range(len(sites), len(sites) + len(pins))
    items += [Placeable(ItemSlot.WHOLE, needs=Ability.NONE, height=0) for _ in pins]
    sites += pins.values()
    if (places := anneal(sites, items, first, graph, seed, progress)) is None:
        raise ToolError(
            "the chip has too few slices for the flip-flops' different enables and resets; "
            "try fewer operators or inputs"
        )

    bels = {name: cell.bel for name, cell in cells.items() if cell.bel}
    contents = defaultdict(list)
    for item, site in zip(items, places):
        contents[site].append(item)
    for site, held in contents.items():
        bels |= {name: f"{sites[site].name}.{part}" for part, name in _assign_parts(held)}
    return bels


def _processor_pins(cells: Mapping[str, Cell], database: Database) -> dict[Pin, Site]:
    """Return the switch box at which each of the processor's pins enters the fabric."""
    boxes = switch_boxes(database)
    return {
        (name, port): boxes[tuple(grid_place)]
        for name, cell in cells.items()
        for port, grid_place in cell.pins.items()
    }


def _owners(
    cells: Mapping[str, Cell], items: Sequence[Placeable], processor_pins: Mapping[Pin, Site]
) -> dict[Pin, int]:
    """Return the number of the item that each pin is on. The processor's follow ``items``."""
    owners = {}
    for number, item in enumerate(items):
        for name in item.cells.values():
            for port in *cells[name].inputs, *cells[name].outputs:
                owners[name, port] = number
    for number, pin in enumerate(processor_pins, start=len(items)):
        owners[pin] = number
    return owners


def _assign_parts(items: Sequence[Placeable]) -> Iterator[tuple[str, str]]:
    """Yield a part of the site, such as ``B6LUT``, and its cell, for the items of one site."""
    taken = set()
    luts = [item for item in items if item.slot == ItemSlot.LUT]
    for lane, item in zip(LANES, luts):
        for part, name in item.cells.items():
            taken.add(lane + part)
            yield lane + part, name

    # A lane's second flip-flop is slower, so those come last.
    free_parts = [f"{lane}FF" for lane in LANES if f"{lane}FF" not in taken]
    free_parts += [f"{lane}5FF" for lane in LANES if f"{lane}FF" in taken]
    flip_flops = [item.cells["FF"] for item in items if item.slot == ItemSlot.FLIP_FLOP]
    yield from zip(free_parts, flip_flops)

    for item in items:
        if item.slot == ItemSlot.WHOLE:
            yield from item.cells.items()
