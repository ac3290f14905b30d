"""Decide from address ranges where a list of steps needs a fence."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from .memory import Memory


class Ranges:
    """A set of addresses, as the sorted edges of its separate ranges."""

    def __init__(self) -> None:
        self._edges: list[int] = []

    def add(self, memory: Memory) -> None:
        first, last = bisect_left(self._edges, memory.start), bisect_right(self._edges, memory.end)
        # An odd position lies inside a range, whose own edge then serves.
        self._edges[first:last] = [memory.start][first % 2 :] + [memory.end][last % 2 :]

    def overlaps(self, memory: Memory) -> bool:
        first = bisect_right(self._edges, memory.start)
        return first % 2 == 1 or first < bisect_left(self._edges, memory.end)


class Hazards:
    """What the operators since the last fence read and write."""

    def __init__(self) -> None:
        self._read, self._written = Ranges(), Ranges()

    def needs_fence(self, reads: Sequence[Memory], writes: Sequence[Memory]) -> bool:
        """Add the next operator, and return whether it must wait for those before it."""
        fence = any(map(self._written.overlaps, (*reads, *writes))) or any(
            map(self._read.overlaps, writes)
        )
        if fence:
            self._read, self._written = Ranges(), Ranges()
        for memory in reads:
            self._read.add(memory)
        for memory in writes:
            self._written.add(memory)
        return fence
