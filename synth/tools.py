"""Find and run external programs."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

SYNTH_EXTRA = 'install the synth extra: pip install ".[synth]" in the streampe checkout'

Progress = Callable[[str], object]
"""Takes a line for the user about long work."""


def silent(message: str) -> None:
    """Show no progress."""


class ToolError(OSError):
    """A program is missing, failed, or gave a result that cannot be used."""


def search_path() -> str:
    """Return PATH, led by this Python's scripts: its environment need not be activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


def find(program: str) -> str | None:
    """Return the path of ``program``, if it is installed."""
    found = shutil.which(program, path=search_path())
    return os.path.abspath(found) if found else None


def find_compiler() -> list[str] | None:
    """Return the command of the C++ compiler, which ``CXX`` may name."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    candidates = [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]
    for name, *options in candidates:
        if path := find(name):
            return [path, *options]
    return None


def packaged(program: str) -> str:
    """Return the name of the synth extra's build of ``program``, unless only another is here."""
    from_extra = f"yowasp-{program}"
    return program if find(program) and not find(from_extra) else from_extra


def call(command: Sequence[str], directory: Path, log: str, **environment: str) -> str | None:
    """Run ``command`` in ``directory`` with its output in ``log``; if it fails, return why.

    Give file names relative to ``directory``: the YoWASP tools see only some absolute paths.
    """
    with (directory / log).open("wb") as output:
        status = _finish(_start(command, directory, output, environment))
    return f"{cause(read_log(directory / log))} (see {directory / log})" if status else None


def follow(command: Sequence[str], directory: Path, watch: Progress, **environment: str) -> int:
    """Run ``command``, hand ``watch`` each line of its output, and return its status.

    If ``watch`` raises, the program is ended.
    """
    return _finish(_start(command, directory, subprocess.PIPE, environment), watch)


def _start(
    command: Sequence[str], directory: Path, output: IO[bytes] | int, environment: dict[str, str]
) -> subprocess.Popen[bytes]:
    path = find(command[0])
    if path is None:
        remedy = SYNTH_EXTRA if command[0].startswith("yowasp-") else "put it on PATH"
        raise ToolError(f"{command[0]} was not found; {remedy}")
    return subprocess.Popen(
        [path, *command[1:]],
        cwd=directory,
        env={**os.environ, "PATH": search_path(), **environment},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
    )


def _finish(process: subprocess.Popen[bytes], watch: Progress = silent) -> int:
    with process:
        try:
            for line in process.stdout or ():
                watch(line.decode(errors="replace").rstrip())
            status = process.wait()
        finally:
            process.kill()
    # Ctrl-C ended the program: a shell reports that as 128 plus the signal's number.
    if status in (-signal.SIGINT, 128 + signal.SIGINT):
        raise KeyboardInterrupt
    return status


def run(program: str, arguments: Sequence[str], directory: Path, log: str) -> None:
    """Run Yosys or nextpnr, and have it write ``log``; raise ``ToolError`` if it fails."""
    # Its output would not do as a log: YoWASP's Yosys falls silent once it has run ABC.
    (directory / log).write_text("")
    console = Path(log).with_suffix(".out").name
    if failure := call([program, "-q", "-l", log, *arguments], directory, console):
        if "ERROR" in (text := read_log(directory / log)):
            failure = f"{cause(text)} (see {directory / log})"
        raise ToolError(f"{program} failed: {failure}")


def read_log(path: Path) -> str:
    """Return what a tool wrote to ``path``, which is nothing if it never got that far."""
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def cause(output: str) -> str:
    """Return the line of a failed program's ``output`` that best says why."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    errors = [line for line in lines if "ERROR" in line or "error:" in line]
    return (errors[0] if errors else lines[-1]).strip()
