"""`streampe run MODEL.onnx`: run a model on .npy and .npz files."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TextIO

import numpy as np

from ..abi import outputs
from ..driver import Device, open_device
from ..driver.text import printable
from ..golden.rules.arguments import Array, show
from . import models, npy
from .device_options import device_files, device_options
from .operator_options import operator_flags_in
from .reports import describe_stats, report_stream

_OTHER_MODEL_SUFFIXES = (
    ".ort",
    ".onnxtxt",
    ".onnxtext",
    ".textproto",
    ".txtpb",
    ".pbtxt",
    ".prototxt",
    ".json",
    ".pb",
)
"""A file with such a name is meant as a model, and reading it says what is wrong with it."""


def is_model(name: str) -> bool:
    """Return whether the first word after `streampe run` names a model, not an operator."""
    return name.lower().endswith((".onnx", *_OTHER_MODEL_SUFFIXES))


def run(model: str, sources: Sequence[str], args: argparse.Namespace) -> int:
    """``args`` has the flags of `streampe run`."""
    refuse_operator_flags(args)
    models.require_onnx()
    from ..model import Session
    from ..model.files import interface

    def start(device: Device, feeds: dict[str, Array], report: TextIO) -> Session:
        input_shapes = {name: array.shape for name, array in feeds.items()}
        session = Session(model, device, input_shapes=input_shapes, **models.session_options(args))
        print(*models.summary(session.layers), sep="\n", file=report, flush=True)
        return session

    return run_on_files(sources, args, interface(model), start, {})


def refuse_operator_flags(args: argparse.Namespace) -> None:
    flags = list(operator_flags_in(args))
    flags += [f"--{name}" for name in ("aligned", "vcd", "timeline") if vars(args)[name]]
    if flags:
        raise ValueError(f"a model takes no {flags[0]}")


def run_on_files(
    sources: Sequence[str],
    args: argparse.Namespace,
    interface: tuple[Sequence[str], Sequence[str], Sequence[str], Sequence[Any]],
    start: Callable[[Device, dict[str, Array], TextIO], Any],
    engine: dict[str, int],
) -> int:
    """Run the session, or the loaded executable, that ``start`` returns.

    ``interface`` lists its inputs, its optional inputs, its outputs and its files. ``engine`` has
    further options for the device.
    """
    targets, options = args.output, device_options(args) | engine
    input_names, optional_names, output_names, model_files = interface
    feeds = _feeds(sources, input_names, optional_names)
    archive = len(targets) == 1 and npy.is_archive(targets[0])
    if not archive and len(targets) != len(output_names):
        raise ValueError(
            f"the model has the outputs {show(output_names)}; "
            "give one -o OUT.npy for each, or one -o OUT.npz"
        )
    outputs.require_spared(targets, [*model_files, *device_files(args)], "-o")
    archives = [source for source in sources if npy.is_archive(source)]
    outputs.require_spared(targets, archives, "-o")
    report = report_stream(targets)

    with outputs.staged(targets) as files, open_device(args.device, **options) as device:
        session = start(device, feeds, report)
        with models.progress("stage") as progress:
            results = session.run(None, feeds, progress=progress)
        for name, result in zip(output_names, results):
            if not isinstance(result, np.ndarray) or result.dtype.hasobject:
                raise ValueError(f"output {name!r} is no array of numbers; use Session for it")
        if archive:
            npy.save_archive(files[0], dict(zip(output_names, results)))
        else:
            for file, result in zip(files, results):
                npy.save(file, result)

    for k, (name, result) in enumerate(zip(output_names, results)):
        form = f"{result.dtype}{list(result.shape)}"
        print(f"{targets[0 if archive else k]}: {printable(name)}, {form}", file=report)
    print(describe_stats(session.stats), file=report)
    return 0


def _feeds(
    sources: Sequence[str], names: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Array]:
    """Arrays that have names go to those inputs, and the others to the rest, in order."""
    feeds: dict[str, Array] = {}
    unnamed = []
    for source in sources:
        for name, array in _arrays(source, [*names, *optional]):
            if name is None:
                unnamed.append(array)
            elif name not in (*names, *optional):
                raise ValueError(f"{source} holds {name!r}; the inputs are {show(names)}")
            elif name in feeds:
                raise ValueError(f"input {name!r} is given twice")
            else:
                feeds[name] = array
    rest = [name for name in names if name not in feeds]
    if len(unnamed) > len(rest):
        raise ValueError(f"there are more arrays than the model's inputs, {show(names)}")
    if len(unnamed) < len(rest):
        raise ValueError(
            f"input {rest[len(unnamed)]!r} is missing; give a .npy or .npz file for it"
        )
    return feeds | dict(zip(rest, unnamed))


def _arrays(source: str, names: Sequence[str]) -> list[tuple[str | None, Array]]:
    """Load NAME=FILE.npy, FILE.npy or FILE.npz. Return each array with its name, if it has one."""
    for name in names:
        if source.startswith(f"{name}=") and not os.path.exists(source):
            return [(name, npy.load(source.removeprefix(f"{name}=")))]
    if not npy.is_archive(source):
        return [(None, npy.load(source))]
    # numpy.savez calls the arrays that it gets without names arr_0, arr_1 and so on.
    return [
        (None if name not in names and re.fullmatch(r"arr_\d+", name) else name, array)
        for name, array in npy.load_archive(source).items()
    ]
