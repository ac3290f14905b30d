"""The DDR memory of the boards whose memory we know, for the simulator and the planner.

Durations are in clocks of the DRAM, unless their names end in ``_NS``.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .parameters import EngineParameters

__all__ = ["BOARD_DDR", "BoardEngine", "Ddr", "on_board"]

BANKS = 8
READ_ATOM_CLOCKS = 4
WRITE_ATOM_CLOCKS = 4.25

OPEN_ROW_CLOCKS = 14
"""To close a bank's row and open another. Other banks may use the bus meanwhile."""

ROW_COMMAND_CLOCKS = 1
"""What opening a row takes on the bus, even when the rest of it is hidden."""

WRITE_RECOVERY_CLOCKS = 14
"""After a write, a bank cannot close its row for this long."""

TURN_ATOMS = 32
"""The bus turns from reading to writing, or back, after this many if the other side waits."""

TO_WRITING_CLOCKS = 3
TO_READING_CLOCKS = 10

POSTED_ATOMS = 32
"""Writes are answered before they reach the DRAM, as long as no more than this many wait."""

CAS_CLOCKS = 7
READ_PATH_NS = 240
WRITE_PATH_NS = 200
"""The way from the port through the interconnect and back. These two are assumptions."""


@dataclass(frozen=True, kw_only=True)
class Ddr:
    """An *atom* is the least that the DRAM moves. Consecutive rows lie in consecutive banks."""

    clock_hz: int
    atom_bytes: int
    row_bytes: int
    refresh_clocks: int
    refresh_interval: int


_DDR3_16_BITS = Ddr(
    clock_hz=525_000_000, atom_bytes=16, row_bytes=2048, refresh_clocks=165, refresh_interval=4064
)
_DDR3_32_BITS = Ddr(
    clock_hz=533_333_333, atom_bytes=32, row_bytes=4096, refresh_clocks=168, refresh_interval=4160
)

BOARD_DDR = {
    "pynq_z2": _DDR3_16_BITS,
    "zedboard": _DDR3_32_BITS,
    "zybo_z7_10": _DDR3_32_BITS,
    "zybo_z7_20": _DDR3_32_BITS,
}


@dataclass(frozen=True, init=False)
class BoardEngine(EngineParameters):
    """An engine that runs at ``clock_hz`` on ``ddr``. The two affect speed, and never a result."""

    ddr: Ddr
    clock_hz: int

    def __init__(self, *, ddr: Ddr, clock_hz: int, **parameters: Any) -> None:
        super().__init__(**parameters)
        vars(self).update(ddr=ddr, clock_hz=clock_hz)


def on_board(engine: EngineParameters, board: str | None, clock_hz: int | None) -> EngineParameters:
    """Return ``engine`` with the board's memory and clock, or as it is if either is unknown."""
    if board is None or board not in BOARD_DDR or not clock_hz:
        return engine
    return BoardEngine(**{**vars(engine), "ddr": BOARD_DDR[board], "clock_hz": clock_hz})
