"""What a build folder's openxc7.sh asks of streampe, where openXC7 has no program for it."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..tools import ToolError
from . import fasm, flow, programs
from .database import Database


def _frames(args: argparse.Namespace) -> None:
    with args.fasm.open(encoding="utf-8") as lines:
        print(fasm.assemble(lines, Database(args.database, args.part)).frames(), end="")


def _bitstream(args: argparse.Namespace) -> None:
    if not programs.serves(args.part):
        raise ToolError(f"the open tools' database has no {args.part}; use Vivado for this part")
    if (found := programs.find()) is None:
        raise ToolError(f"there is no nextpnr for the Zynq-7000; run `{programs.INSTALL}`")
    outcome = flow.make_bitstream(found, args.part, args.clock_hz, args.top, Path(), print)
    if outcome.missed or not outcome.slack_ns:
        raise ToolError(f"timing was not met: {outcome.describe_misses()}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m streampe.synth.xc7", description=__doc__)
    steps = parser.add_subparsers(required=True, metavar="STEP")
    frames = steps.add_parser("frames", help="assemble FASM, to standard output")
    frames.add_argument("part")
    frames.add_argument("database", type=Path, help="Project X-Ray's zynq7 folder")
    frames.add_argument("fasm", type=Path)
    frames.set_defaults(run=_frames)
    bitstream = steps.add_parser("bitstream", help="run the whole flow in this folder")
    bitstream.add_argument("part")
    bitstream.add_argument("clock_hz", type=int)
    bitstream.add_argument("top")
    bitstream.set_defaults(run=_bitstream)
    args = parser.parse_args()
    try:
        args.run(args)
    except OSError as error:
        sys.exit(f"ERROR: {error}")


if __name__ == "__main__":
    main()
