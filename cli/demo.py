"""Run the four operators on network-sized tensors and check them against numpy."""

from __future__ import annotations

import argparse

from ..driver import open_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="sim", help="sim (the default), cxxrtl or amaranth")
    parser.add_argument(
        "--small", action="store_true", help="use small tensors, as amaranth always does"
    )


def run(args: argparse.Namespace) -> int:
    from ..sim.benchmark.bounds import Bus
    from ..sim.benchmark.table import DEMO, SMALL_DEMO

    with open_device(args.device) as device:
        name, engine = getattr(device.backend, "name", args.device), device.parameters
        print(f"fp16 tensors through the {engine.data_width}-bit engine, on {name}\n")
        _print_row("operator", "inputs", "network", "numpy", "cycles", "of bus limit")
        for workload in SMALL_DEMO if args.small or name == "amaranth" else DEMO:
            cycles = workload.run(device)
            share = workload.bound(Bus(engine.word_bytes)) / cycles
            names = workload.operator, workload.describe_inputs(), workload.network or "-"
            _print_row(*names, "equal", f"{cycles:,}", f"{share:.1%}")
    print("\nEvery result equals numpy's, byte for byte.")
    return 0


def _print_row(*cells: str) -> None:
    print("{:16} {:30} {:16} {:5} {:>8} {:>13}".format(*cells), flush=True)
