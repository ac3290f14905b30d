"""Compile an ONNX model to a file that a board runs with numpy alone, or from C."""

from __future__ import annotations

import argparse

from ..abi import EngineParameters, outputs
from ..driver.tracing import planning_engine
from . import executables, models
from .board_options import board_engine
from .reports import report_stream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument("-o", "--output", metavar="MODEL.spe", required=True)
    parser.add_argument(
        "--manifest", metavar="PATH", help="compile for the engine and the board of this build"
    )
    models.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = models.engine_options(args)
    if args.manifest is None:
        engine = board_engine(EngineParameters(**options), args)
    elif options or args.board is not None or args.clock is not None:
        raise ValueError("--manifest gives the engine and the board: leave out their other options")
    else:
        engine = planning_engine(args.manifest)
    models.require_onnx()
    from ..model import compile_model
    from ..model.files import interface

    manifest = [args.manifest] if args.manifest else []
    outputs.require_spared([args.output], [*interface(args.model).files, *manifest], "-o")
    with outputs.staged([args.output]) as [file]:
        executable = compile_model(args.model, engine=engine, **models.model_options(args))
        outputs.write(file, executable.to_bytes())
    print(*executables.summary(executable), sep="\n", file=report_stream([args.output]))
    return 0
