"""Contiguous, cached memory from the u-dma-buf kernel module."""

from __future__ import annotations

import os
from contextlib import ExitStack

from ..errors import DeviceError
from ..region import Region
from . import kernel

__all__ = ["DmaBuffer", "dma_buffer_at", "mapped_bus_address"]

CLASS = "/sys/class/u-dma-buf"
MODULE = "/sys/module/u_dma_buf"

SYNC_GRANULE = 16
"""A sync command has no room for the size's low bits."""

TO_DEVICE, FROM_DEVICE = 1, 2


def _extent(name: str) -> tuple[int, int]:
    address, size = (kernel.read_text(f"{CLASS}/{name}/{key}") for key in ("phys_addr", "size"))
    return int(address or "0", 16), int(size or "0")


def dma_buffer_at(address: int, nbytes: int) -> str | None:
    """Return the name of the u-dma-buf device that holds a range of bus addresses."""
    for name in kernel.names(CLASS):
        start, size = _extent(name)
        if start <= address <= start + size - nbytes:
            return name
    return None


def mapped_bus_address(pointer: int, nbytes: int) -> int | None:
    """Return the bus address of host memory that somebody mapped from a u-dma-buf device."""
    devices = {str(kernel.path(f"/dev/{name}")): name for name in kernel.names(CLASS)}
    for line in (kernel.read_text("/proc/self/maps") or "").splitlines():
        span, access, offset, *_, file = line.split(maxsplit=5)
        start, end = (int(bound, 16) for bound in span.split("-"))
        if start <= pointer <= end - nbytes and file in devices and access.endswith("s"):
            return _extent(devices[file])[0] + int(offset, 16) + pointer - start
    return None


class DmaBuffer(Region):
    """The u-dma-buf device ``name``, whose files stay open until ``resources`` is closed."""

    def __init__(self, name: str, resources: ExitStack) -> None:
        if name not in kernel.names(CLASS):
            raise _missing(name)
        address, size = _extent(name)
        with kernel.explained(f"open the u-dma-buf device {name!r}"):
            self._for_device, self._for_cpu = (
                resources.enter_context(kernel.File(f"{CLASS}/{name}/{key}", os.O_WRONLY))
                for key in ("sync_for_device", "sync_for_cpu")
            )
            # Without O_SYNC the mapping is cached.
            with kernel.File(f"/dev/{name}") as device:
                array = device.map_bytes(size)
        super().__init__(address, array, f"raise the `size` of {name} in the device tree")

    def flush(self, offset: int, nbytes: int) -> None:
        self._for_device.write(_sync_command(offset, nbytes, TO_DEVICE))

    def invalidate(self, offset: int, nbytes: int) -> None:
        self._for_cpu.write(_sync_command(offset, nbytes, FROM_DEVICE))


def _sync_command(offset: int, nbytes: int, direction: int) -> bytes:
    """Name range and direction in one write, so that no other user's settings get in between."""
    start = offset - offset % SYNC_GRANULE
    size = offset + nbytes - start
    return b"%#x" % (start << 32 | size + -size % SYNC_GRANULE | direction << 2 | 1)


def _missing(name: str) -> DeviceError:
    if not kernel.path(MODULE).exists() and not kernel.path(CLASS).exists():
        return DeviceError(
            "the u-dma-buf kernel module is not loaded; build it from "
            "https://github.com/ikwzm/udmabuf and run `insmod u-dma-buf.ko`"
        )
    return DeviceError(
        f"there is no u-dma-buf device named {name!r} "
        f"(found: {', '.join(kernel.names(CLASS)) or 'none'}); if the device tree has it, there "
        f"was too little contiguous memory ({kernel.contiguous_memory()}): lower its `size`, or "
        "raise cma= on the kernel's command line"
    )
