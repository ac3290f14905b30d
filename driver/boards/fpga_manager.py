"""Linux's FPGA manager, directly or through a device-tree overlay."""

from __future__ import annotations

from ...abi.manifest import STEM
from ..errors import DeviceError
from . import kernel

__all__ = [
    "OVERLAY",
    "applied_overlay",
    "apply_overlay",
    "name",
    "program",
    "refusal",
    "require_configured",
]

MANAGER = "/sys/class/fpga_manager/fpga0"
FIRMWARE = "/lib/firmware"
OVERLAYS = "/sys/kernel/config/device-tree/overlays"
OVERLAY = f"{OVERLAYS}/{STEM}"


def name() -> str:
    """Return the name of the manager's driver; raise if there is no manager."""
    found = kernel.read_text(f"{MANAGER}/name")
    if found is None:
        raise DeviceError(
            f"there is no FPGA manager ({MANAGER}); run this on a Zynq board whose kernel has "
            'the module zynq-fpga or zynqmp-fpga, or use open_device("sim")'
        )
    return found


def require_configured() -> None:
    """Raise if the FPGA is blank: a register access would then hang the processor."""
    state = kernel.read_text(f"{MANAGER}/state")
    if state not in (None, "operating"):
        raise DeviceError(
            f"no bitstream is loaded (the FPGA manager's state is {state!r}); "
            "pass bitstream=, or load your design through the FPGA manager first"
        )


def refusal(cause: object) -> DeviceError:
    """Return the error for a load that failed."""
    return DeviceError(
        f"the FPGA did not take the bitstream ({cause}); check that it was built for this "
        "board's part, and see `dmesg` for the kernel's reason"
    )


def program(image: bytes) -> None:
    """Load a .bin, leaving the device tree and with it the clock and port widths as they are."""
    if not kernel.path(f"{MANAGER}/firmware").exists():
        raise DeviceError(
            f"this kernel's FPGA manager has no `firmware` file; remove {OVERLAY} with rmdir so "
            "that an overlay can load the bitstream, or leave out bitstream= if it is loaded"
        )
    with kernel.explained("load the bitstream"):
        _install("bin", image)
        kernel.write(f"{MANAGER}/flags", "0")
        try:
            kernel.write(f"{MANAGER}/firmware", f"{STEM}.bin")
        except PermissionError:
            raise
        except OSError as error:
            raise refusal(error.strerror) from error


def applied_overlay() -> bytes | None:
    """Return the overlay that :func:`apply_overlay` applied since boot, if it is still there."""
    if not kernel.read_text(f"{OVERLAY}/path"):
        return None
    installed = kernel.path(f"{FIRMWARE}/{STEM}.dtbo")
    return installed.read_bytes() if installed.exists() else b""


def apply_overlay(image: bytes, overlay: bytes) -> None:
    """Apply a .dtbo, which loads the .bin, sets clock and port widths and adds the devices."""
    if not kernel.path(OVERLAYS).is_dir():
        raise DeviceError(
            f"the kernel cannot apply overlays: {OVERLAYS} is missing; run `mount -t configfs "
            "none /sys/kernel/config`, on a kernel with CONFIG_OF_CONFIGFS"
        )
    with kernel.explained("apply the device-tree overlay"):
        _install("bin", image)
        _install("dtbo", overlay)
        kernel.make_directory(OVERLAY)
        try:
            kernel.write(f"{OVERLAY}/path", f"{STEM}.dtbo")
            # Some kernels report success for the write and clear the path instead.
            applied = kernel.read_text(f"{OVERLAY}/status") == "applied" and applied_overlay()
            cause = None if applied else "its overlay was rejected, or another one holds the FPGA"
        except OSError as error:
            cause = error.strerror
        if cause is not None:
            kernel.remove_directory(OVERLAY)
            raise refusal(cause)


def _install(suffix: str, content: bytes) -> None:
    kernel.make_directory(FIRMWARE)
    kernel.path(f"{FIRMWARE}/{STEM}.{suffix}").write_bytes(content)
