"""Show what the engine would do for an ONNX model, layer by layer, or what a .spe holds."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..abi import EngineParameters
from ..abi.ddr import BoardEngine
from ..driver import open_device
from ..golden.rules.arguments import show
from . import executables, models
from .board_options import add_board_arguments, board_engine, board_options
from .build import add_operators_argument, operators_in
from .device_options import add_device_arguments, device_options
from .lists import parse_list

_LONGEST_NAME = 48
"""A longer name juts out of its column."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx", help="or a saved executable, MODEL.spe")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--measure",
        action="store_true",
        help="also run each pass on --device, and count its cycles",
    )
    add_model_arguments(parser)
    add_device_arguments(parser)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `streampe compile` has too."""
    parser.add_argument(
        "--input-shape",
        metavar="NAME=LIST",
        action="append",
        default=[],
        help="fix an input's symbolic shape, as images=1,3,320,320; a sole input needs no NAME=",
    )
    parser.add_argument("--channels-last", action="store_true", help="the host works on NHWC")
    group = parser.add_argument_group("engine")
    group.add_argument("--data-width", type=int, metavar="BITS", help="64 (the default) or 128")
    add_operators_argument(group)
    models.add_placement_arguments(parser)
    add_board_arguments(parser)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    shapes = _input_shapes(args.model, args.input_shape)
    return models.session_options(args) | {"input_shapes": shapes}


def engine_options(args: argparse.Namespace) -> dict[str, Any]:
    engine: dict[str, Any] = {} if args.data_width is None else {"data_width": args.data_width}
    if args.operators:
        engine["operators"] = operators_in(args)
    return engine


def run(args: argparse.Namespace) -> int:
    if executables.is_executable(args.model):
        return executables.inspect(args.model, args)
    models.require_onnx()
    from ..model import Session
    from ..model.compiler import CompiledModel

    options = device_options(args) | board_options(args)
    choices, engine = model_options(args), engine_options(args)
    if args.device != "sim" and not args.measure:
        raise ValueError("--device needs --measure")
    # This finds what is wrong with the file before a device is opened, which can take a while.
    parameters = board_engine(EngineParameters(**engine), args)
    plan, counted = CompiledModel(args.model, parameters, **choices), None
    if args.measure:
        with open_device(args.device, **options, **engine) as device:
            session = Session(args.model, device, **choices)
            with models.progress("pass") as progress:
                plan, counted = session.compiled, session.measure(progress=progress)

    rows, executable = [asdict(layer) for layer in plan.layers], plan.executable
    totals: dict[str, Any] = {
        "layers": models.count_places(plan.layers),
        "cycles": sum(layer.cycles for layer in plan.layers),
        "bytes_written": plan.bytes_written,
        "engine_runs": len(executable.runs),
        "doorbells": len(executable.runs),
        "host_parts": len(executable.stages) - len(executable.runs),
        "device_memory": sum(executable.buffers),
    }
    if counted is not None:
        for row, cycles in zip(rows, counted):
            row["measured_cycles"] = cycles
        totals["measured_cycles"] = sum(counted)
    if isinstance(parameters, BoardEngine):
        microseconds = 1e6 * totals.get("measured_cycles", totals["cycles"]) / parameters.clock_hz
        totals["microseconds"] = round(microseconds, 1)
        totals["megabytes_per_second"] = (
            round(plan.bytes_written / microseconds) if microseconds else 0
        )
    if args.json:
        reasons = models.count_reasons(plan.layers)
        print(json.dumps({"layers": rows, "totals": totals, "reasons": reasons}, indent=1))
    else:
        print(
            *_table(rows, args.measure),
            "",
            *_totals(totals),
            *models.summary(plan.layers),
            sep="\n",
        )
    return 0


def _input_shapes(model: str, given: Sequence[str]) -> dict[str, list[int]]:
    from ..model.files import interface

    shapes = {}
    for text in given:
        name, named, shape = text.rpartition("=")
        if not named:
            name, *others = interface(model)[0] or [""]
            if others:
                raise ValueError(f"--input-shape needs NAME=, for one of {show([name, *others])}")
        if name in shapes:
            raise ValueError(f"--input-shape is given twice for {name!r}")
        shapes[name] = parse_list("--input-shape", shape)
    return shapes


def _table(rows: Sequence[dict[str, Any]], measured: bool) -> list[str]:
    from ..driver.text import printable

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
    aligners = [*[str.ljust] * 3, *[str.rjust] * len(figures), str.ljust]
    return [
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, line, widths)).rstrip()
        for line in cells
    ]


def _totals(totals: dict[str, Any]) -> list[str]:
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
