"""Show what the engine would do for an ONNX model, layer by layer, or what a .spe holds."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..abi import EngineParameters
from ..abi.ddr import BoardEngine
from ..driver import open_device
from ..driver.text import printable
from . import executables, models
from .board_options import board_engine, board_options
from .device_options import add_device_arguments, device_options

if TYPE_CHECKING:
    from ..model.compiler import CompiledModel

_LONGEST_NAME = 48
"""The widest column. A longer cell pushes the rest of its line to the right."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx", help="or a saved executable, MODEL.spe")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--measure",
        action="store_true",
        help="also run each pass on --device, and count its cycles",
    )
    models.add_model_arguments(parser)
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if executables.is_executable(args.model):
        return executables.inspect(args.model, args)
    models.require_onnx()
    from ..model import Session
    from ..model.compiler import CompiledModel

    options = device_options(args) | board_options(args)
    choices, engine = models.model_options(args), models.engine_options(args)
    if args.device != "sim" and not args.measure:
        raise ValueError("--device needs --measure")
    # This finds what is wrong with the file before a device is opened, which can take a while.
    parameters = board_engine(EngineParameters(**engine), args)
    compiled = CompiledModel(args.model, parameters, **choices)
    measured = None
    if args.measure:
        with open_device(args.device, **options, **engine) as device:
            session = Session(args.model, device, **choices)
            compiled = session.compiled
            with models.progress("pass") as progress:
                measured = session.measure(progress=progress)

    rows = [asdict(layer) for layer in compiled.layers]
    for row, cycles in zip(rows, measured or ()):
        row["measured_cycles"] = cycles
    totals = _totals(compiled, measured, parameters)
    if args.json:
        reasons = models.count_reasons(compiled.layers)
        print(json.dumps({"layers": rows, "totals": totals, "reasons": reasons}, indent=1))
    else:
        print(*_table(rows, args.measure), "", sep="\n")
        print(*_describe_totals(totals), *models.summary(compiled.layers), sep="\n")
    return 0


def _totals(
    compiled: CompiledModel, measured: Sequence[int] | None, engine: EngineParameters
) -> dict[str, Any]:
    executable = compiled.executable
    totals: dict[str, Any] = {
        "layers": models.count_places(compiled.layers),
        "cycles": sum(layer.cycles for layer in compiled.layers),
        "bytes_written": compiled.bytes_written,
        "engine_runs": len(executable.runs),
        "doorbells": len(executable.runs),
        "host_parts": len(executable.stages) - len(executable.runs),
        "device_memory": sum(executable.buffers),
    }
    if measured is not None:
        totals["measured_cycles"] = sum(measured)
    if isinstance(engine, BoardEngine):
        microseconds = 1e6 * totals.get("measured_cycles", totals["cycles"]) / engine.clock_hz
        totals["microseconds"] = round(microseconds, 1)
        totals["megabytes_per_second"] = (
            round(compiled.bytes_written / microseconds) if microseconds else 0
        )
    return totals


def _table(rows: Sequence[dict[str, Any]], measured: bool) -> list[str]:
    figures = {"nbytes": "BYTES", "cycles": "CYCLES"}
    if measured:
        figures["measured_cycles"] = "MEASURED"
    cells = [["LAYER", "OPERATOR", "PLACE", *figures.values(), ""]]
    for row in rows:
        if row["op_type"] != "Constant":
            words = [printable(row[key]) for key in ("name", "op_type", "place")]
            numbers = [f"{row[key]:,}" if row[key] else "" for key in figures]
            cells.append([*words, *numbers, printable(row["reason"] or row["note"] or "")])
    widths = [min(max(map(len, column)), _LONGEST_NAME) for column in zip(*cells)]
    aligners = [str.ljust] * 3 + [str.rjust] * len(figures) + [str.ljust]
    return [
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, line, widths)).rstrip()
        for line in cells
    ]


def _describe_totals(totals: dict[str, Any]) -> list[str]:
    counted = f", {totals['measured_cycles']:,} measured" if "measured_cycles" in totals else ""
    if "microseconds" in totals:
        counted += (
            f"; {totals['microseconds']:,} us, writing {totals['megabytes_per_second']:,} MB/s"
        )
    return [
        f"Cycles: {totals['cycles']:,} estimated{counted}",
        f"Written by the engine: {totals['bytes_written']:,} bytes",
        f"Stages: {totals['engine_runs']:,} for the engine, {totals['host_parts']:,} for the host",
        f"Doorbells: {totals['doorbells']:,}",
        f"Device memory: {totals['device_memory']:,} bytes of tensors",
    ]
