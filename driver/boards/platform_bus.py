"""The devices that the kernel makes of device-tree nodes, and the drivers that take them."""

from __future__ import annotations

import re

from . import kernel

__all__ = ["DRIVERS", "device_of", "has_driver", "is_bound"]

DEVICES, DRIVERS = "/sys/bus/platform/devices", "/sys/bus/platform/drivers"


def device_of(node: str) -> str | None:
    """Return the directory of a node's device, whose name is ``BUS:node`` or ``ADDRESS.node``."""
    for name in kernel.names(DEVICES):
        if re.split("[.:]", name)[-1] == node:
            return f"{DEVICES}/{name}"
    return None


def is_bound(device: str) -> bool:
    return kernel.path(f"{device}/driver").exists()


def has_driver(word: str, compatible: str) -> bool:
    """Return whether a driver named with ``word`` is there, or would be loaded for a node."""
    if any(word in name for name in kernel.names(DRIVERS)):
        return True
    aliases = kernel.read_text(f"/lib/modules/{kernel.release()}/modules.alias") or ""
    return f"C{compatible} " in aliases  # As in "alias of:N*T*Cxlnx,fclk xilinx_fclk".
