"""Linux's FPGA manager."""

from __future__ import annotations

from ...abi.manifest import STEM
from . import kernel
from .remedy import SetupError

__all__ = [
    "BOOT_LOADER",
    "FIRMWARE",
    "MANAGER",
    "loads_by_name",
    "name",
    "program",
    "refusal",
    "require_configured",
    "stage",
    "state",
]

MANAGER = "/sys/class/fpga_manager/fpga0"
FIRMWARE = "/lib/firmware"

BOOT_LOADER = (
    "have the boot loader load the bitstream (U-Boot's `fpga loadb`), restart, and open the "
    "device without bitstream="
)
"""The remedy on a mainline kernel, whose manager notices no load but the boot loader's."""


def name() -> str:
    """Return the name of the manager's driver; raise if there is no manager."""
    found = kernel.read_text(f"{MANAGER}/name")
    if found is None:
        raise SetupError(
            f"there is no FPGA manager ({MANAGER})",
            "run this on a Zynq board whose kernel has the module zynq-fpga or zynqmp-fpga",
        )
    return found


def state() -> str | None:
    return kernel.read_text(f"{MANAGER}/state")


def loads_by_name() -> bool:
    """Return whether :func:`program` can work, as it does on AMD's kernels alone."""
    return kernel.path(f"{MANAGER}/firmware").exists()


def require_configured() -> None:
    """Raise if the FPGA is blank: a register access would then hang the processor."""
    if state() not in (None, "operating"):
        raise SetupError(
            f"no bitstream is loaded (the FPGA manager's state is {state()!r})",
            "pass bitstream=, or load your design first" if loads_by_name() else BOOT_LOADER,
        )


def refusal(cause: object) -> SetupError:
    """Return the error for a load that failed."""
    return SetupError(
        f"the FPGA did not take the bitstream ({cause})",
        "check that it was built for this board's part, and see `dmesg` for the kernel's reason",
    )


def stage(image: bytes) -> None:
    """Put a .bin where the kernel will look for it, and ask for a full, plain load."""
    kernel.make_directory(FIRMWARE)
    kernel.path(f"{FIRMWARE}/{STEM}.bin").write_bytes(image)
    # The flags outlast a load, and an overlay's load obeys them too. Those that xmutil leaves
    # would send the kernel to a DMA buffer that no longer exists.
    if kernel.path(f"{MANAGER}/flags").exists():
        kernel.write(f"{MANAGER}/flags", "0")


def program(image: bytes) -> None:
    """Load a .bin, leaving the device tree and with it the clock and port widths as they are."""
    with kernel.explained("load the bitstream"):
        stage(image)
        try:
            kernel.write(f"{MANAGER}/firmware", f"{STEM}.bin")
        except PermissionError:
            raise
        except OSError as error:
            raise refusal(error.strerror) from error
