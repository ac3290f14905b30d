"""The open flow for the Zynq-7000: Yosys, nextpnr and Project X-Ray, and our own sign-off."""

from __future__ import annotations

from pathlib import Path

from ...abi.manifest import OPEN_FLOW
from ...abi.zynq import ZYNQ7000
from .. import tools, yosys
from ..boards import Board
from ..design import TOP, Design
from ..timing import TimingResult
from ..xc7 import flow, programs
from .toolchain import Toolchain

_NOT_INSTALLED = f"the open toolchain is not installed (run `{programs.INSTALL}`)"


def _lacks(board: Board) -> bool:
    return not programs.serves(board.part)


def _missing() -> str | None:
    if programs.find() is None:
        return _NOT_INSTALLED
    if tools.find_compiler() is None:
        return "the open flow's placer needs a C++ compiler (install g++ or clang++)"
    return yosys.missing()


def _run(design: Design, directory: Path, progress: tools.Progress = tools.silent) -> TimingResult:
    if (found := programs.find()) is None:
        raise tools.ToolError(_NOT_INSTALLED)
    clocks_hz = [design.clock_hz, *design.slower_clocks_hz]
    return flow.make_bitstream(found, design.board.part, clocks_hz, TOP, directory, progress)


TOOLCHAIN = Toolchain(
    name=OPEN_FLOW,
    families=(ZYNQ7000.name,),
    makes_bitstream=True,
    command=None,
    missing=_missing,
    run=_run,
    lacks=_lacks,
)
