"""Yosys alone: a netlist and its size, for any board."""

from __future__ import annotations

from pathlib import Path

from ...abi.manifest import FAMILIES
from .. import tools
from ..area import Area, read_cells
from ..boards import ECP5
from ..design import TOP, Design
from .toolchain import Outcome, Toolchain


def _missing() -> str | None:
    found = tools.find(tools.packaged("yosys"))
    return None if found else f"Yosys was not found ({tools.SYNTH_EXTRA})"


def _run(design: Design, directory: Path) -> Outcome:
    is_ecp5 = design.board.family == ECP5
    script = f"{TOP}.ys" if is_ecp5 else "yosys.ys"
    tools.run(tools.packaged("yosys"), ["-s", script], directory, "yosys.log")
    cells = read_cells(directory / "cells.json")
    used: dict[str, float] = {cell: n for cell, n in cells.items() if not cell.startswith("$")}
    if not is_ecp5:
        area = Area.of(cells)
        used = {"LUTs": area.luts, "Flip-flops": area.flip_flops, "RAMB36": area.ramb36}
    return Outcome({kind: f"{count:,g}" for kind, count in used.items()}, {})


TOOLCHAIN = Toolchain("yosys", FAMILIES, False, "yosys -s yosys.ys", _missing, _run)
