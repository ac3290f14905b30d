"""The bytes behind a simulated device's memory port."""

from __future__ import annotations

import mmap

import numpy as np

from ...driver.backend import BUFFER_ALIGNMENT, contiguous
from ...driver.memory.region import Region
from ..options import require_integer


def blank_region(size: int, base: int, address_width: int) -> Region:
    """``size`` zero bytes from bus address ``base``. Only pages that are touched take up room."""
    _require_on_bus("memory_bytes", size, base, address_width)
    try:
        array = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
    except (OSError, OverflowError) as error:
        raise MemoryError(f"this host cannot map memory_bytes={size:,}: {error}") from None
    return Region(int(base), array, "open the device with more memory_bytes")


def supplied_region(memory: object, base: int, address_width: int) -> Region:
    """The caller's own bytes, as they are, from bus address ``base``."""
    try:
        array = contiguous(memory)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"memory must be a contiguous buffer, such as an array or an mmap; "
            f"this {type(memory).__name__} is not"
        ) from None
    if not array.flags.writeable:
        raise ValueError(f"memory must be writable; this {type(memory).__name__} is not")
    _require_on_bus("the size of memory", array.nbytes, base, address_width)
    flat = np.asarray(array).reshape(-1).view(np.uint8)
    return Region(int(base), flat, "open the device with a larger memory")


def _require_on_bus(size_name: str, size: int, base: int, address_width: int) -> None:
    limit = 1 << address_width
    require_integer("memory_base", base, 0, limit - BUFFER_ALIGNMENT)
    require_integer(size_name, size, BUFFER_ALIGNMENT, limit - int(base))
    for name, value in ("memory_base", base), (size_name, size):
        if value % BUFFER_ALIGNMENT:
            raise ValueError(f"{name} must be a multiple of {BUFFER_ALIGNMENT}, not {value:,}")
