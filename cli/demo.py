"""Run layers of real networks through every unit, and check them against numpy."""

from __future__ import annotations

import argparse

from .. import golden
from ..driver import open_device
from .board_options import add_board_arguments, board_options

_COLUMN_FORMATS = "<15", "<7", "<27", "<15", "<5", ">8", ">13", ">8", ">5"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="sim", help="sim (the default), cxxrtl or amaranth")
    parser.add_argument(
        "--small", action="store_true", help="use small tensors, as amaranth always does"
    )
    add_board_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ..benchmark.bounds import MemoryPort
    from ..benchmark.table import DEMO, SMALL_DEMO

    with open_device(args.device, **board_options(args)) as device:
        name, engine = getattr(device.backend, "name", args.device), device.parameters
        mhz = (device.backend.clock_hz or 0) / 1e6
        where = (
            f"{name}, with the DDR of {device.backend.board} at {mhz:g} MHz" if args.board else name
        )
        print(f"Tensors through the {engine.data_width}-bit engine, on {where}\n")
        header = ["operator", "type", "inputs", "network", "numpy", "cycles", "of bus limit"]
        _print_row([*header, "us", "MB/s"] if mhz else header)
        for workload in SMALL_DEMO if args.small or name == "amaranth" else DEMO:
            cycles = workload.run(device, golden)
            bound = MemoryPort(engine.word_bytes).bound(workload)
            row = [
                workload.call,
                workload.dtype,
                workload.describe_inputs(),
                workload.network or "-",
                "equal",  # Or the run would have raised.
                f"{cycles:,}",
                f"{bound / cycles:.1%}",
            ]
            if mhz:
                microseconds = cycles / mhz
                row += [f"{microseconds:,.1f}", f"{bound * engine.word_bytes / microseconds:,.0f}"]
            _print_row(row)
    print("\nEvery result equals numpy's, byte for byte.")
    return 0


def _print_row(cells: list[str]) -> None:
    print(" ".join(map(format, cells, _COLUMN_FORMATS)), flush=True)
