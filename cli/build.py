"""Build the engine for a board: sources, bitstream, overlay, manifest and report."""

from __future__ import annotations

import argparse
import re
import sys

from ..abi import UNITS

_SIZE_SUFFIXES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--board", metavar="NAME", help="a name from `streampe boards`")
    target.add_argument("--part", help="any Zynq, such as xc7z020clg400-1")
    parser.add_argument("-o", "--output", metavar="DIR", help="default: build/NAME")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument(
        "--toolchain",
        metavar="NAME",
        help="vivado, openxc7 (Zynq-7000), trellis (ECP5), or yosys for a netlist and its size "
        "only; default: the first that is installed and makes a bitstream",
    )
    steps.add_argument("--sources-only", action="store_true", help="run no toolchain")
    parser.add_argument(
        "--clock",
        type=float,
        metavar="MHZ",
        help="default: on a Zynq-7000 125, or the highest usual rate that the open flow meets; "
        "on an UltraScale+ 100; on the ULX3S 50",
    )
    parser.add_argument("--inputs", type=int, default=4, metavar="N", help="of concat; default: 4")
    add_operators_argument(parser)
    add_core_argument(parser, "add the core that this describes; up to four")
    parser.add_argument(
        "--memory",
        type=_size,
        metavar="BYTES",
        help="the overlay's DMA buffer (default: 64M), or the ULX3S's block RAM (default: 256K)",
    )
    parser.add_argument("--baud", type=int, help="of the ULX3S's serial link; default: 1000000")


def add_operators_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--operators",
        type=lambda text: re.findall(r"[^\s,]+", text),
        nargs="+",
        action="append",
        metavar="NAME,...",
        help=f"the engine's units; default: {','.join(UNITS)}",
    )


def add_core_argument(parser: argparse._ActionsContainer, about: str) -> None:
    parser.add_argument("--core", action="append", metavar="TOML", help=about)


def operators_in(args: argparse.Namespace) -> list[str]:
    """Return the names from every --operators flag and every word after it; by default all."""
    if args.operators is None:
        return list(UNITS)
    return [name for words in args.operators for names in words for name in names]


def run(args: argparse.Namespace) -> int:
    from ..synth import build

    done = build(
        args.board,
        part=args.part,
        directory=args.output,
        toolchain=args.toolchain,
        sources_only=args.sources_only,
        clock_mhz=args.clock,
        inputs=args.inputs,
        operators=None if args.operators is None else operators_in(args),
        memory_bytes=args.memory,
        baud=args.baud,
        cores=args.core or (),
        progress=lambda message: print(message, file=sys.stderr, flush=True),
    )
    print(done.report, end="")
    return 0


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+) *(?:([KMG])(?:i?B)?)?", text, re.IGNORECASE)
    if not match:
        raise argparse.ArgumentTypeError(f"expected a size such as 256K or 64M, not {text!r}")
    return int(match[1]) * _SIZE_SUFFIXES[(match[2] or "").upper()]
