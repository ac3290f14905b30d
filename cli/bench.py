"""Measure cycles against the bus limit, the host's costs and the simulators' speed."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path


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
    parser.add_argument("--quick", action="store_true", help="leave out the large workloads")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="NAME",
        help="run just these workloads; * and ? are wildcards",
    )
    parser.add_argument("--check", action="store_true", help="fail if a count is over its limit")


def run(args: argparse.Namespace) -> int:
    from ..sim.benchmark import chart, cycles, report
    from ..sim.options import require_file_path
    from ..sim.progress import Progress

    for option, path in ("--json", args.json), ("--chart", args.chart):
        if path is not None:
            require_file_path(option, path)
    workloads = report.select(args.only, quick=args.quick)
    if not workloads:
        raise ValueError("--quick leaves out every workload that --only names")
    if args.chart and not any(workload.peers for workload in workloads):
        raise ValueError("--chart needs a workload on which the other cores were measured")

    synthesis: report.Results = {}
    if args.synth:  # First, so that a missing tool shows at once.
        from ..synth.measure import measure_all

        progress = Progress()
        synthesis["synthesis"] = measure_all(
            clock=True, progress=lambda name: progress.notice(f"synthesising {name}")
        )
    results = report.measure(workloads, only_workloads=bool(args.only)) | synthesis

    text = json.dumps(results, indent=2) + "\n"
    sys.stdout.write(text if args.json == "-" else "\n".join(report.describe(results)) + "\n")
    if args.json not in (None, "-"):
        Path(args.json).write_text(text, encoding="utf-8")
    if args.chart:
        picture = chart.chart(results["workloads"][cycles.DEFAULT.name])
        Path(args.chart).write_text(picture, encoding="utf-8")
    return int(args.check and bool(report.misses(results)))
