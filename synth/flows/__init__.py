"""The toolchains. Each runs a script in the build folder, and reads back what it reported."""

from ..timing import TimingResult
from . import openxc7, trellis, vivado, yosys
from .toolchain import Toolchain

__all__ = ["TOOLCHAINS", "TimingResult", "Toolchain"]

TOOLCHAINS = {flow.TOOLCHAIN.name: flow.TOOLCHAIN for flow in (vivado, openxc7, trellis, yosys)}
"""In order of preference."""
