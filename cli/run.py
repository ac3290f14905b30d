"""Run one operator, an ONNX model or a saved executable on .npy files."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from itertools import cycle
from pathlib import Path

import numpy as np

from ..abi import outputs
from ..driver import Device, Tensor, open_device
from ..driver.operators import Form, Op, Operand
from ..golden.rules.arguments import Array
from . import executables, models, npy, run_model
from .device_options import add_device_arguments, device_files, device_options
from .lists import allow_negative_lists
from .operator_options import Request, add_operator_arguments, operator_flags_in, parse_request
from .reports import describe_stats, report_stream

__all__ = ["add_arguments", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    allow_negative_lists(parser)
    # Any of these words may come through a ListAction instead, so they share one list.
    operator = parser.add_argument(
        "inputs", action="extend", metavar="OP", nargs=1, help="see below; or MODEL.onnx or .spe"
    )
    files = parser.add_argument("inputs", action="extend", metavar="IN.npy", nargs="+")
    operator.required = files.required = False
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT.npy",
        action="append",
        required=True,
        help="for split, one for each part, or one to be numbered: OUT_0.npy, OUT_1.npy, ...; "
        "for a model, one for each output; or one .npz for all",
    )
    add_operator_arguments(parser)
    models.add_placement_arguments(parser)
    add_device_arguments(parser)
    group = parser.add_argument_group("layout and traces")
    group.add_argument(
        "--channels-last",
        action="store_true",
        help="store (N, C, H, W) as (N, H, W, C) on the device; files and axes stay N, C, H, W",
    )
    group.add_argument("--aligned", action="store_true", help="also pad rows to 16 elements")
    group.add_argument("--vcd", metavar="FILE.vcd", help="simulators: write a waveform")
    group.add_argument("--timeline", metavar="FILE.svg", help="simulators: draw the bus activity")


def run(args: argparse.Namespace) -> int:
    word, *paths = args.inputs or [""]
    if executables.is_executable(word):
        return executables.run(word, paths, args)
    if run_model.is_model(word):
        return run_model.run(word, paths, args)
    return _run_operator(word, paths, args)


def _run_operator(word: str, paths: list[str], args: argparse.Namespace) -> int:
    if flags := models.placement_flags_in(args):
        raise ValueError(f"{flags[0]} is for a model, not for an operator")
    request = parse_request(word, paths, operator_flags_in(args))
    op, arrays = request.load()
    if args.aligned and not args.channels_last:
        raise ValueError("--aligned needs --channels-last")
    if args.channels_last and max(array.ndim for array in arrays) != 4:
        raise ValueError(f"--channels-last needs rank 4, but the input has shape {arrays[0].shape}")
    layout = {"channels_last": args.channels_last, "aligned": args.aligned}
    count = _count_results(op, request, layout)
    options, traces = device_options(args), _traces(args)
    names = _output_names(args.output, count, numbered=op.many)
    _protect_inputs(args, request, names, traces)

    with outputs.staged([*names, *traces.values()]) as files:
        scratch = dict(zip(traces, files[len(names) :]))
        if "vcd" in scratch:
            options["vcd"] = scratch["vcd"]
        with open_device(args.device, **options) as device:
            placed = _placed(op, lambda x: device.tensor(x, lod=request.x_lod, **layout))
            results = _run(device, placed, scratch.get("timeline"))
            per_file = [[y] for y in results] if len(names) == count else [results]
            for file, tensors in zip(files, per_file):
                npy.save(file, *(tensor.numpy() for tensor in tensors))
            stats = device.stats

    report = report_stream(names)
    for name, result in zip(cycle(names), results):
        lod = f", LoD {result.lod}" if result.lod else ""
        print(f"{name}: {result.dtype}{list(result.shape)}{lod}", file=report)
    print(describe_stats(stats), file=report)
    return 0


def _protect_inputs(
    args: argparse.Namespace, request: Request, names: list[str], traces: dict[str, str]
) -> None:
    """Refuse to overwrite a file that is read. Only an -o that itself names an array may."""
    arrays = [*request.paths, *request.argument_paths]
    numbered = [name for name in names if name not in args.output]
    outputs.require_spared(numbered, arrays, "-o")
    outputs.require_spared(names, device_files(args), "-o")
    for flag, path in traces.items():
        outputs.require_spared([path], arrays + device_files(args), f"--{flag}")


def _placed(op: Op, place: Callable[[Array], object]) -> Op:
    """Return ``op`` with ``place(array)`` for each array. Those that broadcast get one rank."""
    arrays, placed = op.operands(), copy(op)
    rank = max(1, *map(np.ndim, arrays.values())) if op.broadcasts else 0
    operands = {}
    for name, x in arrays.items():
        new_axes = (np.newaxis,) * (rank - x.ndim)
        operands[name] = place(x[new_axes])
    placed.set_operands(operands)
    return placed


def _count_results(op: Op, request: Request, layout: dict[str, bool]) -> int:
    """Apply the operator's rules before a device is opened, which can take a while."""
    if op.needs_core:
        return 1

    def operand(array: Array) -> Operand:
        return Operand.of(Form(array.shape, array.dtype, **layout), lod=request.x_lod)

    try:
        return len(_placed(op, operand).trace().results)
    except (TypeError, ValueError) as error:
        # Call an operand by its file: "x has shape" becomes "a.npy has shape".
        files = dict(zip(op.operands(), request.paths))
        message = re.sub(r"\S+(?= has )", lambda name: files.get(name[0], name[0]), str(error))
        raise type(error)(message) from None


def _traces(args: argparse.Namespace) -> dict[str, str]:
    traces = {name: vars(args)[name] for name in ("vcd", "timeline") if vars(args)[name]}
    for name in traces:
        if args.device in ("pynq", "linux", "serial"):
            raise ValueError(f"--{name} needs a simulator, not --device {args.device}")
    return traces


def _run(device: Device, op: Op, drawing: Path | None) -> list[Tensor]:
    if drawing is not None:
        from ..sim import record
    with nullcontext() if drawing is None else record(device) as timeline:
        result = device.run(op)
    if timeline is not None and drawing is not None:
        outputs.write(drawing, timeline.svg().encode())
    return result if op.many else [result]


def _output_names(given: list[str], count: int, *, numbered: bool) -> list[str]:
    if len(given) == count or (len(given) == 1 and npy.is_archive(given[0])):
        return given
    if not numbered or len(given) > 1:
        raise ValueError(f"-o is given {len(given)} times, but there are {count} results")
    outputs.require_file_name(given[0])
    path = Path(given[0])
    return [str(path.with_name(f"{path.stem}_{k}{path.suffix}")) for k in range(count)]
