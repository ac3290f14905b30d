"""PYNQ's buffers as the driver's, and the reverse."""

from __future__ import annotations

import weakref
from bisect import bisect_right, insort
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from ..backend import Buffer

__all__ = ["Allocations", "PynqPart", "allocation_of"]


def allocation_of(buffer: object) -> Any:
    """Return the array from ``pynq.allocate`` that ``buffer`` is a view of, or None."""
    found, holder = None, buffer
    while isinstance(holder, np.ndarray | memoryview):
        if isinstance(holder, memoryview):
            holder = holder.obj
        elif holder.flags.owndata:
            # A copy of a PYNQ buffer has a device_address too, but a meaningless one.
            return None
        else:
            if hasattr(holder, "freed"):  # Slices have an address too, but only the whole has this.
                found = holder
            holder = holder.base
    return found


class PynqPart(Buffer):
    """``nbytes`` from ``offset`` in a PYNQ buffer, which is freed when nothing refers to it."""

    def __init__(self, allocation: Any, offset: int, nbytes: int) -> None:
        self._allocation = allocation
        self._part = allocation.reshape(-1).view(np.uint8)[offset : offset + nbytes]
        self.address, self.array = int(self._part.device_address), np.asarray(self._part)

    def flush(self) -> None:
        self._require_allocated()
        self._part.flush()

    def invalidate(self) -> None:
        self._require_allocated()
        if self._part.nbytes < self._allocation.nbytes:
            # From 3.1 on, PYNQ syncs the whole allocation: save what was written to the rest.
            self._part.flush()
        self._part.invalidate()

    def share(self, view: npt.NDArray[Any]) -> npt.NDArray[Any]:
        shared: npt.NDArray[Any] = view.view(type(self._part))
        # As for any slice, PYNQ works out the address from the distance to the parent.
        shared.__array_finalize__(self._part)
        return shared

    def release(self) -> None:
        """Dropping this object is enough. ``freebuffer`` would unmap what a view may still use."""

    def _require_allocated(self) -> None:
        if self._allocation.freed:
            raise ValueError("the PYNQ buffer has been freed, by freebuffer() or a with block")


class Allocations:
    """Finds the live PYNQ buffer that holds an address, in logarithmic time."""

    def __init__(self, start_of: Callable[[Any], int]) -> None:
        """``start_of`` gives a buffer's address: the host's, or that on the bus."""
        self._start_of = start_of
        self._starts: list[int] = []
        self._by_start: dict[int, weakref.ref[Any]] = {}

    def add(self, allocation: Any) -> None:
        start = self._start_of(allocation)
        if start not in self._by_start:
            insort(self._starts, start)
        self._by_start[start] = weakref.ref(allocation)

    def part(self, address: int, nbytes: int) -> Buffer | None:
        """Return the bytes at ``address``, if the nearest live buffer below holds them all.

        Freed buffers are forgotten as the search passes them.
        """
        for at in reversed(range(bisect_right(self._starts, address))):
            start = self._starts[at]
            allocation = self._by_start[start]()
            if allocation is not None and not allocation.freed:
                inside = address + nbytes <= start + allocation.nbytes
                return PynqPart(allocation, address - start, nbytes) if inside else None
            del self._starts[at], self._by_start[start]
        return None
