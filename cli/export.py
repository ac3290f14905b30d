# amaranth: UnusedElaboratable=no
"""Write a stream unit or the engine as a Verilog core, or the C runtime for executables."""

from __future__ import annotations

import argparse
import inspect
import sys
from typing import Any

from ..abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ..abi.conversions import FORMATS, ROUNDINGS
from ..abi.parameters import LANES
from ..golden.rules.conversions import scale_exponent
from .build import add_core_argument, add_operators_argument, operators_in
from .lists import allow_negative_lists, integer_list, parse_lod

RAMB36_BITS = 36 * 1024

PARAMETERS = {
    "inputs": "concat, engine: inputs, 2 to 8; default: 4, or one per --input-shape",
    "outputs": "split: outputs, 2 to 8; default: 2, or one per part",
    "lanes": "stream units: elements in a beat, 1, 2, 4 or 8; default: 4",
    "element_bits": "units that move elements: any width, whole bytes in packets; default: 16",
    "dimensions": "crop: dimensions that it can cut; default: 4, or as many as --shape does",
    "depth": "sequence_expand: elements in the longest repeated sequence; default: 2048. "
    "shuffle: beats in its ring; default: 512",
    "rows": "shuffle: rows in its table; default: 512",
    "data_width": "engine: 64 or 128; default: 64",
    "address_width": "engine: 32 to 49; default: 32",
}

JOBS = {
    "concat": (("axis",), ()),
    "split": (("axis",), ("num", "sections")),
    "crop": (("offsets", "shape"), ()),
    "logical": (("op",), ("scalar",)),
    "sequence_expand": (("repeats",), ("lengths",)),
    "convert": (("source", "target"), ("scale", "zero_point", "rounding")),
    "transpose": (("axes",), ()),
    "pad": (("pad_width",), ("mode", "value")),
    "upsample": (("factors",), ()),
}
"""The options that each fixed shape needs, and those that it may have."""

MOVES = ("transpose", "pad", "upsample")
"""These always have a fixed shape."""

_FLAGS = {"source": "from", "target": "to", "cores": "core"}
"""The options whose flags have another name."""

_JOB_OPTIONS = list(
    dict.fromkeys(key for needed, optional in JOBS.values() for key in needed + optional)
)

_INTEGER_LIST: dict[str, Any] = {"type": integer_list, "metavar": "N,..."}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    allow_negative_lists(parser)
    parser.add_argument("unit", choices=[*JOBS, "shuffle", "engine", "runtime"])
    parser.add_argument(
        "-o", "--output", default="build/ip", metavar="DIR", help="default: build/ip"
    )
    parser.add_argument("--name", help="of the files and every module; default: streampe_UNIT")
    parser.add_argument(
        "--framing",
        choices=["packet", "count", "video"],
        default="packet",
        help="packet: TLAST ends a tensor (default); count: inputs have no TLAST or TKEEP; "
        "video: whole pixels in a beat, TUSER starts a frame, TLAST ends a line",
    )
    _add_parameter_arguments(parser)
    _add_fixed_shape_arguments(parser)
    _add_beat_arguments(parser)


def _add_parameter_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("parameters")
    for key, text in PARAMETERS.items():
        group.add_argument(_flag(key), type=int, metavar="N", help=text)
    group.add_argument(
        "--compare",
        action="store_const",
        const=True,
        help="logical: compare every type, not only fp16",
    )
    add_operators_argument(group)
    add_core_argument(group, "engine: add ports for the core that this describes; up to four")


def _add_fixed_shape_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "fixed shape",
        "Build in one repeating command. Shapes are in stream order, outermost first.",
    )
    group.add_argument(
        "--input-shape", nargs="+", action="extend", **_INTEGER_LIST, help="one per input"
    )
    group.add_argument("--axis", type=int, help="concat, split")
    group.add_argument("--num", type=int, help="split: the number of equal parts")
    group.add_argument(
        "--sections", **_INTEGER_LIST, help="split: the parts' extents; one may be -1"
    )
    group.add_argument("--offsets", **_INTEGER_LIST, help="crop: one per dimension")
    group.add_argument(
        "--shape", **_INTEGER_LIST, help="crop: one per dimension; -1 reaches to the end"
    )
    operations = ", ".join(LOGICAL_TABLES | COMPARE_TABLES)
    group.add_argument("--op", help=f"logical: {operations}")
    group.add_argument("--scalar", type=float, help="logical: a constant in place of the stream y")
    group.add_argument(
        "--repeats", **_INTEGER_LIST, help="sequence_expand: one for all, or one each"
    )
    group.add_argument(
        "--lengths", **_INTEGER_LIST, help="sequence_expand: rows in each sequence; default: 1"
    )
    group.add_argument("--from", dest="source", choices=FORMATS, help="convert: the input's type")
    group.add_argument("--to", dest="target", choices=FORMATS, help="convert: the output's type")
    group.add_argument("--scale", type=float, help="convert: 2**n, an integer's step; default: 1")
    group.add_argument("--zero-point", type=int, metavar="N", help="convert to 8 bits; default: 0")
    group.add_argument(
        "--rounding", choices=ROUNDINGS, help="convert to an integer; default: half_even"
    )
    group.add_argument(
        "--axes", **_INTEGER_LIST, help="transpose: the input's dimensions, in their new order"
    )
    group.add_argument("--pad-width", metavar="N,...", help="pad: before and after each dimension")
    group.add_argument("--mode", help="pad: constant (default), edge, reflect or wrap")
    group.add_argument(
        "--value",
        type=_bits,
        metavar="BITS",
        help="pad: the constant as an integer, so 0x3c00 for fp16 1.0",
    )
    group.add_argument("--factors", **_INTEGER_LIST, help="upsample: one per dimension")


def _add_beat_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("beats", "Give each port of a fixed shape its own width.")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument(
        "--beats",
        **_INTEGER_LIST,
        help="count: elements in a beat, as FINN's SIMD; for all ports, or inputs then outputs",
    )
    choice.add_argument(
        "--pixels",
        type=int,
        metavar="N",
        help="count: N times each port's innermost extent, 1 for hls4ml; "
        "video: pixels a clock, 1, 2, 4 or 8",
    )


def run(args: argparse.Namespace) -> int:
    if args.unit == "runtime":
        return _export_runtime(args)
    from ..synth.cores import read_description
    from ..synth.ip import UNITS, export
    from ..synth.verilog import memory_bits

    kind, parameters = UNITS[args.unit], _given(args, [*PARAMETERS, "compare"])
    if args.operators is not None:
        parameters["operators"] = operators_in(args)
    if args.core is not None:
        parameters["cores"] = [read_description(path).parameters for path in args.core]
    _refuse_others(args, parameters, inspect.signature(kind).parameters)
    core = _core(args, kind, parameters, _job(args))
    paths = export(core, args.output, name=args.name)
    print(*paths, sep="\n")
    # Standard output holds the files alone, for scripts.
    bits = memory_bits(paths[0].read_text(encoding="utf-8"))
    print(f"Memory: {bits:,} bits ({bits / RAMB36_BITS:,.1f} RAMB36's worth)", file=sys.stderr)
    return 0


def _export_runtime(args: argparse.Namespace) -> int:
    from ..driver.runtime.c import export

    options = [key for key in vars(args) if key not in ("unit", "output", "framing", "_run")]
    _refuse_others(args, _given(args, options), ())
    _refuse_fixed_shape(args)
    print(*export(args.output), sep="\n")
    return 0


def _core(args: argparse.Namespace, kind: type, parameters: Any, job: Any) -> Any:
    """Return the component to export: a unit, inside the adapters that the options ask for."""
    from ..hdl.adapters import CountFraming, Layer

    if args.framing == "video":
        return _video_core(args, kind, parameters, job)
    shapes, beats = args.input_shape, _given(args, ["beats", "pixels"])
    if shapes and not beats and _lanes_mean_beats(args):
        beats = {"beats": parameters.pop("lanes")}
    if beats:
        if flags := _sizing_flags(parameters):
            raise ValueError(f"a core with its own beats sizes itself: leave out {flags[0]}")
        return Layer(kind, *shapes, **parameters, **beats, **job)
    core = _fixed(args, kind, parameters, job) if shapes else kind(**parameters)
    return CountFraming(core) if args.framing == "count" else core


def _video_core(args: argparse.Namespace, kind: type, parameters: Any, job: Any) -> Any:
    """A shape is (rows, columns, channels), or (rows, columns) with one channel."""
    from ..hdl.adapters import Layer, VideoFraming
    from ..hdl.adapters.folding import lanes_for

    shapes = args.input_shape
    pixels = 1 if args.pixels is None else args.pixels
    if _sizing_flags(parameters):
        channels = sum(shape[-1] if len(shape) > 2 else 1 for shape in shapes)
        parameters.setdefault("lanes", lanes_for(pixels * channels))
        return VideoFraming(_fixed(args, kind, parameters, job), pixels=pixels)
    beats = {"pixels": pixels} if len(shapes[0]) > 2 else {"beats": pixels}
    return VideoFraming(Layer(kind, *shapes, **parameters, **beats, **job), pixels=pixels)


def _lanes_mean_beats(args: argparse.Namespace) -> bool:
    """With count framing, a number of --lanes that no unit has is taken as --beats."""
    return args.framing == "count" and args.lanes not in (None, *LANES)


def _sizing_flags(parameters: Any) -> list[str]:
    """Return the flags given that size a unit, which a ``Layer`` would do by itself."""
    return [_flag(key) for key in parameters if key != "element_bits"]


def _fixed(args: argparse.Namespace, kind: type, parameters: Any, job: Any) -> Any:
    from ..hdl.adapters.fixed import FixedShape, unit_parameters

    if args.unit in MOVES:
        return kind(*args.input_shape, **parameters, **job)
    unit = kind(**unit_parameters(kind, args.input_shape, job) | parameters)
    return FixedShape(unit, *args.input_shape, **job)


def _bits(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"give the element's bits as an integer, like 0, -128 or 0xfc00, not {text!r}"
        ) from None


def _flag(key: str) -> str:
    return "--" + _FLAGS.get(key, key).replace("_", "-")


def _given(args: argparse.Namespace, keys: Any) -> dict[str, Any]:
    return {key: getattr(args, key) for key in keys if getattr(args, key) is not None}


def _refuse_others(args: argparse.Namespace, given: Any, allowed: Any) -> None:
    if others := [_flag(key) for key in given if key not in allowed]:
        raise ValueError(f"{args.unit} takes no {' or '.join(others)}")


def _job(args: argparse.Namespace) -> dict[str, Any]:
    """Check the options of the fixed shape, and return them as the unit's keyword arguments."""
    if args.unit not in JOBS:
        _refuse_fixed_shape(args)
        return {}
    job = _given(args, _JOB_OPTIONS)
    needed, optional = JOBS[args.unit]
    _refuse_others(args, job, needed + optional)
    if args.unit in MOVES and len(args.input_shape or ()) > 1:
        raise ValueError(f"{args.unit} takes 1 input shape, not {len(args.input_shape)}")
    _check_framing(args)
    cause = _flag_needing_fixed_shape(args)
    if job or args.input_shape or cause or args.unit in MOVES:
        missing = [_flag(key) for key in ("input_shape", *needed) if getattr(args, key) is None]
        if missing:
            what = cause or "a fixed shape"
            raise ValueError(f"{what} for {args.unit} needs {' and '.join(missing)}")
    if "scale" in job:
        job["exponent"] = scale_exponent(job.pop("scale"))
    if "pad_width" in job:  # Both 1,2,3,4 and [[1, 2], [3, 4]] give the second.
        widths = [n for pair in parse_lod("--pad-width", job["pad_width"]) for n in pair]
        job["pad_width"] = [widths[at : at + 2] for at in range(0, len(widths), 2)]
    return job


def _refuse_fixed_shape(args: argparse.Namespace) -> None:
    """Raise for any option of a fixed shape, and for a framing that the unit lacks."""
    given = list(_given(args, ["input_shape", *_JOB_OPTIONS]))
    framings = ["packet", "count"] if args.unit == "shuffle" else ["packet"]
    if args.framing not in framings:
        given.append("framing")
    given.extend(_given(args, ["beats", "pixels"]))
    _refuse_others(args, given, ())


def _check_framing(args: argparse.Namespace) -> None:
    if args.framing == "video" and args.unit in ("logical", "sequence_expand"):
        raise ValueError(f"--framing video is for units that take and give pixels, not {args.unit}")
    if args.beats is not None and args.framing != "count":
        raise ValueError("--beats needs --framing count")
    if args.pixels is not None and args.framing == "packet":
        raise ValueError("--pixels needs --framing count or video")


def _flag_needing_fixed_shape(args: argparse.Namespace) -> str | None:
    if args.framing == "video":
        return "--framing video"
    if args.beats is not None:
        return "--beats"
    if args.pixels is not None:
        return "--pixels"
    if _lanes_mean_beats(args):
        return f"--lanes {args.lanes}"
    return None
