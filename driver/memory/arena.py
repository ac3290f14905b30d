"""A best-fit allocator over one contiguous range of device memory."""

from __future__ import annotations

import threading
from bisect import bisect_left, insort
from collections import deque
from operator import index

from ..backend import BUFFER_ALIGNMENT
from ..errors import OutOfDeviceMemory

__all__ = ["Arena"]


class Arena:
    """Hands out offsets into ``size`` bytes, in multiples of ``BUFFER_ALIGNMENT``.

    Threads may share an arena. :meth:`free` takes no lock, so a finalizer may call it at any
    time, even in the middle of :meth:`allocate` on the same thread.
    """

    def __init__(self, size: int) -> None:
        if index(size) < 0:
            raise ValueError(f"size must not be negative, not {size}")
        self.size = index(size) // BUFFER_ALIGNMENT * BUFFER_ALIGNMENT
        self._lock = threading.Lock()
        self._holes = _Holes()
        if self.size:
            self._holes.add(0, self.size)
        self._ends: dict[int, int] = {}
        """The end of each allocated block, by its start."""
        self._returned: deque[tuple[int, int]] = deque()
        """Freed blocks, which become holes the next time that the lock is taken."""

    @property
    def free_bytes(self) -> int:
        with self._lock:
            self._merge_returned()
            return self._holes.total

    def allocate(self, nbytes: int) -> int:
        """Return the start of the smallest hole that fits, or raise ``OutOfDeviceMemory``."""
        nbytes = index(nbytes)
        if nbytes < 1:
            raise ValueError(f"nbytes must be at least 1, not {nbytes}")
        length = nbytes + -nbytes % BUFFER_ALIGNMENT
        with self._lock:
            self._merge_returned()
            if length <= self._holes.largest:
                start = self._holes.take(length)
                self._ends[start] = start + length
                return start
            raise OutOfDeviceMemory(
                f"out of device memory: {nbytes:,} bytes are needed, but {self._holes.total:,} of "
                f"{self.size:,} are free and the largest free block has {self._holes.largest:,}"
            )

    def free(self, offset: int) -> None:
        """Give back the block that :meth:`allocate` returned as ``offset``."""
        end = self._ends.pop(offset, None)
        if end is None:
            raise ValueError(f"no block is allocated at offset {offset:#x}")
        self._returned.append((offset, end))

    def _merge_returned(self) -> None:
        while self._returned:
            start, end = self._returned.popleft()
            self._holes.add(start, end)


class _Holes:
    """Free ranges, no two of which touch, found by their size or by either end.

    Only the distinct sizes are kept in a sorted list. That stays short, because holes of n
    different sizes take up at least n * n / 2 times ``BUFFER_ALIGNMENT``. So the time of each
    method hardly depends on how many holes there are.
    """

    def __init__(self) -> None:
        self.total = 0
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}
        self._sizes: list[int] = []
        self._of_size: dict[int, dict[int, None]] = {}
        """The starts of the holes of each size, as an ordered set."""

    @property
    def largest(self) -> int:
        return self._sizes[-1] if self._sizes else 0

    def add(self, start: int, end: int) -> None:
        """Add a hole, merged with any that ends at ``start`` or starts at ``end``."""
        if start in self._start_of:
            start = self._start_of[start]
            self._remove(start)
        if end in self._end_of:
            end = self._remove(end)
        size = end - start
        if size not in self._of_size:
            insort(self._sizes, size)
        self._of_size.setdefault(size, {})[start] = None
        self._end_of[start], self._start_of[end] = end, start
        self.total += size

    def take(self, size: int) -> int:
        """Cut ``size`` bytes, at most ``largest``, from the smallest hole that has them."""
        best_size = self._sizes[bisect_left(self._sizes, size)]
        start, _ = self._of_size[best_size].popitem()
        end = self._remove(start)
        if start + size < end:
            self.add(start + size, end)
        return start

    def _remove(self, start: int) -> int:
        """Remove the hole at ``start``, and return its end."""
        end = self._end_of.pop(start)
        del self._start_of[end]
        size = end - start
        self._of_size[size].pop(start, None)
        if not self._of_size[size]:
            del self._of_size[size], self._sizes[bisect_left(self._sizes, size)]
        self.total -= size
        return end
