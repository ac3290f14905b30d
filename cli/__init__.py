"""The ``streampe`` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import NoReturn

from ..driver.errors import DeviceError

__all__ = ["main"]

COMMANDS = (
    "demo",
    "run",
    "inspect",
    "export",
    "toolchain",
    "build",
    "boards",
    "bench",
    "selftest",
    "doctor",
)
"""Each is a module here with a one-line docstring, ``add_arguments`` and ``run``."""

FAILURE, MISUSE, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSE, f"{self.prog}: error: {_one_line(message)} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = _Parser(prog="streampe", description=metadata.metadata("streampe")["Summary"])
    parser.add_argument("--version", action="version", version=metadata.version("streampe"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="_command")
    modules = {
        name: import_module(f".{name}", __name__)
        for name in COMMANDS
        if find_spec(f".{name}", __name__)
    }
    for name, module in modules.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = parser.parse_args(argv)
    if arguments._command is None:
        parser.print_help(sys.stderr)
        return MISUSE
    try:
        status: int = modules[arguments._command].run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("streampe: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILURE
    except (ValueError, TypeError, OSError, DeviceError, MemoryError) as error:
        print(f"streampe: error: {_one_line(str(error)) or type(error).__name__}", file=sys.stderr)
        return FAILURE
    return status


def _one_line(message: str) -> str:
    return " ".join(line.strip() for line in message.splitlines() if line.strip())
