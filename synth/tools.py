"""Find and run external programs."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

SYNTH_EXTRA = 'install the synth extra: pip install ".[synth]" in the streampe checkout'


class ToolError(OSError):
    """A program is missing, failed, or gave a result that cannot be used."""


def search_path() -> str:
    """Return PATH, led by this Python's scripts: its environment need not be activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


def find(program: str) -> str | None:
    """Return the path of ``program``, if it is installed."""
    found = shutil.which(program, path=search_path())
    return found and os.path.abspath(found)


def run(program: str, arguments: Sequence[str], directory: Path, log: str) -> str:
    """Run Yosys or nextpnr in ``directory`` and return the text that it leaves in ``log``.

    Give file names relative to ``directory``: the YoWASP tools see only some absolute paths.
    """
    path = find(program)
    if path is None:
        raise ToolError(f"{program} was not found; {SYNTH_EXTRA}")
    # Redirecting the output would not do: YoWASP's Yosys falls silent once it has run ABC.
    (directory / log).write_text("")
    done = subprocess.run(
        [path, "-q", "-l", log, *arguments],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    text = (directory / log).read_text(errors="replace")
    if done.returncode:
        raise ToolError(f"{program} failed: {cause(text + done.stderr)} (see {directory / log})")
    return text


def cause(output: str) -> str:
    """Return the line of a failed program's ``output`` that best says why."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if "ERROR" in line), lines[-1]).strip()
