"""The ``board`` and ``clock_mhz`` options of a simulator."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

from ...abi import EngineParameters
from ...abi.ddr import BOARD_DDR
from ...abi.zynq import ZYNQ7000
from .ddr import DdrSettings

DEFAULT_CLOCK_MHZ = 125
SLOWEST_CLOCK_MHZ, FASTEST_CLOCK_MHZ = 1, 250
"""A Zynq-7000's memory ports are rated for the second."""


class SimulatedBoard(NamedTuple):
    """A board whose DDR is behind the engine, which runs at ``clock_hz``."""

    name: str
    clock_hz: int

    @property
    def ddr(self) -> DdrSettings:
        return DdrSettings.of(BOARD_DDR[self.name], self.clock_hz)


def choose_board(
    engine: EngineParameters, board: object = None, clock_mhz: object = None
) -> SimulatedBoard | None:
    """Check the two options. Without them the memory is the default one."""
    if board is None:
        if clock_mhz is not None:
            raise ValueError("clock_mhz needs a board: the default memory counts only cycles")
        return None
    name = str(board).lower().replace("-", "_")
    if name not in BOARD_DDR:
        raise ValueError(
            f"there is no model of the memory of board {board!r}; "
            f"there is one for {', '.join(BOARD_DDR)}"
        )
    if engine.data_width != ZYNQ7000.data_width:
        raise ValueError(
            f"board {name} has a memory port of {ZYNQ7000.data_width} bits, "
            f"so data_width cannot be {engine.data_width}"
        )
    mhz = DEFAULT_CLOCK_MHZ if clock_mhz is None else clock_mhz
    if isinstance(mhz, bool) or not isinstance(mhz, Real):
        raise TypeError(f"clock_mhz must be a number, not {mhz!r}")
    if not SLOWEST_CLOCK_MHZ <= float(mhz) <= FASTEST_CLOCK_MHZ:
        raise ValueError(
            f"clock_mhz must be from {SLOWEST_CLOCK_MHZ} to {FASTEST_CLOCK_MHZ}, not {mhz!r}"
        )
    return SimulatedBoard(name, round(float(mhz) * 1e6))
