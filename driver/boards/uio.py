"""Userspace I/O devices: a window of registers and an interrupt line."""

from __future__ import annotations

import errno
import sys

from . import kernel, platform_bus
from .remedy import SetupError

__all__ = [
    "FABRIC_UIO",
    "ON_PYNQ",
    "Uio",
    "require_free_interrupt",
    "require_uio_driver",
    "uio_nodes",
]

CLASS = "/sys/class/uio"
DRIVER = "uio_pdrv_genirq"
UNMASK = (1).to_bytes(4, sys.byteorder)
EVENT_BYTES = 4
"""Writing ``UNMASK`` to a device enables its interrupt. Reading gives a count of this size."""

FABRIC_UIO = "fabric"
"""PYNQ's images declare this for the interrupt line that `streampe build` uses."""

ON_PYNQ = 'this is a PYNQ image, so use the "pynq" device'


def uio_nodes(name: str) -> list[str]:
    """Return the nodes that ``name`` can mean: a device's name, ``uio3`` or ``/dev/uio3``."""
    return [
        node
        for node in kernel.names(CLASS)
        if name in (node, f"/dev/{node}", _name(node), _name(node).partition("@")[0])
    ]


def _name(node: str) -> str:
    return kernel.read_text(f"{CLASS}/{node}/name") or node


def require_uio_driver() -> None:
    if DRIVER not in kernel.names(platform_bus.DRIVERS):
        raise SetupError(
            f"the kernel module {DRIVER} is not loaded",
            f"run `modprobe {DRIVER} of_id=generic-uio`",
        )


def require_free_interrupt(interrupts: bytes | None) -> None:
    """Raise if a UIO device has this `interrupts` property: they cannot share a line."""
    if not interrupts:
        return
    for node in kernel.names(CLASS):
        if kernel.read_bytes(f"{CLASS}/{node}/device/of_node/interrupts") == interrupts:
            owner = _name(node).partition("@")[0]
            raise SetupError(
                f"the UIO device {owner!r} already has the engine's interrupt",
                ON_PYNQ if owner == FABRIC_UIO else "take that device out of the device tree",
            )


def _missing(name: str, remedy: str) -> SetupError:
    device = platform_bus.device_of(name)
    if device is None:
        others = ", ".join(map(_name, kernel.names(CLASS))) or "none"
        return SetupError(f"there is no UIO device named {name!r} (found: {others})", remedy)
    require_uio_driver()
    require_free_interrupt(kernel.read_bytes(f"{device}/of_node/interrupts"))
    is_module = kernel.path(f"/sys/module/{DRIVER}/initstate").exists()
    return SetupError(
        f"there is no UIO device named {name!r}: {DRIVER} has not taken its node",
        f"run `modprobe -r {DRIVER} && modprobe {DRIVER} of_id=generic-uio`"
        if is_module
        else f"boot with {DRIVER}.of_id=generic-uio",
    )


class Uio(kernel.File):
    """The one device called ``name``. ``remedy`` says how to get it if the tree lacks it."""

    def __init__(self, name: str, remedy: str) -> None:
        nodes = uio_nodes(name)
        if len(nodes) > 1:
            raise SetupError(f"several UIO devices are named {name!r}", f"give one of {nodes}")
        if not nodes:
            raise _missing(name, remedy)
        self.node = nodes[0]
        with kernel.explained(f"open the UIO device {name!r}"):
            super().__init__(f"/dev/{self.node}")

    def address(self) -> int:
        """Return the physical address of the device's registers."""
        address = kernel.read_text(f"{CLASS}/{self.node}/maps/map0/addr")
        if address is None:
            raise SetupError(f"{self.name} has no registers", "give its device-tree node a `reg`")
        return int(address, 16)

    def has_interrupt(self) -> bool:
        try:
            self.write(UNMASK)
        except OSError as error:
            if error.errno not in (errno.EIO, errno.ENOSYS):
                raise kernel.gone(self.name, error) from error
            return False
        return True

    def wait_for_interrupt(self, timeout: float) -> bool:
        """Return whether the line is high, or rises within ``timeout`` seconds."""
        try:
            # An event left by an earlier run must not pass for this one. No new one is lost:
            # each event masks the line, and a line that is still high fires again when unmasked.
            self.read(EVENT_BYTES, 0)
            self.write(UNMASK)
            return bool(self.read(EVENT_BYTES, timeout))
        except OSError as error:
            raise kernel.gone(self.name, error) from error
