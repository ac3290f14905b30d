"""A rough placement of the whole design, after SimPL (Kim, Lee and Markov, 2010).

Wires are springs. Their balance is a clump, which is spread evenly over the slices; each item is
then also tied to its spread place, more firmly every time, until the two agree. Annealing alone
would take far longer to find the same overall shape.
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
"""To cost as a wire does, a spring's stiffness is divided by its length, or at least by this."""


def rough_places(
    sites: Sequence[Site],
    items: Sequence[Placeable],
    pins: Sequence[Site],
    wires: Sequence[Wire],
    seed: int,
) -> Floats:
    """Return each item's x and y. The wires' ends count through ``items`` and then ``pins``."""
    slices = np.array([site[:2] for site in sites if Ability.LOGIC in site.abilities], float)
    halving = _Halving(slices)
    areas = np.array([_area(item) for item in items], float)
    # A chain's slices are held together by springs of their own.
    links = [(n - 1, n, 4096) for n, item in enumerate(items) if not item.height]
    sources, sinks, weights = np.array([*(wire[:3] for wire in wires), *links]).T
    fixed = np.array([pin[:2] for pin in pins], float)

    places = spread = halving.spread(np.random.RandomState(seed).rand(len(items), 2), areas)
    for tie in np.geomspace(_FIRST_TIE, _LAST_TIE, _ROUNDS).round(2):
        balanced = []
        for axis in (0, 1):
            now = np.concatenate([places[:, axis], fixed[:, axis]])
            springs = weights / np.maximum(abs(now[sources] - now[sinks]), _SHORTEST)
            ties = tie * areas / np.maximum(abs(places - spread)[:, axis], _SHORTEST)
            balanced.append(_balance(now, sources, sinks, springs, spread[:, axis], ties))
        places = np.stack(balanced, axis=1)
        spread = halving.spread(places, areas)
    return spread


def _area(item: Placeable) -> int:
    return 2 * len(LANES) if item.slot == ItemSlot.WHOLE else len(item.cells)


def _balance(
    now: Floats, sources: Indices, sinks: Indices, springs: Floats, anchors: Floats, ties: Floats
) -> Floats:
    """Approach one axis's balance by conjugate gradients. The pins, last in ``now``, stay."""
    count, size = len(anchors), len(now)

    def pull(places: Floats) -> Floats:
        tension = springs * (places[sources] - places[sinks])
        net = np.bincount(sources, tension, size) - np.bincount(sinks, tension, size)
        return np.asarray(net[:count] + ties * places[:count])

    stiffness = (np.bincount(sources, springs, size) + np.bincount(sinks, springs, size))[
        :count
    ] + ties
    places, residual = now[:count], ties * anchors - pull(now)
    direction, last_error = np.zeros(size), np.inf
    for _ in range(_SOLVER_STEPS):
        if (error := (residual * residual / stiffness).sum()) < 1e-9:
            break
        direction[:count] = residual / stiffness + error / last_error * direction[:count]
        response = pull(direction)
        step = error / (direction[:count] * response).sum()
        places, residual = places + step * direction[:count], residual - step * response
        last_error = error
    return places


class _Halving:
    """Cuts the slices in halves again and again, each time across the longer side."""

    def __init__(self, slices: Floats) -> None:
        groups = [slices]
        self._axes: list[Indices] = []
        while min(map(len, groups)) > 1:
            axes = [int(np.ptp(group, axis=0).argmax()) for group in groups]
            self._axes.append(np.array(axes))
            ordered = (
                group[group[:, axis].argsort(kind="stable")] for group, axis in zip(groups, axes)
            )
            groups = [half for group in ordered for half in np.array_split(group, 2)]
        self._centres = np.array([group.mean(axis=0) for group in groups])

    def spread(self, places: Floats, areas: Floats) -> Floats:
        """Cut the items in the same way, by area, and return the middle of each one's slices."""
        groups = np.zeros(len(places), np.intp)
        for axes in self._axes:
            order = np.lexsort((np.choose(axes[groups], places.T), groups))
            totals = np.bincount(groups, areas, len(axes))
            middles = totals.cumsum() - totals / 2
            is_upper = areas[order].cumsum() - areas[order] / 2 > middles[groups[order]]
            groups[order] = 2 * groups[order] + is_upper
        return np.asarray(self._centres[groups])
