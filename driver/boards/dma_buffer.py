"""Contiguous, cached memory from the u-dma-buf kernel module."""

from __future__ import annotations

import math
import os
from contextlib import ExitStack

from ..memory.region import Region
from . import kernel, platform_bus
from .remedy import SetupError

__all__ = ["DmaBuffer", "dma_buffer_at", "mapped_bus_address", "require_buffer_driver"]

CLASS = "/sys/class/u-dma-buf"

SYNC_GRANULE = 16
"""A sync command has no room for the size's low bits."""

TO_DEVICE, FROM_DEVICE = 1, 2


def _address_and_size(name: str) -> tuple[int, int]:
    address, size = (kernel.read_text(f"{CLASS}/{name}/{key}") for key in ("phys_addr", "size"))
    return int(address or "0", 16), int(size or "0")


def dma_buffer_at(address: int, nbytes: int) -> str | None:
    """Return the name of the u-dma-buf device that holds a range of bus addresses."""
    for name in kernel.names(CLASS):
        start, size = _address_and_size(name)
        if start <= address <= start + size - nbytes:
            return name
    return None


def mapped_bus_address(pointer: int, nbytes: int) -> int | None:
    """Return the bus address of host memory that somebody mapped from a u-dma-buf device."""
    devices = {str(kernel.path(f"/dev/{name}")): name for name in kernel.names(CLASS)}
    for line in (kernel.read_text("/proc/self/maps") or "").splitlines():
        # As in "b6f00000-b7000000 rw-s 00000000 00:06 9  /dev/udmabuf0".
        span, access, offset, *_, file = line.split(maxsplit=5)
        start, end = (int(bound, 16) for bound in span.split("-"))
        is_shared = access.endswith("s")
        if start <= pointer <= end - nbytes and file in devices and is_shared:
            device_address, _ = _address_and_size(devices[file])
            return device_address + int(offset, 16) + (pointer - start)
    return None


class DmaBuffer(Region):
    """The u-dma-buf device ``name``, whose files stay open until ``resources`` is closed."""

    def __init__(self, name: str, resources: ExitStack) -> None:
        if name not in kernel.names(CLASS):
            raise _missing(name)
        address, size = _address_and_size(name)
        with kernel.explained(f"open the u-dma-buf device {name!r}"):
            self._for_device, self._for_cpu = (
                resources.enter_context(kernel.File(f"{CLASS}/{name}/{key}", os.O_WRONLY))
                for key in ("sync_for_device", "sync_for_cpu")
            )
            # Without O_SYNC the mapping is cached.
            with kernel.File(f"/dev/{name}") as device:
                array = device.map_bytes(size)
        super().__init__(address, array, f"raise the `size` of {name} in the device tree, and cma=")

    def flush(self, offset: int, nbytes: int) -> None:
        _sync(self._for_device, offset, nbytes, TO_DEVICE)

    def invalidate(self, offset: int, nbytes: int) -> None:
        _sync(self._for_cpu, offset, nbytes, FROM_DEVICE)


def _sync(file: kernel.File, offset: int, nbytes: int, direction: int) -> None:
    """Name range and direction in one write, so that no other user's settings get in between.

    u-dma-buf takes the offset in bits 63:32, the size in 31:4, the direction in 3:2, and 1 in
    bit 0.
    """
    start = offset - offset % SYNC_GRANULE
    size = offset + nbytes - start
    size += -size % SYNC_GRANULE
    command = (start << 32) | size | (direction << 2) | 1
    try:
        file.write(b"%#x" % command)
    except OSError as error:
        raise kernel.gone(file.name, error) from error


def require_buffer_driver() -> None:
    if not (kernel.path(CLASS).exists() or platform_bus.has_driver("u-dma-buf", "ikwzm,u-dma-buf")):
        raise _no_module()


def _no_module() -> SetupError:
    return SetupError(
        "the u-dma-buf kernel module is not loaded",
        "build it from https://github.com/ikwzm/udmabuf and run `insmod u-dma-buf.ko`",
    )


def _missing(name: str) -> SetupError:
    if not kernel.path(CLASS).exists():
        return _no_module()
    cause = f"there is no u-dma-buf device named {name!r}"
    device = platform_bus.device_of(name)
    if device is None:
        found = ", ".join(kernel.names(CLASS)) or "none"
        return SetupError(f"{cause} (found: {found})", "name one of those, or add it to the tree")
    size = int.from_bytes(kernel.read_bytes(f"{device}/of_node/size") or b"", "big")
    enough = max(2 * size, kernel.contiguous_bytes() + size)
    return SetupError(
        f"{cause}, most likely because its {size / 2**20:g} MiB did not fit in contiguous memory "
        f"({kernel.contiguous_memory()})",
        f"boot with cma={math.ceil(enough / 2**20)}M",
    )
