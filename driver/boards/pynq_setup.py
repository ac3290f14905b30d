"""Start PYNQ, load a bitstream through it, and set the clock and port widths."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...abi.zynq import ZYNQ7000, ZYNQMP
from . import fabric, fpga_manager, kernel
from .bitstreams import CheckedBitstream
from .device_tree import live_number
from .remedy import SetupError

__all__ = ["as_root", "clock_hz", "import_pynq", "load"]

ZYNQ7000_HP0, ZYNQMP_HP0 = 0xF800_8000, 0xFD38_0000
"""The registers of HP0, the port through which the engine reaches memory."""

READ_AND_WRITE_CONTROL = (0x00, 0x14)
"""Among those, the offsets of the two whose low bits set the read and the write width."""

ZYNQMP_HP_WIDTHS = {128: 0, 64: 1}
"""What those bits must hold, by the engine's data width."""

ZYNQMP_HPM_WIDTHS, ZYNQMP_HPM0_MASK = 0xFD61_5000, 0b11 << 8
"""The register and the field for the width of HPM0, the port to the engine's registers."""

CRYSTALS = {
    ZYNQ7000.name: (50e6, "*/slcr@*/clkc*/ps-clk-frequency"),
    ZYNQMP.name: (33.333e6, "pss?ref?clk/clock-frequency"),
}
"""The crystal that PYNQ assumes on every board, and where the device tree has the true one."""

PROFILES = "/etc/profile.d/pynq_venv.sh", "/etc/profile.d/xrt_setup.sh"
"""PYNQ's images set XILINX_XRT in the second. A Kria has only the first, and sets it there."""


def import_pynq() -> Any:
    """Return the package, if it has a local FPGA and can make buffers."""
    scripts = " && ".join(f"source {name}" for name in PROFILES if kernel.path(name).exists())
    environment = f"run `{scripts}` as root" if scripts else 'without PYNQ, use the "linux" device'
    try:
        import pynq
    except (ImportError, OSError) as error:
        raise SetupError(f"cannot import pynq ({error})", environment) from error
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No devices found")
            device = pynq.Device.active_device
    except (RuntimeError, NameError) as error:
        if not os.environ.get("XILINX_XRT"):
            raise SetupError("PYNQ finds no FPGA: XILINX_XRT is not set", environment) from error
        # From 3.1 on, PYNQ imports XRT only under its own images' device trees.
        raise SetupError(
            f"PYNQ {pynq.__version__} cannot open the FPGA ({error})",
            "run as root, with the release of pynq that came with the board's image",
        ) from error
    if not device.has_capability("MEMORY_MAPPED"):
        raise SetupError("PYNQ's active device is remote or on PCIe", "run on the board itself")
    try:
        pynq.buffer.PynqBuffer((0,))
    except AttributeError as error:
        cause = f"PYNQ cannot make a buffer under numpy 2 ({error})"
        raise SetupError(cause, "run `pip install 'numpy<2'`") from error
    return pynq


@contextmanager
def as_root() -> Iterator[None]:
    """Explain the errors that PYNQ gives to users other than root. It gains no rights."""
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError) or "Root permissions" in str(error):
            raise SetupError(
                f"no permission to use the FPGA ({error})",
                "PYNQ needs root: run from Jupyter, or from the shell that `sudo -i` gives",
            ) from error
        raise


def clock_hz(pynq: Any, family: str) -> float:
    """Return the fabric's true clock."""
    return float(pynq.Clocks.fclk0_mhz) * _hz_per_pynq_mhz(family)


def _hz_per_pynq_mhz(family: str) -> float:
    """Return what a megahertz in PYNQ's figures truly is, given the board's crystal."""
    assumed_hz, tree_path = CRYSTALS[family]
    true_hz = live_number(tree_path) or assumed_hz
    return 1e6 * true_hz / assumed_hz


def load(pynq: Any, build: CheckedBitstream) -> None:
    """Set the clock before loading and the widths after, in the order of ``pynq.Overlay``."""
    family = build.manifest.family

    def set_clock(hz: float) -> float:
        pynq.Clocks.fclk0_mhz = hz / _hz_per_pynq_mhz(family)
        return clock_hz(pynq, family)

    bitstream = pynq.Bitstream(str(build.path))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting frequency to the closest")
        fabric.set_fastest_clock(set_clock, build.clock_hz)
    try:
        bitstream.download()
    except PermissionError:
        raise
    except (OSError, RuntimeError) as error:
        raise fpga_manager.refusal(error) from error
    fpga_manager.require_configured()
    build.warn_if_slowed()
    _set_port_widths(pynq, family, build.manifest.parameters.data_width)


def _set_port_widths(pynq: Any, family: str, data_width: int) -> None:
    def set_field(address: int, mask: int, value: int) -> None:
        register = pynq.MMIO(address, 4)
        register.write(0, (register.read(0) & ~mask) | value)

    if family == ZYNQ7000.name:
        for offset in READ_AND_WRITE_CONTROL:
            set_field(ZYNQ7000_HP0 + offset, 0b1, 0)  # 64 bits
    else:
        for offset in READ_AND_WRITE_CONTROL:
            set_field(ZYNQMP_HP0 + offset, 0b11, ZYNQMP_HP_WIDTHS[data_width])
        set_field(ZYNQMP_HPM_WIDTHS, ZYNQMP_HPM0_MASK, 0)  # 32 bits
