"""Choose the part of the chip to use, and a first place in it for every item."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from ...tools import ToolError
from .items import LANES, Item, Slot
from .sites import Ability, Site, slice_numbers

_ROOM = {Ability.LOGIC: 1.6, Ability.MEMORY: 2, Ability.BLOCK_RAM: 2}
"""Sites to offer for each that is needed. Given a whole large chip, annealing takes far longer."""

_FEWEST_SITES = 400


def nearest_sites(sites: Sequence[Site], items: Sequence[Item], pins: Sequence[Site]) -> list[Site]:
    """Return the sites within some distance of the processor's ``pins``, with room to spare."""
    x, y = (sum(pin[axis] for pin in pins) // len(pins) for axis in (0, 1))

    def distance(site: Site) -> int:
        return max(abs(site.x - x), abs(site.y - y))

    needed = Counter(item.needs for item in items if item.slot == Slot.WHOLE)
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


def first_places(sites: Sequence[Site], items: Sequence[Item]) -> list[int]:
    """Return a site for each item, with no thought for wires or control sets."""
    slices, places = slice_numbers(sites), [0] * len(items)
    free = dict(enumerate(sites))

    def column(site: Site, height: int) -> list[int]:
        return [slices.get((site.x, site.y + up, site.side), -1) for up in range(1, height)]

    # What has the least choice goes first.
    whole = [n for n, item in enumerate(items) if item.slot == Slot.WHOLE and item.height]
    for index in sorted(whole, key=lambda n: (-items[n].needs, -items[n].height)):
        item = items[index]
        fitting = (
            [n, *column(free[n], item.height)] for n in free if item.needs in free[n].abilities
        )
        taken = next((each for each in fitting if all(n in free for n in each)), None)
        if taken is None:
            raise ToolError(f"the chip has no room for a carry chain of {4 * item.height} bits")
        places[index : index + item.height] = taken
        for number in taken:
            del free[number]

    left = [number for number, site in free.items() if Ability.LOGIC in site.abilities]
    for slot in Slot.LUT, Slot.FLIP_FLOP:
        for turn, index in enumerate(n for n, item in enumerate(items) if item.slot == slot):
            places[index] = left[turn % len(left)]
    return places


def _loose_slices(items: Sequence[Item]) -> int:
    counts = Counter(item.slot for item in items)
    return math.ceil(max(counts[Slot.LUT], counts[Slot.FLIP_FLOP]) / len(LANES))
