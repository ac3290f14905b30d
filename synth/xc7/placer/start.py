"""Choose the part of the chip to use, and a first place in it for every item."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from ...tools import ToolError
from .items import LANES, ItemSlot, Placeable
from .sites import Ability, Site, slice_numbers

_ROOM = {Ability.LOGIC: 1.6, Ability.MEMORY: 2, Ability.BLOCK_RAM: 2}
"""Sites to offer for each that is needed. Given a whole large chip, annealing takes far longer."""

_FEWEST_SITES = 400


def nearest_sites(
    sites: Sequence[Site], items: Sequence[Placeable], pins: Sequence[Site]
) -> list[Site]:
    """Return the sites within some distance of the processor's ``pins``, with room to spare."""
    x, y = sum(pin.x for pin in pins) // len(pins), sum(pin.y for pin in pins) // len(pins)

    def distance(site: Site) -> int:
        return max(abs(site.x - x), abs(site.y - y))

    needed = Counter(item.needs for item in items if item.slot == ItemSlot.WHOLE)
    needed[Ability.LOGIC] += needed[Ability.MEMORY] + _loose_slices(items)
    limit = max(item.height for item in items)
    for ability, room in _ROOM.items():
        distances = sorted(distance(site) for site in sites if ability in site.abilities)
        if needed[ability] > len(distances):
            kind = (
                "block RAMs"
                if ability == Ability.BLOCK_RAM
                else f"slices of {ability.name}".lower()
            )
            raise ToolError(
                f"the design needs {needed[ability]:,} of {len(distances):,} {kind}; "
                "try fewer operators or inputs"
            )
        wanted = math.ceil(room * needed[ability])
        if ability == Ability.LOGIC:
            wanted = max(wanted, _FEWEST_SITES)
        limit = max([limit, *distances[:wanted]])
    return [site for site in sites if distance(site) <= limit]


def first_places(
    sites: Sequence[Site], items: Sequence[Placeable], wanted: npt.NDArray[np.float64]
) -> list[int]:
    """Return the free site nearest to each item's ``wanted`` x and y, whatever its control set."""
    slices, places = slice_numbers(sites), [0] * len(items)
    xs, ys, abilities = np.array([(site.x, site.y, site.abilities) for site in sites]).T
    above = np.array([*(slices.get((x, y + 1, side), -1) for x, y, side, *_ in sites), -1])

    def nearest(index: int, allowed: npt.NDArray[np.bool_]) -> int:
        x, y = wanted[index]
        return int(np.where(allowed, abs(xs - x) + abs(ys - y), np.inf).argmin())

    # What has the least choice goes first. The last entry stands for no site at all.
    is_free = np.append(np.ones(len(sites), bool), False)
    whole = [n for n, item in enumerate(items) if item.slot == ItemSlot.WHOLE and item.height]
    for index in sorted(whole, key=lambda n: (-items[n].needs, -items[n].height)):
        item, column = items[index], [np.arange(len(sites))]
        while len(column) < item.height:
            column.append(above[column[-1]])
        fits = is_free[column].all(axis=0) & (abilities & item.needs > 0)
        if not fits.any():
            raise ToolError(f"the chip has no room for a carry chain of {4 * item.height} bits")
        lowest = nearest(index, fits)
        places[index : index + item.height] = taken = [int(row[lowest]) for row in column]
        is_free[taken] = False

    for slot in ItemSlot.LUT, ItemSlot.FLIP_FLOP:
        room = len(LANES) * (is_free[:-1] & (abilities & Ability.LOGIC > 0))
        for index in (n for n, item in enumerate(items) if item.slot == slot):
            places[index] = nearest(index, room > 0)
            room[places[index]] -= 1
    return places


def _loose_slices(items: Sequence[Placeable]) -> int:
    counts = Counter(item.slot for item in items)
    return math.ceil(max(counts[ItemSlot.LUT], counts[ItemSlot.FLIP_FLOP]) / len(LANES))
