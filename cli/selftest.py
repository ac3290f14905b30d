"""Check every operator on a board or a simulator, then time it beside numpy."""

from __future__ import annotations

import argparse
from math import floor, log10

import numpy as np

from .. import golden
from ..driver import Device, DeviceError, open_device
from ..driver.selftest.checks import check_operators
from ..driver.selftest.throughput import measure_throughput
from .device_options import SIMULATORS, add_device_arguments, device_options

CORE_SAMPLES = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_arguments(parser)
    parser.add_argument(
        "--patience",
        type=float,
        default=2.0,
        metavar="SECONDS",
        help="time no tensor so large that one run would take longer (default: 2)",
    )


def run(args: argparse.Namespace) -> int:
    if not args.patience >= 0:  # This refuses NaN too.
        raise ValueError(f"--patience must not be negative, not {args.patience}")
    with open_device(args.device, **device_options(args)) as device:
        engine = device.parameters
        print(
            f"{args.device}: a {engine.data_width}-bit engine with {', '.join(engine.operators)}\n"
        )
        passed = _check(device) and _try_cores(device)
        passed = passed and _time(device, args.patience, args.device in SIMULATORS)
    print("\nThe selftest passed." if passed else "\nThe selftest FAILED.")
    return 0 if passed else 1


def _check(device: Device) -> bool:
    passed = True
    for verdict in check_operators(device, golden):
        outcome = "not in this engine" if verdict.skipped else "ok"
        if verdict.problem is not None:
            passed, outcome = False, f"FAILED: {verdict.problem}"
        print(f"{verdict.name:24} {outcome}", flush=True)
    return passed


def _try_cores(device: Device) -> bool:
    """Only its designer knows what a core computes, but each must finish a batch."""
    passed = True
    for core in device.parameters.cores:
        try:
            device.stream(np.zeros((CORE_SAMPLES, *core.input.shape), core.input.dtype), core.name)
            outcome = f"ok: {CORE_SAMPLES} samples of zeros in {device.stats.cycles:,} cycles"
        except DeviceError as error:
            passed, outcome = False, f"FAILED: {error}"
        print(f"{'the core ' + core.name:24} {outcome}", flush=True)
    return passed


def _time(device: Device, patience: float, simulated: bool) -> bool:
    print("\nMB/s of result. Tensors stay in device memory for dispatch, as between accelerators.")
    if simulated:
        print("These are the speeds of the simulation; only the cycles are the logic's.")
    _print_row("workload", "bytes", "cycles", "dispatch", "with copies", "numpy", "faster")
    passed = True
    for row in measure_throughput(device, golden, patience=patience):
        times = row.dispatch_seconds, row.round_trip_seconds, row.numpy_seconds
        rates = [_rate(row.nbytes / seconds / 1e6) for seconds in times]
        if not row.correct:
            passed, winner = False, "FAILED: the result is not numpy's"
        elif row.round_trip_seconds < row.numpy_seconds:
            winner = "engine"
        else:
            winner = (
                "engine, without copies" if row.dispatch_seconds < row.numpy_seconds else "numpy"
            )
        _print_row(row.workload, f"{row.nbytes:,}", f"{row.cycles:,}", *rates, winner)
    return passed


def _rate(mb_per_second: float) -> str:
    """Format with at least three significant digits: 0.0123, 12.3 or 1,234."""
    decimals = max(0, 2 - floor(log10(mb_per_second)))
    return f"{mb_per_second:,.{decimals}f}"


def _print_row(*cells: str) -> None:
    print("{:24} {:>10} {:>10} {:>10} {:>11} {:>10}  {}".format(*cells), flush=True)
