"""Run the selftest, or your own script, on a virtual Zynq board under Debian's kernel."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path

from ..abi.zynq import ZYNQ_FAMILIES, ZYNQMP
from .build import add_operators_argument, operators_in
from .toolchain import add_mirror_arguments

SELFTEST = "streampe selftest --device linux --timeout 120 --patience 0.2"
"""The engine is as slow as its simulation, and that depends on how busy the host is."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--family", choices=ZYNQ_FAMILIES, default=ZYNQMP.name, help="default: %(default)s"
    )
    parser.add_argument(
        "--copy",
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder to put beside the script; may be repeated",
    )
    parser.add_argument("--shell", metavar="COMMAND", help="run this instead of a script")
    parser.add_argument(
        "--kernel-arguments", default="", metavar="TEXT", help="such as cma=256M; default: cma=128M"
    )
    add_operators_argument(parser)
    add_mirror_arguments(parser)
    parser.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT [ARGUMENT...]",
        help='a Python script, which opens the device "linux"; default: the selftest',
    )


def run(args: argparse.Namespace) -> int:
    from ..sim.virtual import VirtualBoard

    files, command = list(args.copy), SELFTEST if args.shell is None else args.shell
    if args.script:
        script, *arguments = args.script
        if args.shell is not None:
            raise ValueError("give a script or --shell, not both")
        if not Path(script).is_file():
            raise ValueError(f"there is no script {script!r}")
        files.append(script)
        command = shlex.join(["python3", f"./{Path(script).name}", *arguments])

    def show(output: bytes) -> None:
        sys.stdout.buffer.write(output)
        sys.stdout.flush()

    with VirtualBoard(
        args.family,
        files=files,
        operators=operators_in(args),
        kernel_arguments=args.kernel_arguments,
        mirror=args.mirror,
        keyring=args.keyring,
    ) as board:
        return board.run(command, watch=show).returncode
