"""Compile an ONNX model to a file that a board runs with numpy alone, or from C."""

from __future__ import annotations

import argparse
import sys

from ..abi import EngineParameters, outputs
from ..driver.tracing import planning_engine
from . import executables, models
from .board_options import board_engine
from .inspect import add_model_arguments, engine_options, model_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument("-o", "--output", metavar="MODEL.spe", required=True)
    parser.add_argument(
        "--manifest", metavar="PATH", help="compile for the engine and the board of this build"
    )
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = engine_options(args)
    if args.manifest is None:
        engine = board_engine(EngineParameters(**options), args)
    elif options or args.board is not None or args.clock is not None:
        raise ValueError("--manifest gives the engine and the board: leave out their other options")
    else:
        engine = planning_engine(args.manifest)
    models.require_onnx()
    from ..model import compile_model
    from ..model.files import interface

    *_, model_files = interface(args.model)
    outputs.require_spared([args.output], [*model_files, *filter(None, [args.manifest])], "-o")
    with outputs.staged([args.output]) as [file]:
        executable = compile_model(args.model, engine=engine, **model_options(args))
        outputs.write(file, executable.to_bytes())
    report = sys.stderr if outputs.is_standard_output(args.output) else sys.stdout
    print(*executables.summary(executable), sep="\n", file=report)
    return 0
