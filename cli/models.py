"""The options and reports that `streampe inspect`, `compile` and `run` share for a model."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ..driver.text import printable
from ..golden.rules.arguments import show
from .board_options import add_board_arguments
from .build import add_operators_argument, operators_in
from .lists import parse_list

PLACES = {
    "logic": "in logic",
    "view": "as views",
    "constant": "constant",
    "host": "on the host",
    "unused": "unused",
}


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `streampe inspect` and `streampe compile`."""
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
    add_placement_arguments(parser)
    add_board_arguments(parser)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    shapes = _input_shapes(args.model, args.input_shape)
    return session_options(args) | {"input_shapes": shapes}


def engine_options(args: argparse.Namespace) -> dict[str, Any]:
    engine: dict[str, Any] = {} if args.data_width is None else {"data_width": args.data_width}
    if args.operators:
        engine["operators"] = operators_in(args)
    return engine


def _input_shapes(model: str, given: Sequence[str]) -> dict[str, list[int]]:
    from ..model.files import interface

    shapes = {}
    for text in given:
        name, equals_sign, shape = text.rpartition("=")
        if not equals_sign:
            name, *others = interface(model).inputs or [""]
            if others:
                raise ValueError(f"--input-shape needs NAME=, for one of {show([name, *others])}")
        if name in shapes:
            raise ValueError(f"--input-shape is given twice for {name!r}")
        shapes[name] = parse_list("--input-shape", shape)
    return shapes


def add_placement_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what a model leaves to the host")
    group.add_argument(
        "--min-bytes",
        type=int,
        metavar="N",
        help="moves of fewer bytes that would cut a part of the host's in two (default: 32768)",
    )
    group.add_argument(
        "--on-host",
        metavar="NAME",
        action="append",
        default=[],
        help="this node, or every node of this operator; may be repeated",
    )


def placement_flags_in(args: argparse.Namespace) -> list[str]:
    given = {"--min-bytes": args.min_bytes is not None, "--on-host": args.on_host}
    return [flag for flag, is_given in given.items() if is_given]


def session_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments, but for the shapes, with which a model is compiled."""
    return {name: vars(args)[name] for name in ("channels_last", "min_bytes", "on_host")}


def has_onnx() -> bool:
    return all(map(find_spec, ("onnx", "onnxruntime", "onnx_ir")))


def require_onnx() -> None:
    if not has_onnx():
        raise ValueError("models need the onnx extra: pip install 'streampe[onnx]'")


def count_places(layers: Sequence[Any]) -> dict[str, int]:
    """A layer that no output needs counts as unused, and not as one in logic."""
    counts = Counter("unused" if layer.note == "unused" else layer.place for layer in layers)
    return {place: counts[place] for place in PLACES}


def count_reasons(layers: Sequence[Any]) -> dict[str, dict[str, int]]:
    """Return how many of each operator the host runs, by reason, the commonest first."""
    reasons: dict[str, dict[str, int]] = {}
    pairs = Counter((layer.reason, layer.op_type) for layer in layers if layer.reason)
    for (reason, op_type), count in pairs.most_common():
        reasons.setdefault(reason, {})[op_type] = count
    return reasons


def summary(layers: Sequence[Any]) -> list[str]:
    """Return lines that say where the layers run, and why the host gets its share."""
    places = [f"{n:,} {PLACES[place]}" for place, n in count_places(layers).items() if n]
    lines = [f"Layers: {', '.join(places) or 'none'}"]
    for reason, counts in count_reasons(layers).items():
        listed = ", ".join(f"{n:,} {printable(op_type)}" for op_type, n in counts.items())
        lines.append(f"On the host, as {reason}: {listed}")
    return lines


@contextmanager
def progress(noun: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a ``progress`` function for a session."""
    from ..sim.progress import ProgressReporter

    reporter = ProgressReporter()
    try:
        yield lambda index, count: reporter.update(f"{noun} {index + 1:,} of {count:,}")
    finally:
        reporter.finish()
