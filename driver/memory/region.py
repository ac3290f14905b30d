"""One contiguous range of device memory that the host sees as an array."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from operator import index

import numpy as np
import numpy.typing as npt

from ...abi.parameters import REGION_BYTES
from ..backend import BUFFER_ALIGNMENT, Buffer, host_span
from ..errors import OutOfDeviceMemory
from .arena import Arena

__all__ = ["Region"]


class Region:
    """``array`` shows the memory at bus address ``address``. ``remedy`` says how to get more.

    In this class host and engine share the bytes, so the syncs do nothing. A subclass overrides
    them to sync a cache or a copy.
    """

    copied = False
    """Whether ``array`` is a copy of the memory, as opposed to a mapping."""

    def __init__(self, address: int, array: npt.NDArray[np.uint8], remedy: str) -> None:
        self.address, self.array, self._remedy = address, array, remedy
        # The engine counts in 32 bits, so no buffer may cross a multiple of 4 GiB.
        borders = range(REGION_BYTES - address % REGION_BYTES, len(array), REGION_BYTES)
        spans = pairwise([0, *borders, len(array)])
        self._arenas = {start: Arena(stop - start) for start, stop in spans}

    def __str__(self) -> str:
        return f"{self.address:#x}..{self.address + len(self.array):#x}"

    def flush(self, offset: int, nbytes: int) -> None:
        """Make a part of ``array`` visible to the engine."""

    def invalidate(self, offset: int, nbytes: int) -> None:
        """Make a part of the memory visible in ``array``."""

    def allocate(self, nbytes: int) -> Buffer:
        refusals = []
        for start, arena in self._arenas.items():
            try:
                offset = arena.allocate(nbytes)
            except OutOfDeviceMemory as error:
                refusals.append((arena.free_bytes, str(error)))
            else:
                return _Part(self, start + offset, nbytes, partial(arena.free, offset))
        _, refusal = max(refusals)  # That of the arena with the most free bytes.
        raise OutOfDeviceMemory(f"{refusal}; drop some tensors, or {self._remedy}")

    def at_bus_address(self, address: int, nbytes: int) -> Buffer | None:
        """Borrow a part of the region; return None unless all of it lies inside."""
        offset, nbytes = index(address) - self.address, index(nbytes)
        inside = 0 <= offset <= offset + nbytes <= len(self.array)
        return _Part(self, offset, nbytes) if inside else None

    def at_host_address(self, pointer: int, nbytes: int) -> Buffer | None:
        """Like :meth:`at_bus_address`, for an address in ``array``."""
        return self.at_bus_address(pointer - host_span(self.array)[0] + self.address, nbytes)

    def map(self, address: int, nbytes: int) -> Buffer:
        """``Backend.map`` for a device that has no other memory."""
        if part := self.at_bus_address(address, nbytes):
            return part
        raise ValueError(
            f"the engine cannot reach {nbytes:,} bytes at {address:#x}: its memory lies at {self}"
        )

    def wrap(self, buffer: object) -> Buffer:
        """``Backend.wrap`` for a device that has no other memory."""
        if part := self.at_host_address(*host_span(buffer)):
            return part
        raise ValueError(
            "the engine cannot reach this buffer, which lies outside the device's memory; "
            "copy it in with device.tensor()"
        )


class _Part(Buffer):
    """``nbytes`` from ``offset`` in a region: allocated if there is a ``free``, else borrowed."""

    def __init__(
        self, region: Region, offset: int, nbytes: int, free: Callable[[], None] | None = None
    ) -> None:
        self.address, self.array = region.address + offset, region.array[offset : offset + nbytes]
        self.copied = region.copied
        self._region, self._offset, self._free = region, offset, free
        # An invalidation writes back a partly covered cache line instead of dropping it. An
        # allocation owns the rest of its last line, so it syncs that too.
        whole_lines = free is not None and not region.copied
        self._sync_bytes = nbytes + -nbytes % BUFFER_ALIGNMENT if whole_lines else nbytes

    def flush(self) -> None:
        self._region.flush(self._offset, self._sync_bytes)

    def invalidate(self) -> None:
        self._region.invalidate(self._offset, self._sync_bytes)

    def prepare(self) -> None:
        if not self.copied:
            super().prepare()

    def release(self) -> None:
        free, self._free = self._free, None
        if free is not None:
            free()
