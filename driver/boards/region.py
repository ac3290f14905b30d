"""One contiguous range of device memory that the host sees as an array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import numpy.typing as npt

from ..arena import Arena
from ..backend import BUFFER_ALIGNMENT, Buffer
from ..errors import OutOfDeviceMemory

__all__ = ["Region", "host_span"]


def host_span(buffer: Any) -> tuple[int, int]:
    """Return the host's address of a contiguous buffer, and its size."""
    array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    if not array.flags.c_contiguous:
        raise ValueError("buffer must be contiguous, in C order")
    return array.__array_interface__["data"][0], array.nbytes


class Region(ABC):
    """``array`` shows the memory at bus address ``address``. ``remedy`` says how to get more."""

    copied = False
    """Whether ``array`` is a copy of the memory, as opposed to a cached mapping."""

    def __init__(self, address: int, array: npt.NDArray[np.uint8], remedy: str) -> None:
        self.address, self.array, self._remedy = address, array, remedy
        self.arena = Arena(len(array))

    def __str__(self) -> str:
        return f"{self.address:#x}..{self.address + len(self.array):#x}"

    @abstractmethod
    def flush(self, offset: int, nbytes: int) -> None:
        """Make a part of ``array`` visible to the engine."""

    @abstractmethod
    def invalidate(self, offset: int, nbytes: int) -> None:
        """Make a part of the memory visible in ``array``."""

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return _Part(self, self.arena.allocate(nbytes), nbytes, owned=True)
        except OutOfDeviceMemory as error:
            raise OutOfDeviceMemory(f"{error}; drop some tensors, or {self._remedy}") from None

    def at_bus_address(self, address: int, nbytes: int) -> Buffer | None:
        """Borrow a part of the region; return None unless all of it lies inside."""
        offset = address - self.address
        inside = 0 <= offset <= len(self.array) - nbytes
        return _Part(self, offset, nbytes, owned=False) if inside else None

    def at_host_address(self, pointer: int, nbytes: int) -> Buffer | None:
        """Like :meth:`at_bus_address`, for an address in ``array``."""
        return self.at_bus_address(pointer - host_span(self.array)[0] + self.address, nbytes)


class _Part(Buffer):
    def __init__(self, region: Region, offset: int, nbytes: int, *, owned: bool) -> None:
        self.address, self.array = region.address + offset, region.array[offset : offset + nbytes]
        self.copied = region.copied
        self._region, self._offset, self._owned = region, offset, owned
        # The kernel writes back a partly covered line instead of dropping it.
        whole_lines = owned and not region.copied
        self._nbytes = nbytes + -nbytes % BUFFER_ALIGNMENT if whole_lines else nbytes

    def flush(self) -> None:
        self._region.flush(self._offset, self._nbytes)

    def invalidate(self) -> None:
        self._region.invalidate(self._offset, self._nbytes)

    def prepare(self) -> None:
        if not self.copied:
            super().prepare()

    def release(self) -> None:
        if self._owned:
            self._owned = False
            self._region.arena.free(self._offset)
