"""Sets of addresses."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

Extent = tuple[int, int]
"""The first address, and the one past the last."""


class Ranges:
    """A set of addresses, as the sorted edges of its separate ranges. Extents are not empty.

    The edges [10, 20, 30, 40] stand for 10..20 and 30..40. An address is in the set if an odd
    number of edges lie at or below it.
    """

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
        start, end = extent
        next_edge = bisect_right(self._edges, start)
        starts_inside = next_edge % 2 == 1
        return starts_inside or next_edge < bisect_left(self._edges, end)

    def covers(self, extent: Extent) -> bool:
        start, end = extent
        next_edge = bisect_right(self._edges, start)
        starts_inside = next_edge % 2 == 1
        return starts_inside and end <= self._edges[next_edge]

    def _set(self, extent: Extent, inside: bool) -> None:
        """Drop the edges within ``extent``, and put one at each end where the two sides differ."""
        start, end = extent
        first, stop = bisect_left(self._edges, start), bisect_right(self._edges, end)
        inside_before, inside_after = first % 2 == 1, stop % 2 == 1
        edges = []
        if inside_before != inside:
            edges.append(start)
        if inside_after != inside:
            edges.append(end)
        self._edges[first:stop] = edges
