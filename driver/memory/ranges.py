"""Sets of addresses."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

Extent = tuple[int, int]
"""The first address, and the one past the last."""


class Ranges:
    """A set of addresses, as the sorted edges of its separate ranges. Extents are not empty."""

    def __init__(self, extents: Iterable[Extent] = ()) -> None:
        self._edges: list[int] = []
        for extent in sorted(extents):
            self.add(extent)

    def __bool__(self) -> bool:
        return bool(self._edges)

    def add(self, extent: Extent) -> None:
        self._set(extent, inside=True)

    def remove(self, extent: Extent) -> None:
        self._set(extent, inside=False)

    def overlaps(self, extent: Extent) -> bool:
        first = bisect_right(self._edges, extent[0])
        return first % 2 == 1 or first < bisect_left(self._edges, extent[1])

    def covers(self, extent: Extent) -> bool:
        first = bisect_right(self._edges, extent[0])
        return first % 2 == 1 and extent[1] <= self._edges[first]

    def _set(self, extent: Extent, inside: bool) -> None:
        positions = bisect_left(self._edges, extent[0]), bisect_right(self._edges, extent[1])
        # An odd position lies inside a range. An edge is needed where the two sides differ.
        edges = [edge for edge, at in zip(extent, positions) if at % 2 != inside]
        self._edges[slice(*positions)] = edges
