"""The first release, out of git's history: its files, its programs and its engine."""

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
from streampe.driver import backend

COMMIT = "3f55871"
ROOT = Path(__file__).parents[3]


@cache
def released_tree():
    """Return the folder of the release's files, which is named as its package."""
    folder = ROOT / "build" / f"release-{COMMIT}"
    if not folder.exists():
        git = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
        assert not git.returncode, f"this needs a clone with all its history: {git.stderr.decode()}"
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            with tarfile.open(fileobj=BytesIO(git.stdout)) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(Path(scratch, "tree", "streampe"))
            Path(scratch, "tree", "released").symlink_to("streampe")
            with suppress(OSError):  # Another process has been quicker.
                Path(scratch, "tree").rename(folder)
    return folder / "streampe"


def run_released(*arguments, cwd=None):
    """Return the output of a Python in which ``streampe`` is the release."""
    environment = {**os.environ, "PYTHONPATH": str(released_tree().parent)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True)


@cache
def _released_simulators():
    """Import the release as ``released``, with today's back-end interface under its simulators."""
    sys.path.append(str(released_tree().parent))
    sys.modules["released.driver.backend"] = backend
    sys.modules["released.driver.errors"] = driver
    return import_module("released.sim.backends")


def open_released_engine(*, timeout=None, **options):
    """Return today's ``Device`` on the release's logic. ``options`` are those of ``"cxxrtl"``."""
    return driver.Device(_released_simulators().open_cxxrtl(**options), timeout)
