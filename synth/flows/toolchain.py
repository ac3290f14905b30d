"""What every toolchain offers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..boards import Board
from ..design import Design
from ..timing import TimingResult
from ..tools import Progress


@dataclass(frozen=True)
class Toolchain:
    """``missing`` says what to install, if anything. ``run`` raises ``ToolError`` if a tool fails.

    A run that ``makes_bitstream`` leaves one only if it met timing. ``command``, if there is one,
    does the same by hand in the build folder. ``lacks`` picks out the boards of ``families`` that
    it cannot do.
    """

    name: str
    families: tuple[str, ...]
    makes_bitstream: bool
    command: str | None
    missing: Callable[[], str | None]
    run: Callable[[Design, Path, Progress], TimingResult]
    lacks: Callable[[Board], bool] = lambda board: False

    def serves(self, board: Board) -> bool:
        return board.family in self.families and not self.lacks(board)
