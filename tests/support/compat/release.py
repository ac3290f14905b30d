"""The releases, out of git's history: their files and their engines."""

import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from io import BytesIO
from pathlib import Path

from streampe import driver
from streampe.abi import OPERATORS
from streampe.driver import backend

RELEASES = {"3f55871": OPERATORS, "62f95d7": (*OPERATORS, "shuffle", "convert", "compare")}
"""Each commit, with the units of its default engine."""

ROOT = Path(__file__).parents[3]


@cache
def _folder(commit):
    """Return a folder that has the release as ``streampe``, and under a name of its own."""
    folder = ROOT / "build" / f"released-{commit}"
    if not folder.exists():
        git = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        assert not git.returncode, f"this needs a clone with all its history: {git.stderr.decode()}"
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            with tarfile.open(fileobj=BytesIO(git.stdout)) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(Path(scratch, "tree", "streampe"))
            Path(scratch, "tree", f"released_{commit}").symlink_to("streampe")
            with suppress(OSError):  # Another process has been quicker.
                Path(scratch, "tree").rename(folder)
    return folder


def run_released(commit, *arguments):
    """Return the output of a Python in which ``streampe`` is the release."""
    environment = {**os.environ, "PYTHONPATH": str(_folder(commit))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True)


@cache
def _released_simulators(commit):
    """Import a release, with today's back-end interface under its simulators."""
    sys.path.append(str(_folder(commit)))
    sys.modules[f"released_{commit}.driver.backend"] = backend
    sys.modules[f"released_{commit}.driver.errors"] = driver
    return import_module(f"released_{commit}.sim.backends")


def open_released_engine(commit, *, timeout=None, **options):
    """Return today's ``Device`` on a release's logic. ``options`` are those of ``"cxxrtl"``."""
    return driver.Device(_released_simulators(commit).open_cxxrtl(**options), timeout)
