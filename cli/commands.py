"""Find the command, run it, and turn its failure into one line and a status."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import NoReturn

from ..driver import DeviceError
from .signals import Stop

COMMANDS = (
    "demo",
    "run",
    "inspect",
    "compile",
    "export",
    "toolchain",
    "build",
    "boards",
    "bench",
    "selftest",
    "virtual",
    "doctor",
)
"""Each is a module here with a one-line docstring, ``add_arguments`` and ``run``.

It imports no more than numpy until it runs: a board may have nothing else.
"""

FAILURE, MISUSE = 1, 2
LONGEST_MESSAGE = 1200


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSE, f"{self.prog}: error: {_one_line(message)} (see {self.prog} --help)\n")


def execute(argv: Sequence[str] | None, stop: Stop) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name can hold anything.
    parser = _parser()
    arguments = parser.parse_args(argv)
    if "_run" not in arguments:
        parser.print_help(sys.stderr)
        return MISUSE
    try:
        status: int = arguments._run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader has left, as `head` does.
        message = None
    except ModuleNotFoundError as error:
        message = f"this command needs a package that is not installed: {error}"
    except (ValueError, TypeError, OSError, DeviceError, MemoryError) as error:
        message = _one_line(str(error)) or type(error).__name__
    if message and not stop.received:
        print(f"streampe: error: {message}", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if stop.received:
        raise KeyboardInterrupt
    return FAILURE


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="streampe", description=metadata.metadata("streampe")["Summary"])
    parser.add_argument("--version", action="version", version=metadata.version("streampe"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name}", __package__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(_run=module.run)
        module.add_arguments(command)
    return parser


def _one_line(message: str) -> str:
    """A long message loses its middle: the cause stands at its start, a remedy at its end."""
    line = " ".join(line.strip() for line in message.splitlines() if line.strip())
    half = LONGEST_MESSAGE // 2
    return line if len(line) <= LONGEST_MESSAGE else f"{line[:half]} ... {line[-half:]}"
