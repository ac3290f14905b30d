"""PYNQ's buffers as the driver's, and the reverse."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from ..backend import Buffer

__all__ = ["PynqPart", "UncachedBuffer", "allocation_of"]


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


class UncachedBuffer(Buffer):
    """Memory that is known only by its address, seen through ``pynq.MMIO``."""

    def __init__(self, pynq: Any, address: int, nbytes: int) -> None:
        skip = address % 4
        words = pynq.MMIO(address - skip, skip + nbytes + -(skip + nbytes) % 4).array
        self.address, self.array = address, words.view(np.uint8)[skip : skip + nbytes]

    def flush(self) -> None:
        """The mapping is uncached."""

    def invalidate(self) -> None:
        """The mapping is uncached."""

    def release(self) -> None:
        """The memory is somebody else's."""
