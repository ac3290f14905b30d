"""Yosys alone: a netlist and its size, for any board."""

from __future__ import annotations

from pathlib import Path

from ...abi.manifest import FAMILIES
from .. import tools, yosys
from ..area import Area, read_cells
from ..boards import ECP5
from ..design import TOP, Design
from ..timing import TimingResult
from .toolchain import Toolchain


def _run(design: Design, directory: Path, progress: tools.Progress = tools.silent) -> TimingResult:
    is_ecp5 = design.board.family == ECP5
    facts = {} if is_ecp5 else {"Tools": f"Yosys {yosys.version()}"}
    yosys.run_script(f"{TOP}.ys" if is_ecp5 else "yosys.ys", directory)
    cells = read_cells(directory / "cells.json")
    used: dict[str, float] = {cell: n for cell, n in cells.items() if not cell.startswith("$")}
    if not is_ecp5:
        area = Area.of(cells)
        used = {"LUTs": area.luts, "Flip-flops": area.flip_flops, "RAMB36": area.ramb36}
    return TimingResult({kind: f"{count:,g}" for kind, count in used.items()}, {}, facts)


TOOLCHAIN = Toolchain(
    name="yosys",
    families=FAMILIES,
    makes_bitstream=False,
    command="yosys -s yosys.ys",
    missing=yosys.missing,
    run=_run,
)
