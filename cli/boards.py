"""List the boards that `streampe build` knows."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run(args: argparse.Namespace) -> int:
    from ..synth import BOARDS
    from ..synth.flows import TOOLCHAINS

    rows = [("NAME", "BOARD", "PART", "TOOLCHAINS")]
    for board in BOARDS.values():
        usable = (name for name, flow in TOOLCHAINS.items() if flow.serves(board))
        rows.append((board.name, board.title, board.part, ", ".join(usable)))
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print("\nFor any other Zynq board: streampe build --part PART")
    return 0
