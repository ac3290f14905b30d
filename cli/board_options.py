"""The flags that put a board's DDR behind a simulated engine, so that cycles give times."""

from __future__ import annotations

import argparse
from typing import Any

from ..abi import EngineParameters
from ..abi.ddr import BOARD_DDR, on_board
from .device_options import SIMULATORS

__all__ = ["add_board_arguments", "board_engine", "board_options"]


def add_board_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("simulated board")
    group.add_argument(
        "--board", help=f"use this board's DDR, and give times and rates: {', '.join(BOARD_DDR)}"
    )
    group.add_argument(
        "--clock", type=float, metavar="MHZ", help="the engine's clock there (default: 125)"
    )


def board_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments for a simulator: none without ``--board``."""
    if args.board is None:
        if args.clock is not None:
            raise ValueError("--clock needs --board")
        return {}
    device = getattr(args, "device", "sim")
    if device not in SIMULATORS:
        raise ValueError(f"--board simulates a board, so it cannot go with --device {device}")
    return {"board": args.board, "clock_mhz": args.clock}


def board_engine(engine: EngineParameters, args: argparse.Namespace) -> EngineParameters:
    """Return ``engine`` as a simulator opened with :func:`board_options` would report it."""
    if not (options := board_options(args)):
        return engine
    from ..sim.device.board import choose_board

    board = choose_board(engine, **options)
    return engine if board is None else on_board(engine, *board)
