"""Userspace I/O devices: a window of registers and an interrupt line."""

from __future__ import annotations

import errno
import sys

from ..errors import DeviceError
from . import kernel

__all__ = ["Uio", "uio_nodes"]

CLASS = "/sys/class/uio"
UNMASK = (1).to_bytes(4, sys.byteorder)
EVENT_BYTES = 4


def uio_nodes(name: str) -> list[str]:
    """Return the nodes that ``name`` can mean: a device's name, ``uio3`` or ``/dev/uio3``."""
    return [
        node
        for node in kernel.names(CLASS)
        if name in (node, f"/dev/{node}", _name(node), _name(node).partition("@")[0])
    ]


def _name(node: str) -> str:
    return kernel.read_text(f"{CLASS}/{node}/name") or node


class Uio(kernel.File):
    """The one device called ``name``. ``remedy`` says how to get it if it is missing."""

    def __init__(self, name: str, remedy: str) -> None:
        nodes = uio_nodes(name)
        if len(nodes) > 1:
            raise DeviceError(f"several UIO devices are named {name!r}; give one of {nodes}")
        if not nodes:
            others = ", ".join(map(_name, kernel.names(CLASS))) or "none"
            raise DeviceError(
                f"there is no UIO device named {name!r} (found: {others}); {remedy}, and load its "
                "kernel module with `modprobe uio_pdrv_genirq of_id=generic-uio` (if that is "
                "built in, boot with uio_pdrv_genirq.of_id=generic-uio)"
            )
        self.node = nodes[0]
        with kernel.explained(f"open the UIO device {name!r}"):
            super().__init__(f"/dev/{self.node}")

    def address(self) -> int:
        """Return the physical address of the device's registers."""
        address = kernel.read_text(f"{CLASS}/{self.node}/maps/map0/addr")
        if address is None:
            raise DeviceError(f"{self.name} has no registers; give its device-tree node a `reg`")
        return int(address, 16)

    def has_interrupt(self) -> bool:
        try:
            self.write(UNMASK)
        except OSError as error:
            if error.errno not in (errno.EIO, errno.ENOSYS):
                raise
            return False
        return True

    def wait_for_interrupt(self, timeout: float) -> bool:
        """Return whether the line is high, or rises within ``timeout`` seconds."""
        # An event left by an earlier run must not pass for this one. No new one is lost:
        # each event masks the line, and a line that is still high fires again when unmasked.
        self.read(EVENT_BYTES, 0)
        self.write(UNMASK)
        return bool(self.read(EVENT_BYTES, timeout))
