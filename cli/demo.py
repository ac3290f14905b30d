"""Run layers of real networks through every unit, and check them against numpy."""

from __future__ import annotations

import argparse

from .. import golden
from ..driver import open_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="sim", help="sim (the default), cxxrtl or amaranth")
    parser.add_argument(
        "--small", action="store_true", help="use small tensors, as amaranth always does"
    )


def run(args: argparse.Namespace) -> int:
    from ..benchmark.bounds import Bus
    from ..benchmark.table import DEMO, SMALL_DEMO

    with open_device(args.device) as device:
        name, engine = getattr(device.backend, "name", args.device), device.parameters
        print(f"Tensors through the {engine.data_width}-bit engine, on {name}\n")
        _print_row("operator", "type", "inputs", "network", "numpy", "cycles", "of bus limit")
        for workload in SMALL_DEMO if args.small or name == "amaranth" else DEMO:
            cycles = workload.run(device, golden)
            share = Bus(engine.word_bytes).bound(workload) / cycles
            names = workload.call, workload.dtype, workload.describe_inputs()
            _print_row(*names, workload.network or "-", "equal", f"{cycles:,}", f"{share:.1%}")
    print("\nEvery result equals numpy's, byte for byte.")
    return 0


def _print_row(*cells: str) -> None:
    print("{:15} {:7} {:27} {:15} {:5} {:>8} {:>13}".format(*cells), flush=True)
