"""Run one operator on .npy files."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ..driver import CropPE, Device, Tensor, open_device
from ..golden import shapes
from ..golden.shapes import Array
from . import npy, outputs
from .device_options import add_device_arguments, device_options
from .lists import ListAction, allow_negative_lists, parse_list, parse_lod

__all__ = ["add_arguments", "run"]

Call = Callable[[Device, list[Any]], Tensor | list[Tensor]]
"""Runs the operator on its operands."""

_OPTIONS = {
    "concat": ("axis",),
    "crop": ("axis", "offsets", "shape"),
    "slice": ("axes", "starts", "ends", "steps", "decrease_axis"),
    "split": ("axis", "num", "sections"),
    "sequence_expand": ("x_lod", "y_lod", "ref_level"),
    **{f"logical_{op}": ("dtype",) for op in LOGICAL_TABLES},
    **dict.fromkeys(COMPARE_TABLES, ("dtype", "scalar")),
}
"""The options that each operator takes."""

_LISTS = {
    "offsets": "crop: the first position kept in each dimension",
    "shape": "crop: the extents kept; -1 keeps the rest",
    "axes": "slice: the dimensions to cut",
    "starts": "slice: where to start along each of --axes",
    "ends": "slice: where to end",
    "steps": "slice: positive steps (default: 1)",
    "decrease_axis": "slice: dimensions of extent 1 to drop",
    "sections": "split: the parts' extents; one may be -1",
    "y_lod": "sequence_expand: offsets that give the repeats, as 0,2,5 or [[0,1,2],[0,2,5]]",
    "x_lod": "sequence_expand: where the input's sequences start (default: one a row)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    allow_negative_lists(parser)
    parser.add_argument("op", metavar="OP", help=", ".join(_OPTIONS))
    inputs = parser.add_argument("inputs", metavar="IN.npy", nargs="+", action="extend")
    inputs.required = False  # They may reach us through a ListAction instead.
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT.npy",
        action="append",
        required=True,
        help="for split, one for each part, or one to be numbered: OUT_0.npy, OUT_1.npy, ...",
    )

    group = parser.add_argument_group("operators", 'Type a list as 1,2 or as "[1, 2]".')
    group.add_argument(
        "--axis",
        type=int,
        help="concat, split: the dimension (default: 0); "
        "crop: where shorter --offsets and --shape start (default: 2)",
    )
    for name, text in _LISTS.items():
        group.add_argument(_flag(name), metavar="LIST", action=ListAction, help=text)
    group.add_argument("--num", type=int, help="split: the number of equal parts")
    group.add_argument("--ref-level", type=int, help="sequence_expand: the level of --y-lod")
    group.add_argument("--scalar", type=float, help="compare: a number in place of the second file")
    group.add_argument("--dtype", choices=["bool", "float16"], help="logical, compare: the result")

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
    op, values = _operator(args)
    arrays = _load(op, args.inputs or [], "scalar" in values)
    call, count = _check(op, arrays, values)
    if args.aligned and not args.channels_last:
        raise ValueError("--aligned needs --channels-last")
    if args.channels_last and max(array.ndim for array in arrays) != 4:
        raise ValueError(f"--channels-last needs rank 4, but the input has shape {arrays[0].shape}")
    options = device_options(args)
    names = _output_names(args.output, count, numbered=op == "split")
    traces = {name: vars(args)[name] for name in ("vcd", "timeline") if vars(args)[name]}
    for name, path in traces.items():
        if args.device in ("pynq", "linux", "serial"):
            raise ValueError(f"--{name} needs a simulator, not --device {args.device}")
        if Path(path).exists() and any(map(Path(path).samefile, args.inputs)):
            raise ValueError(f"--{name} would overwrite the input {path}")

    with outputs.staged([*names, *traces.values()]) as files:
        scratch = dict(zip(traces, files[count:]))
        if "vcd" in scratch:
            options["vcd"] = scratch["vcd"]
        with open_device(args.device, **options) as device:
            layout = {"channels_last": args.channels_last, "aligned": args.aligned}
            operands = [
                device.tensor(array, lod=values.get("x_lod"), **layout)
                if array.ndim == 4 or (array.ndim and not args.channels_last)
                else array
                for array in arrays
            ]
            results = _run(call, device, operands, scratch.get("timeline"))
            for file, result in zip(files, results):
                npy.save(file, result.numpy())
            stats = device.stats

    # The report must not end up in the middle of an array that goes to standard output.
    report = sys.stderr if any(map(outputs.is_standard_output, names)) else sys.stdout
    for name, result in zip(names, results):
        lod = f", LoD {result.lod}" if result.lod else ""
        print(f"{name}: {result.dtype}{list(result.shape)}{lod}", file=report)
    beats = f"{stats.read_beats:,} words read, {stats.write_beats:,} written"
    print(f"{stats.cycles:,} cycles, {beats}", file=report)
    return 0


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _operator(args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    """Return the operator's full name, and the options given for it."""
    op = args.op.replace("-", "_")
    op = f"logical_{op}" if op in LOGICAL_TABLES else op
    if op not in _OPTIONS:
        raise ValueError(f"OP must be one of {', '.join(_OPTIONS)}, not {args.op!r}")
    values = {}
    for name, value in vars(args).items():
        if value is None or not any(name in names for names in _OPTIONS.values()):
            continue
        if name not in _OPTIONS[op]:
            raise ValueError(
                f"{op} takes no {_flag(name)}; it takes {', '.join(map(_flag, _OPTIONS[op]))}"
            )
        parse = parse_lod if name.endswith("_lod") else parse_list
        values[name] = parse(_flag(name), value) if name in _LISTS else value
    return op, values


def _load(op: str, paths: list[str], scalar: bool) -> list[Array]:
    binary = "dtype" in _OPTIONS[op] and op != "logical_not" and not scalar
    if not paths or (op != "concat" and len(paths) != 1 + binary):
        wanted = {"concat": "input files"}.get(
            op, "two input files" if binary else "one input file"
        )
        other = ", or one and --scalar" if binary and op in COMPARE_TABLES else ""
        raise ValueError(f"{op} takes {wanted}{other}, but {len(paths)} were given")
    arrays = [npy.load(path) for path in paths]
    shapes.common_type({path: array.dtype for path, array in zip(paths, arrays)})
    return arrays


def _check(op: str, arrays: list[Array], values: dict[str, Any]) -> tuple[Call, int]:
    """Apply the operator's rules before a device is opened, which can take a while.

    Returns the call and the number of its results.
    """

    def need(*names: str) -> list[Any]:
        if missing := [_flag(name) for name in names if name not in values]:
            raise ValueError(f"{op} needs {' and '.join(missing)}")
        return [values[name] for name in names]

    shape, axis = arrays[0].shape, values.get("axis", 2 if op == "crop" else 0)
    if op == "concat":
        shapes.concat_shape([array.shape for array in arrays], axis)
        return lambda device, operands: device.concat(operands, axis), 1
    if op == "crop":
        shapes.caffe_window(shape, axis, *need("offsets", "shape"))
        return lambda device, operands: _crop(CropPE(device, input=operands[0], **values)), 1
    if op == "slice":
        axes, starts, ends = need("axes", "starts", "ends")
        window = shapes.slice_window(shape, axes, starts, ends, values.get("steps"))
        shapes.decreased_shape(shapes.window_shape(window), values.get("decrease_axis"))
        return lambda device, operands: device.slice(operands[0], **values), 1
    if op == "split":
        if ("num" in values) == ("sections" in values):
            raise ValueError("split needs either --num or --sections")
        parts = values["num" if "num" in values else "sections"]
        count = len(shapes.split_windows(shape, parts, axis))
        return lambda device, operands: device.split(operands[0], parts, axis), count
    if op == "sequence_expand":
        (y_lod,), level = need("y_lod"), values.get("ref_level", -1)
        shapes.expansion(shape, y_lod, level, values.get("x_lod"))
        return lambda device, operands: device.sequence_expand(operands[0], y_lod, level), 1
    if op in COMPARE_TABLES:
        shapes.require_float16("the input", arrays[0].dtype)
    shapes.broadcast_shape(*(array.shape for array in arrays))
    scalar, dtype = [values["scalar"]] if "scalar" in values else [], values.get("dtype", bool)
    return lambda device, operands: getattr(device, op)(*operands, *scalar, dtype=dtype), 1


def _crop(pe: CropPE) -> Tensor:
    pe.apply()
    pe.dispatch()
    assert pe.param.output is not None
    return pe.param.output


def _run(call: Call, device: Device, operands: list[Any], drawing: Path | None) -> list[Tensor]:
    if drawing is not None:
        from ..sim import record
    with nullcontext() if drawing is None else record(device) as timeline:
        result = call(device, operands)
    if timeline is not None and drawing is not None:
        outputs.write(drawing, timeline.svg().encode())
    return result if isinstance(result, list) else [result]


def _output_names(given: list[str], count: int, *, numbered: bool) -> list[str]:
    if len(given) == count:
        return given
    if not numbered or len(given) > 1:
        raise ValueError(f"-o is given {len(given)} times, but there are {count} results")
    outputs.require_file_name(given[0])
    path = Path(given[0])
    return [str(path.with_name(f"{path.stem}_{k}{path.suffix}")) for k in range(count)]
