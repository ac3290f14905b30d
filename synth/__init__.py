"""Boards, Verilog export and toolchain flows. ``synth.measure`` reports area and clock."""

from .boards import BOARDS
from .builder import Build, build
from .ip import export
from .tools import ToolError
from .xc7.programs import install as install_toolchain

__all__ = ["BOARDS", "Build", "ToolError", "build", "export", "install_toolchain"]
