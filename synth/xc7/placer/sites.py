"""The places that the placer may use, counted in switch boxes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntFlag
from typing import NamedTuple

from ..database import Database

NO_SITE = -1


class Ability(IntFlag):
    """What a site can hold. A site with none only marks where one of the processor's pins is."""

    NONE = 0
    LOGIC = 1
    MEMORY = 2
    BLOCK_RAM = 4


class Site(NamedTuple):
    """``name`` is nextpnr's, such as X34Y54/SLICE_X0Y0. A tile has a slice on each ``side``."""

    x: int
    y: int
    side: int
    abilities: Ability
    name: str


def all_sites(database: Database) -> list[Site]:
    sites = []
    for name, tile in database.grid.items():
        prefix = f"X{tile['grid_x']}Y{tile['grid_y']}"
        if tile["type"].startswith("CLBL"):
            x, y = _position(name)
            has_slicem = tile["type"].startswith("CLBLM")
            abilities = Ability.LOGIC | Ability.MEMORY if has_slicem else Ability.LOGIC
            sites.append(Site(x, y, 0, abilities, f"{prefix}/SLICE_X0Y0"))
            sites.append(Site(x, y, 1, Ability.LOGIC, f"{prefix}/SLICE_X1Y0"))
        elif tile["type"] in ("BRAM_L", "BRAM_R"):
            x, y = _position(name)
            # The tile is five rows high, and has a RAMB18 in each half.
            for half, row in enumerate((y + 1, y + 3)):
                sites.append(Site(x, row, 0, Ability.BLOCK_RAM, f"{prefix}/RAMB18_X0Y{half}"))
    return sorted(sites)


def slices_above(sites: Sequence[Site]) -> list[int]:
    """Return for each site the number of the slice above it, where a carry chain goes on.

    It is ``NO_SITE`` if that slice is not among ``sites``.
    """
    slices = {
        (site.x, site.y, site.side): number
        for number, site in enumerate(sites)
        if Ability.LOGIC in site.abilities
    }
    return [slices.get((site.x, site.y + 1, site.side), NO_SITE) for site in sites]


def switch_boxes(database: Database) -> dict[tuple[int, ...], Site]:
    """Return a marker for each switch box, by its place in the grid of tiles."""
    return {
        (tile["grid_x"], tile["grid_y"]): Site(*_position(name), 0, Ability.NONE, name)
        for name, tile in database.grid.items()
        if tile["type"] in ("INT_L", "INT_R")
    }


def _position(tile: str) -> tuple[int, int]:
    [(x, y)] = re.findall(r"_X(\d+)Y(\d+)$", tile)
    return int(x), int(y)
