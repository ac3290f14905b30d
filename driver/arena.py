"""A first-fit allocator over one contiguous range of device memory."""

from __future__ import annotations

import threading
from bisect import bisect
from collections import deque
from operator import index

from .backend import BUFFER_ALIGNMENT
from .errors import OutOfDeviceMemory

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
        self._holes = [(0, self.size)] if self.size else []
        """Sorted (start, end) pairs, no two of which touch."""
        self._ends: dict[int, int] = {}
        self._returned: deque[tuple[int, int]] = deque()

    @property
    def free_bytes(self) -> int:
        with self._lock:
            self._merge_returned()
            return sum(end - start for start, end in self._holes)

    def allocate(self, nbytes: int) -> int:
        """Return the lowest offset at which ``nbytes`` fit, or raise ``OutOfDeviceMemory``."""
        nbytes = index(nbytes)
        if nbytes < 1:
            raise ValueError(f"nbytes must be at least 1, not {nbytes}")
        length = nbytes + -nbytes % BUFFER_ALIGNMENT
        with self._lock:
            self._merge_returned()
            for position, (start, end) in enumerate(self._holes):
                if length <= end - start:
                    rest = [(start + length, end)] if start + length < end else []
                    self._holes[position : position + 1] = rest
                    self._ends[start] = start + length
                    return start
            sizes = [end - start for start, end in self._holes]
        raise OutOfDeviceMemory(
            f"out of device memory: {nbytes:,} bytes are needed, but {sum(sizes):,} of "
            f"{self.size:,} are free and the largest free block has {max(sizes, default=0):,}"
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
            first = last = bisect(self._holes, (start, end))
            if first and self._holes[first - 1][1] == start:
                first -= 1
                start = self._holes[first][0]
            if last < len(self._holes) and self._holes[last][0] == end:
                end = self._holes[last][1]
                last += 1
            self._holes[first:last] = [(start, end)]
