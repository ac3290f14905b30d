"""Apply a build's device-tree overlay through configfs."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ...abi.manifest import BUFFER_NAME, STEM, UIO_NAME
from . import fabric, fpga_manager, kernel, platform_bus
from .device_tree import LIVE, Overlay, live_property
from .remedy import SetupError

__all__ = [
    "BOOT_TREE",
    "OURS",
    "OVERLAYS",
    "applied",
    "apply",
    "buffer_bytes",
    "fitted",
    "is_possible",
    "require_configfs",
    "require_free_fpga",
    "require_labels",
    "require_pool",
]

OVERLAYS = "/sys/kernel/config/device-tree/overlays"
OURS = f"{OVERLAYS}/{STEM}"
INSTALLED = f"{fpga_manager.FIRMWARE}/{STEM}.dtbo"

BOOT_TREE = "put the devices in the boot tree (docs/boards.md, Mainline kernels)"

WITHOUT_CMA_BYTES = 4 << 20
"""The most that the page allocator gives in one piece."""

BINDING_SECONDS = 2.0
"""How long udev may take to load the modules that an overlay's nodes call for."""


def applied() -> bytes | None:
    """Return the overlay that :func:`apply` applied since boot, if it is still there."""
    if not kernel.read_text(f"{OURS}/path"):
        return None
    return kernel.read_bytes(INSTALLED) or b""


def buffer_bytes(overlay: Overlay) -> int:
    """Return what the overlay takes from the kernel's CMA pool."""
    reserved = overlay.get(BUFFER_NAME, "memory-region")
    return 0 if reserved else int.from_bytes(overlay.get(BUFFER_NAME, "size"), "big")


def fitted(overlay: Overlay) -> Overlay:
    """Cut a buffer that the CMA pool could never hold to half of the pool."""
    pool = kernel.contiguous_bytes()
    if 0 < pool <= buffer_bytes(overlay):
        return overlay.with_number(BUFFER_NAME, "size", pool // 2)
    return overlay


def is_possible() -> bool:
    """Return whether the kernel takes overlays, or is AMD's and may only need configfs mounted."""
    return kernel.path(OVERLAYS).is_dir() or fpga_manager.loads_by_name()


def require_pool(overlay: Overlay | None) -> None:
    """Raise if the buffer needs a CMA pool and there is none. Without ``overlay`` it needs one."""
    needs_pool = overlay is None or buffer_bytes(overlay) > WITHOUT_CMA_BYTES
    if not kernel.contiguous_bytes() and needs_pool:
        raise SetupError("the kernel has no CMA pool to make buffers in", "boot with cma=128M")


def require_configfs() -> None:
    if not kernel.path(OVERLAYS).is_dir():
        mount = "run `mount -t configfs none /sys/kernel/config`; it needs CONFIG_OF_CONFIGFS"
        cause = f"the kernel cannot apply overlays: {OVERLAYS} is missing"
        raise SetupError(cause, mount if is_possible() else BOOT_TREE)


def require_labels(labels: Iterable[str]) -> None:
    known = kernel.names(f"{LIVE}/__symbols__")
    if not known:
        raise SetupError(
            "the board's device tree was compiled without its labels, so an overlay finds nothing "
            "to attach to (FDT_ERR_NOTFOUND)",
            "compile the tree with `dtc -@` (in a kernel's source, `make DTC_FLAGS=-@ dtbs`) and "
            "boot with it",
        )
    if missing := [label for label in labels if label not in known]:
        raise SetupError(
            f"the board's device tree has no label {', '.join(missing)}",
            f"use this tree's own labels ({LIVE}/__symbols__) in {STEM}.dts, and compile it again",
        )


def require_free_fpga() -> None:
    """Raise if another overlay has loaded the FPGA: the kernel allows one at a time."""
    region = (live_property("__symbols__/fpga_full") or b"").rstrip(b"\0").decode()
    others = [name for name in kernel.names(OVERLAYS) if name != STEM]
    if others and (image := kernel.read_text(f"{LIVE}{region}/firmware-name")):
        kria = kernel.path("/usr/bin/xmutil").exists()
        raise SetupError(
            f"another overlay holds the FPGA with {image.rstrip(chr(0))}",
            "run `xmutil unloadapp`"
            if kria
            else f"remove it from {OVERLAYS} with rmdir (there: {', '.join(others)})",
        )


def apply(image: bytes, overlay: Overlay) -> None:
    """Apply the overlay, which loads the .bin, sets clock and port widths and adds the devices."""
    with kernel.explained("apply the device-tree overlay"):
        fpga_manager.stage(image)
        kernel.path(INSTALLED).write_bytes(overlay.content)
        kernel.make_directory(OURS)
        try:
            kernel.write(f"{OURS}/path", f"{STEM}.dtbo")
            # Some kernels report success for the write and clear the path instead.
            taken = kernel.read_text(f"{OURS}/status") == "applied" and applied()
            cause = None if taken else "its overlay was rejected"
        except OSError as error:
            cause = error.strerror
        if cause is not None:
            kernel.remove_directory(OURS)
            raise fpga_manager.refusal(cause)
    _await_drivers()


def _await_drivers() -> None:
    """Give the new devices time to get their drivers. Later checks report any that has none."""
    nodes = *fabric.NODES, UIO_NAME, BUFFER_NAME
    devices = list(filter(None, map(platform_bus.device_of, nodes)))
    deadline = time.monotonic() + BINDING_SECONDS
    while not all(map(platform_bus.is_bound, devices)) and time.monotonic() < deadline:
        time.sleep(0.02)
