# amaranth: UnusedElaboratable=no
"""Write a stream unit or the engine as a Verilog core, with a C header and packaging files."""

from __future__ import annotations

import argparse
import inspect
from typing import Any

from ..abi import OPERATORS
from ..abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ..abi.parameters import LANES
from .build import add_operators_argument, operators_in
from .lists import allow_negative_lists, integer_list

PARAMETERS = {
    "inputs": "concat, engine: inputs, 2 to 8; default: 4, or one per --input-shape",
    "lanes": "stream units: elements in a beat, 1, 2, 4 or 8; default: 4, or enough for a pixel",
    "element_bits": "concat, crop, sequence_expand: 8 or 16; default: 16",
    "dimensions": "crop: dimensions that it can cut; default: 4, or as many as --shape does",
    "depth": "sequence_expand: elements in the longest repeated sequence; default: 2048",
    "data_width": "engine: 64 or 128; default: 64",
    "address_width": "engine: 32 to 49; default: 32",
}

JOBS = {
    "concat": (("axis",), ()),
    "crop": (("offsets", "shape"), ()),
    "logical": (("op",), ("scalar",)),
    "sequence_expand": (("repeats",), ("lengths",)),
}
"""The options that each fixed shape needs, and those that it may have."""

_JOB_OPTIONS = [key for needed, optional in JOBS.values() for key in needed + optional]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    allow_negative_lists(parser)
    parser.add_argument("unit", choices=[*OPERATORS, "engine"])
    parser.add_argument(
        "-o", "--output", default="build/ip", metavar="DIR", help="default: build/ip"
    )
    parser.add_argument("--name", help="of the files and every module; default: streampe_UNIT")
    parser.add_argument(
        "--framing",
        choices=["packet", "count", "video"],
        default="packet",
        help="packet: TLAST ends a tensor (default); count: inputs have no TLAST or TKEEP; "
        "video: a pixel a beat, TUSER starts a frame, TLAST ends a line",
    )

    group = parser.add_argument_group("parameters")
    for key, text in PARAMETERS.items():
        group.add_argument(_flag(key), type=int, metavar="N", help=text)
    add_operators_argument(group)

    group = parser.add_argument_group(
        "fixed shape",
        "Build in one repeating command. Shapes are in stream order, outermost first.",
    )
    lists: dict[str, Any] = {"type": integer_list, "metavar": "N,..."}
    group.add_argument("--input-shape", nargs="+", action="extend", **lists, help="one per input")
    group.add_argument("--axis", type=int, help="concat")
    group.add_argument("--offsets", **lists, help="crop: one per dimension")
    group.add_argument("--shape", **lists, help="crop: one per dimension; -1 reaches to the end")
    operations = ", ".join(LOGICAL_TABLES | COMPARE_TABLES)
    group.add_argument("--op", help=f"logical: {operations}")
    group.add_argument("--scalar", type=float, help="logical: a constant in place of the stream y")
    group.add_argument("--repeats", **lists, help="sequence_expand: one for all, or one each")
    group.add_argument(
        "--lengths", **lists, help="sequence_expand: rows in each sequence; default: 1"
    )


def run(args: argparse.Namespace) -> int:
    from ..hdl.adapters import CountFraming, FixedShape, VideoFraming
    from ..synth.ip import UNITS, export

    parameters = _given(args, PARAMETERS)
    if args.operators is not None:
        parameters["operators"] = operators_in(args)
    _refuse_others(args, parameters, inspect.signature(UNITS[args.unit]).parameters)
    job = _job(args)

    core = UNITS[args.unit](**_fitting_parameters(args) | parameters)
    if args.input_shape:
        core = FixedShape(core, *args.input_shape, **job)
    if args.framing != "packet":
        core = {"count": CountFraming, "video": VideoFraming}[args.framing](core)
    for path in export(core, args.output, name=args.name):
        print(path)
    return 0


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _given(args: argparse.Namespace, keys: Any) -> dict[str, Any]:
    return {key: getattr(args, key) for key in keys if getattr(args, key) is not None}


def _refuse_others(args: argparse.Namespace, given: Any, allowed: Any) -> None:
    if others := [_flag(key) for key in given if key not in allowed]:
        raise ValueError(f"{args.unit} takes no {' or '.join(others)}")


def _job(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options of the fixed shape, if they make one that suits the framing."""
    job = _given(args, _JOB_OPTIONS)
    if args.unit == "engine":
        framing = ["framing"] * (args.framing != "packet")
        _refuse_others(args, [*_given(args, ["input_shape"]), *job, *framing], ())
        return job
    needed, optional = JOBS[args.unit]
    _refuse_others(args, job, needed + optional)
    if args.framing == "video" and args.unit not in ("concat", "crop"):
        raise ValueError(f"--framing video is for concat and crop, not {args.unit}")
    if job or args.input_shape or args.framing == "video":
        missing = [_flag(key) for key in ("input_shape", *needed) if getattr(args, key) is None]
        if missing:
            what = "--framing video" if args.framing == "video" else "a fixed shape"
            raise ValueError(f"{what} for {args.unit} needs {' and '.join(missing)}")
    return job


def _fitting_parameters(args: argparse.Namespace) -> dict[str, int]:
    """Return the parameters that follow from a fixed shape, where the user gave none."""
    shapes, fitting = args.input_shape, {}
    if shapes and args.unit == "concat":
        if len(shapes) < 2:
            raise ValueError("concat needs an --input-shape for each of at least 2 inputs")
        fitting["inputs"] = len(shapes)
    if shapes and args.unit == "crop":
        spans = zip(shapes[0], args.offsets, args.shape)
        fitting["dimensions"] = max(sum(at > 0 or n not in (-1, size) for size, at, n in spans), 1)
    if args.framing == "video":
        channels = [shape[-1] if len(shape) > 2 else 1 for shape in shapes]
        joins_channels = len(shapes[0]) > 2 and args.axis in (-1, len(shapes[0]) - 1)
        widest = sum(channels) if joins_channels else max(channels)
        fitting["lanes"] = next((lanes for lanes in LANES if lanes >= widest), LANES[-1])
    return fitting
