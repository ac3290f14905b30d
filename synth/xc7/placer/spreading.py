"""A rough placement of the whole design, after SimPL (Kim, Lee and Markov, 2010).

Treat wires as springs, and solve for the places at which they balance. That clumps the items, so
spread them evenly over the slices, and tie each to its spread place with another spring. Repeat
with ever stiffer ties until the two placements agree. Annealing alone would take far longer to find
the same overall shape.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from .graph import Wire
from .items import LANES, ItemSlot, Placeable
from .sites import Ability, Site

Floats = npt.NDArray[np.float64]
Indices = npt.NDArray[np.intp]

_ROUNDS, _SOLVER_STEPS = 80, 25
_FIRST_TIE, _LAST_TIE = 0.5, 150.0
"""The pull on a LUT towards its spread place, where that of a net with one sink is 256."""

_SHORTEST = 2.0
"""A spring's energy grows with the square of its length, but a wire's delay only in proportion. So
each stiffness is divided by the spring's length, or by this if the length is less."""

_CHAIN_WEIGHT = 4096
"""Of the springs that hold the slices of a carry chain together."""

_SOLVED_ERROR = 1e-9


def rough_places(
    sites: Sequence[Site],
    items: Sequence[Placeable],
    pins: Sequence[Site],
    wires: Sequence[Wire],
    seed: int,
) -> Floats:
    """Return each item's x and y. The wires' ends count through ``items`` and then ``pins``."""
    slices = np.array(
        [(site.x, site.y) for site in sites if Ability.LOGIC in site.abilities], float
    )
    bisection = _Bisection(slices)
    areas = np.array([_area(item) for item in items], float)
    links = [(wire.source, wire.sink, wire.weight) for wire in wires]
    links += [(n - 1, n, _CHAIN_WEIGHT) for n, item in enumerate(items) if item.height == 0]
    sources, sinks, weights = np.array(links).T
    fixed = np.array([(pin.x, pin.y) for pin in pins], float)

    random_places = np.random.RandomState(seed).rand(len(items), 2)
    places = spread = bisection.spread(random_places, areas)
    for tie in np.geomspace(_FIRST_TIE, _LAST_TIE, _ROUNDS).round(2):
        balanced = []
        for axis in (0, 1):
            now = np.concatenate([places[:, axis], fixed[:, axis]])
            springs = weights / np.maximum(abs(now[sources] - now[sinks]), _SHORTEST)
            ties = tie * areas / np.maximum(abs(places - spread)[:, axis], _SHORTEST)
            balanced.append(_balance(now, sources, sinks, springs, spread[:, axis], ties))
        places = np.stack(balanced, axis=1)
        spread = bisection.spread(places, areas)
    return spread


def _area(item: Placeable) -> int:
    """Count in cells, of which a slice holds two to a lane."""
    return 2 * len(LANES) if item.slot == ItemSlot.WHOLE else len(item.cells)


def _balance(
    now: Floats, sources: Indices, sinks: Indices, springs: Floats, anchors: Floats, ties: Floats
) -> Floats:
    """Return the items' places on one axis, nearer to where the springs balance.

    ``now`` has the items' places and then the pins', which stay. ``springs`` are the stiffnesses
    from ``sources`` to ``sinks``, and ``ties`` those from each item to its place in ``anchors``.
    The method is conjugate gradients, with the diagonal as the preconditioner.
    """
    movable, size = len(anchors), len(now)

    def pull(places: Floats) -> Floats:
        tension = springs * (places[sources] - places[sinks])
        net = np.bincount(sources, tension, size) - np.bincount(sinks, tension, size)
        return np.asarray(net[:movable] + ties * places[:movable])

    attached = np.bincount(sources, springs, size) + np.bincount(sinks, springs, size)
    stiffness = attached[:movable] + ties
    places = now[:movable]
    residual = ties * anchors - pull(now)
    direction, last_error = np.zeros(size), np.inf
    for _ in range(_SOLVER_STEPS):
        error = (residual * residual / stiffness).sum()
        if error < _SOLVED_ERROR:
            break
        direction[:movable] = residual / stiffness + error / last_error * direction[:movable]
        response = pull(direction)
        step = error / (direction[:movable] * response).sum()
        places = places + step * direction[:movable]
        residual = residual - step * response
        last_error = error
    return places


class _Bisection:
    """Cuts the slices in halves again and again, each time across the longer side."""

    def __init__(self, slices: Floats) -> None:
        groups = [slices]
        self._axes: list[Indices] = []
        """For each level of cuts, the axis along which each group is cut."""
        while min(map(len, groups)) > 1:
            axes = [int(np.ptp(group, axis=0).argmax()) for group in groups]
            self._axes.append(np.array(axes))
            halves = []
            for group, axis in zip(groups, axes):
                order = group[:, axis].argsort(kind="stable")
                halves += np.array_split(group[order], 2)
            groups = halves
        self._centres = np.array([group.mean(axis=0) for group in groups])

    def spread(self, places: Floats, areas: Floats) -> Floats:
        """Cut the items in the same way, by area, and return the middle of each one's slices."""
        groups = np.zeros(len(places), np.intp)
        for axes in self._axes:
            # Line the items up by group, and within a group along the axis of its cut.
            coordinates = np.choose(axes[groups], places.T)
            order = np.lexsort((coordinates, groups))
            # Measure in area along that line. Group g's halves become groups 2g and 2g + 1.
            group_areas = np.bincount(groups, areas, len(axes))
            group_middles = group_areas.cumsum() - group_areas / 2
            item_middles = areas[order].cumsum() - areas[order] / 2
            is_upper = item_middles > group_middles[groups[order]]
            groups[order] = 2 * groups[order] + np.where(is_upper, 1, 0)
        return np.asarray(self._centres[groups])
