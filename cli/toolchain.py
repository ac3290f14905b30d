"""Install the open tools that build Zynq-7000 bitstreams, into the user's cache."""

from __future__ import annotations

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", dest="action", required=True)
    text = "unpack Debian's nextpnr and Project X-Ray (a 40 MB download); needs no root"
    add_mirror_arguments(actions.add_parser("install", help=text, description=text))
    text = "show where the tools are, and their versions"
    actions.add_parser("status", help=text, description=text)


def add_mirror_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mirror", metavar="URL", help="a Debian mirror; default: the one in apt's settings"
    )
    parser.add_argument(
        "--keyring", metavar="FILE", help="Debian's archive keys; default: the system's"
    )


def run(args: argparse.Namespace) -> int:
    from ..synth import ToolError, install_toolchain, yosys
    from ..synth.xc7 import programs

    if args.action == "install":
        install_toolchain(
            mirror=args.mirror,
            keyring=args.keyring,
            progress=lambda message: print(message, file=sys.stderr, flush=True),
        )
    if (found := programs.find()) is None:
        raise ToolError(f"the open toolchain is not installed; run `{programs.INSTALL}`")
    print(f"The open toolchain is installed in {found.prefix}")
    for name, version in found.versions.items():
        print(f"  {name:33} {version}")
    if problem := yosys.missing():
        print(f"Before you build: {problem}")
    return 0
