"""Measure cycles against the bus limit, the host's costs and the simulators' speed."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

from ..abi import EngineParameters, outputs
from .board_options import add_board_arguments, board_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", nargs="?", const="-", metavar="FILE", help="write JSON to FILE, or print it"
    )
    parser.add_argument(
        "--chart", metavar="FILE.svg", help="draw the shares beside other DMA cores'"
    )
    parser.add_argument(
        "--synth", action="store_true", help="also measure area and clock; needs the synth extra"
    )
    parser.add_argument(
        "--processor",
        action="store_true",
        help="also count numpy's and the driver's ARM instructions; fetches QEMU from Debian",
    )
    parser.add_argument(
        "--quick", action="store_true", help="leave out the large workloads and jobs"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="NAME",
        help="run just these workloads; * and ? are wildcards",
    )
    parser.add_argument("--check", action="store_true", help="fail if a figure is over its limit")
    add_board_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ..benchmark import chart, cycles, report, text
    from ..sim.device.board import choose_board

    workloads = report.select(args.only, quick=args.quick)
    if not workloads:
        raise ValueError("--quick leaves out every workload that --only names")
    board = choose_board(EngineParameters(), **board_options(args))
    board_setup = None if board is None else cycles.BenchSetup.on(board)
    if args.chart and board_setup:
        raise ValueError("--chart cannot go with --board: the peers ran on the default memory")
    if args.chart and not any(workload.name in chart.CHARTED for workload in workloads):
        raise ValueError(f"--chart needs a workload among {', '.join(chart.CHARTED)}")

    names = {"json": None if args.json == "-" else args.json, "chart": args.chart}
    names = {option: name for option, name in names.items() if name is not None}
    with outputs.staged(list(names.values())) as files:
        # These come first, so that a missing tool shows at once.
        extras = _synthesise() if args.synth else {}
        if args.processor:
            extras |= _count_instructions(board_setup or cycles.PYNQ_Z2)
        results = report.measure(
            workloads,
            only_workloads=bool(args.only or board_setup),
            quick=args.quick,
            configurations=[board_setup] if board_setup else [],
        )
        results |= extras
        texts = {"json": json.dumps(results, indent=2) + "\n"}
        if args.chart:
            texts["chart"] = chart.chart(results["workloads"])
        description = "\n".join(text.describe(results)) + "\n"
        sys.stdout.write(texts["json"] if args.json == "-" else description)
        for option, file in zip(names, files):
            outputs.write(file, texts[option].encode())
    return 1 if args.check and report.misses(results) else 0


def _synthesise() -> dict[str, Any]:
    from ..sim.progress import ProgressReporter
    from ..synth.measure import measure_all

    notice = ProgressReporter().notice
    return {"synthesis": measure_all(clock=True, progress=lambda n: notice(f"synthesising {n}"))}


def _count_instructions(configuration: Any) -> dict[str, Any]:
    from ..benchmark.processor.estimates import measure_processor
    from ..sim.progress import ProgressReporter

    return {"processor": measure_processor(configuration, ProgressReporter())}
