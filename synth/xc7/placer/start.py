"""Choose the part of the chip to use, and a first place in it for every item."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from ...tools import ToolError
from .items import LANES, ItemSlot, Placeable
from .sites import NO_SITE, Ability, Site, slices_above

_ROOM = {Ability.LOGIC: 1.6, Ability.MEMORY: 2, Ability.BLOCK_RAM: 2}
"""Sites to offer for each that is needed. Given a whole large chip, annealing takes far longer."""

_FEWEST_SLICES = 400
_NAMES = {
    Ability.LOGIC: "slices of logic",
    Ability.MEMORY: "slices of memory",
    Ability.BLOCK_RAM: "block RAMs",
}


def nearest_sites(
    sites: Sequence[Site], items: Sequence[Placeable], pins: Sequence[Site]
) -> list[Site]:
    """Return the sites within some distance of the processor's ``pins``, with room to spare."""
    centre_x = sum(pin.x for pin in pins) // len(pins)
    centre_y = sum(pin.y for pin in pins) // len(pins)

    def distance(site: Site) -> int:
        return max(abs(site.x - centre_x), abs(site.y - centre_y))

    needed = Counter(item.needs for item in items if item.slot == ItemSlot.WHOLE)
    needed[Ability.LOGIC] += needed[Ability.MEMORY] + _slices_for_lanes(items)
    radius = max(item.height for item in items)
    for ability, room in _ROOM.items():
        distances = sorted(distance(site) for site in sites if ability in site.abilities)
        if needed[ability] > len(distances):
            raise ToolError(
                f"the design needs {needed[ability]:,} of {len(distances):,} {_NAMES[ability]}; "
                "try fewer operators or inputs"
            )
        wanted = math.ceil(room * needed[ability])
        if ability == Ability.LOGIC:
            wanted = max(wanted, _FEWEST_SLICES)
        radius = max([radius, *distances[:wanted]])
    return [site for site in sites if distance(site) <= radius]


def first_places(
    sites: Sequence[Site], items: Sequence[Placeable], wanted: npt.NDArray[np.float64]
) -> list[int]:
    """Return the free site nearest to each item's ``wanted`` x and y, whatever its control set."""
    places = [NO_SITE] * len(items)
    xs, ys, abilities = np.array([(site.x, site.y, site.abilities) for site in sites]).T
    # NO_SITE is -1, so it indexes the extra last entry of these two.
    above = np.array([*slices_above(sites), NO_SITE])
    is_free = np.append(np.ones(len(sites), bool), False)

    def nearest(index: int, allowed: npt.NDArray[np.bool_]) -> int:
        x, y = wanted[index]
        return int(np.where(allowed, abs(xs - x) + abs(ys - y), np.inf).argmin())

    # What has the least choice goes first: block RAMs, then LUT RAMs, then the tallest chains.
    whole = [n for n, item in enumerate(items) if item.slot == ItemSlot.WHOLE and item.height > 0]
    for index in sorted(whole, key=lambda n: (-items[n].needs, -items[n].height)):
        item = items[index]
        # column[k][site] is the site k rows above that one.
        column = [np.arange(len(sites))]
        while len(column) < item.height:
            column.append(above[column[-1]])
        fits = is_free[column].all(axis=0) & ((abilities & item.needs) != 0)
        if not fits.any():
            raise ToolError(f"the chip has no room for a carry chain of {4 * item.height} bits")
        lowest = nearest(index, fits)
        taken = [int(row[lowest]) for row in column]
        places[index : index + item.height] = taken
        is_free[taken] = False

    is_free_slice = is_free[:-1] & ((abilities & Ability.LOGIC) != 0)
    for slot in ItemSlot.LUT, ItemSlot.FLIP_FLOP:
        free_lanes = np.where(is_free_slice, len(LANES), 0)
        for index, item in enumerate(items):
            if item.slot == slot:
                places[index] = nearest(index, free_lanes > 0)
                free_lanes[places[index]] -= 1
    return places


def _slices_for_lanes(items: Sequence[Placeable]) -> int:
    """Return the fewest slices that hold the LUTs and the lone flip-flops."""
    counts = Counter(item.slot for item in items)
    return math.ceil(max(counts[ItemSlot.LUT], counts[ItemSlot.FLIP_FLOP]) / len(LANES))
