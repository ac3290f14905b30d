"""A simulated device's memory, and the buffers cut from it."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from operator import index

import numpy as np
import numpy.typing as npt

from ...abi.parameters import REGION_BYTES
from ...driver.arena import Arena
from ...driver.backend import BUFFER_ALIGNMENT, Buffer
from ...driver.errors import OutOfDeviceMemory
from ..options import require_integer


class _Buffer(Buffer):
    """Host and engine share these bytes, so there is no cache to maintain."""

    def __init__(
        self, address: int, array: npt.NDArray[np.uint8], free: Callable[[], None] | None = None
    ) -> None:
        self.address, self.array, self._free = address, array, free

    def flush(self) -> None:
        pass

    def invalidate(self) -> None:
        pass

    def release(self) -> None:
        free, self._free = self._free, None
        if free is not None:
            free()


class Storage:
    """``size`` zero bytes from bus address ``base``. Only pages that are touched take up room."""

    def __init__(self, size: int, base: int, address_width: int) -> None:
        limit = 1 << address_width
        require_integer("memory_base", base, 0, limit - BUFFER_ALIGNMENT)
        require_integer("memory_bytes", size, BUFFER_ALIGNMENT, limit - int(base))
        for name, value in ("memory_base", base), ("memory_bytes", size):
            if value % BUFFER_ALIGNMENT:
                raise ValueError(f"{name} must be a multiple of {BUFFER_ALIGNMENT}, not {value:,}")
        self.base, self._end = int(base), int(base) + int(size)
        try:
            self.array = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
        except (OSError, OverflowError) as error:
            raise MemoryError(f"this host cannot map memory_bytes={size:,}: {error}") from None
        # No buffer may cross from one of the engine's regions into the next.
        borders = range((self.base // REGION_BYTES + 1) * REGION_BYTES, self._end, REGION_BYTES)
        regions = pairwise([self.base, *borders, self._end])
        self._arenas = [(start, Arena(stop - start)) for start, stop in regions]

    def allocate(self, nbytes: int) -> Buffer:
        refusals = []
        for start, arena in self._arenas:
            try:
                offset = arena.allocate(nbytes)
            except OutOfDeviceMemory as error:
                refusals.append((arena.free_bytes, str(error)))
                continue
            array = self.map(start + offset, nbytes).array
            return _Buffer(start + offset, array, partial(arena.free, offset))
        raise OutOfDeviceMemory(f"{max(refusals)[1]}; open the device with more memory_bytes")

    def map(self, address: int, nbytes: int) -> Buffer:
        address, nbytes = index(address), index(nbytes)
        if not self.base <= address <= address + nbytes <= self._end:
            raise ValueError(
                f"the engine cannot reach {nbytes:,} bytes at address {address:#x}: "
                f"the simulated memory spans {self.base:#x}..{self._end:#x}"
            )
        return _Buffer(address, self.array[address - self.base :][:nbytes])

    def wrap(self, buffer: object) -> Buffer:
        try:
            array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))  # type: ignore[arg-type]
        except TypeError:
            raise TypeError(f"buffer must be an array, not {type(buffer).__name__}") from None
        offset = array.ctypes.data - self.array.ctypes.data
        if not 0 <= offset <= self.array.size:
            raise ValueError(
                "the engine cannot reach this buffer, which lies outside the simulated memory: "
                "wrap part of device.backend.memory, or copy it in with device.tensor()"
            )
        if not array.flags.c_contiguous:
            raise ValueError(f"buffer must be contiguous, but its strides are {array.strides}")
        return self.map(self.base + offset, array.nbytes)
