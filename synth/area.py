"""Turn the cells of a Xilinx netlist into LUTs, flip-flops and block RAMs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .tools import ToolError

__all__ = ["Area"]

# The LUTs, flip-flops, RAMB18s or DSPs that each type of cell takes.
_LOGIC = {f"LUT{inputs}": 1 for inputs in range(1, 7)}
_SHIFT = {"SRL16E": 1, "SRLC16E": 1, "SRLC32E": 1}
_RAM = {
    **dict.fromkeys(["RAM32X1S", "RAM64X1S"], 1),
    **dict.fromkeys(["RAM32X1D", "RAM64X1D", "RAM128X1S"], 2),
    **dict.fromkeys(["RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"], 4),
    **dict.fromkeys(["RAM32M16", "RAM64M8", "RAM256X1D", "RAM512X1S"], 8),
    **dict.fromkeys(["RAM32X16DR8", "RAM64X8SW"], 8),
}
_FLIP_FLOPS = dict.fromkeys(["FDRE", "FDSE", "FDCE", "FDPE"], 1)
_RAMB18 = {"RAMB18E1": 1, "RAMB18E2": 1, "RAMB36E1": 2, "RAMB36E2": 2}
_DSP = {"DSP48E1": 1, "DSP48E2": 1}


@dataclass(frozen=True)
class Area:
    """What a netlist uses. ``luts`` is the sum of the three kinds after it."""

    luts: int
    logic_luts: int
    ram_luts: int
    shift_luts: int
    flip_flops: int
    ramb36: float
    dsps: int

    @classmethod
    def of(cls, cells: Mapping[str, int]) -> Area:
        """Add up ``cells``, the number of each type."""
        for cell in cells:
            is_known = cell in _LOGIC | _SHIFT | _RAM | _RAMB18
            if cell.startswith(("RAM", "SRL", "LUT")) and not is_known:
                raise ToolError(f"the size of a {cell} cell is unknown")

        def total(weights: Mapping[str, int]) -> int:
            return sum(weight * cells.get(cell, 0) for cell, weight in weights.items())

        return cls(
            luts=total(_LOGIC | _RAM | _SHIFT),
            logic_luts=total(_LOGIC),
            ram_luts=total(_RAM),
            shift_luts=total(_SHIFT),
            flip_flops=total(_FLIP_FLOPS),
            ramb36=total(_RAMB18) / 2,
            dsps=total(_DSP),
        )

    def __str__(self) -> str:
        return (
            f"{self.luts:,} LUTs ({self.logic_luts:,} logic, {self.ram_luts:,} RAM, "
            f"{self.shift_luts:,} shift), {self.flip_flops:,} flip-flops, "
            f"{self.ramb36:g} RAMB36, {self.dsps} DSPs"
        )


def read_cells(path: Path) -> dict[str, int]:
    """Return the number of each cell type in the output of Yosys's ``stat -json``."""
    return dict(json.loads(path.read_text())["design"]["num_cells_by_type"])
