"""Place nextpnr's packed cells for short paths.

nextpnr's own placers spread the cells well, but then scatter many in search of a slice with their
enable and reset. That doubles the wires' length. This one anneals legal slices from the start.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...tools import Progress, ToolError
from ..chipdb import processor_ports
from ..database import Database
from .annealer import anneal
from .graph import NetGraph
from .items import LANES, Cell, ItemSlot, Placeable, gather
from .sites import Ability, all_sites, switch_boxes
from .spreading import rough_places
from .start import first_places, nearest_sites

__all__ = ["place"]


def place(packed: Path, database: Database, seed: int, progress: Progress) -> dict[str, str]:
    """Return nextpnr's name for the place of each cell in the file ``packed``."""
    cells = {name: Cell(**cell) for name, cell in json.loads(packed.read_bytes()).items()}
    items, boxes = gather(cells), switch_boxes(database)
    pins = {
        (name, port): boxes[tuple(at)] for name in cells for port, at in cells[name].pins.items()
    }
    sites = nearest_sites(all_sites(database), items, list(pins.values()))
    owners = {
        (name, port): index
        for index, item in enumerate(items)
        for name in item.cells.values()
        for port in (*cells[name].inputs, *cells[name].outputs)
    }
    owners |= {pin: index for index, pin in enumerate(pins, len(items))}
    graph = NetGraph(cells, owners, processor_ports(database.folder))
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
        bels |= {name: f"{sites[site].name}.{part}" for part, name in _parts(held)}
    return bels


def _parts(items: Sequence[Placeable]) -> Iterator[tuple[str, str]]:
    """Give lanes to the items of one slice. A lane's second flip-flop is slower, so comes last."""
    taken = set()
    luts = [item for item in items if item.slot == ItemSlot.LUT]
    for lane, item in zip(LANES, luts):
        for part, name in item.cells.items():
            taken.add(lane + part)
            yield lane + part, name
    parts = [f"{lane}FF" for lane in LANES if f"{lane}FF" not in taken]
    parts += [f"{lane}5FF" for lane in LANES if f"{lane}FF" in taken]
    yield from zip(parts, (item.cells["FF"] for item in items if item.slot == ItemSlot.FLIP_FLOP))
    for item in items:
        if item.slot == ItemSlot.WHOLE:
            yield from item.cells.items()
