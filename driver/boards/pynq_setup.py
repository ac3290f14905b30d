"""Load a bitstream through PYNQ, and set what a bitstream cannot: the clock and port widths."""

from __future__ import annotations

import warnings
from typing import Any

from ...abi.zynq import ZYNQ7000
from ..errors import DeviceError
from . import fpga_manager
from .bitstreams import Build

__all__ = ["load"]

ZYNQ7000_HP0, ZYNQMP_HP0 = 0xF800_8000, 0xFD38_0000
READ_AND_WRITE_CONTROL = (0x00, 0x14)
ZYNQMP_HP_WIDTHS = {128: 0, 64: 1}
ZYNQMP_HPM_WIDTHS, ZYNQMP_HPM0_MASK = 0xFD61_5000, 0b11 << 8

CLOCK_ROUNDING = 1.001
"""PYNQ takes a 33.333 MHz crystal for 33 1/3, and rounds what it reports."""


def load(pynq: Any, build: Build) -> None:
    """Set the clock before loading and the widths after, in the order of ``pynq.Overlay``."""
    bitstream = pynq.Bitstream(str(build.path))
    _set_clock(pynq.Clocks, build.manifest.clock_hz / 1e6)
    try:
        bitstream.download()
    except PermissionError:
        raise
    except (OSError, RuntimeError) as error:
        raise fpga_manager.refusal(error) from error
    fpga_manager.require_configured()

    if build.manifest.family == ZYNQ7000.name:
        fields = [(ZYNQ7000_HP0 + offset, 0b1, 0) for offset in READ_AND_WRITE_CONTROL]
    else:
        code = ZYNQMP_HP_WIDTHS[build.manifest.parameters.data_width]
        fields = [(ZYNQMP_HP0 + offset, 0b11, code) for offset in READ_AND_WRITE_CONTROL]
        fields.append((ZYNQMP_HPM_WIDTHS, ZYNQMP_HPM0_MASK, 0))  # 32 bits
    for address, mask, value in fields:
        register = pynq.MMIO(address, 4)
        register.write(0, register.read(0) & ~mask | value)


def _set_clock(clocks: Any, limit_mhz: float) -> None:
    """Choose the fastest clock that is not above the limit; PYNQ would choose the nearest."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting frequency to the closest")
        for percent in range(100, 49, -1):
            clocks.fclk0_mhz = limit_mhz * percent / 100
            if clocks.fclk0_mhz <= limit_mhz * CLOCK_ROUNDING:
                return
    raise DeviceError(
        f"the fabric clock stays at {clocks.fclk0_mhz:g} MHz, above the {limit_mhz:g} MHz that "
        "the bitstream was built for; build it again for that clock"
    )
