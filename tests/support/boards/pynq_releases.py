"""PYNQ's own Python, downloaded once into the user's cache."""

import fcntl
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from support.boards.simulators import NATIVE_PYTHON

VERSIONS = ["3.0.1", "3.1.2", "4.0.0"]

LIBRARIES = ["pynqmetadata==0.2.0", "setuptools<=80", "cffi", "tqdm"]
"""What `import pynq` needs, beside numpy and pynqutils. That one would bring a numpy of its own."""


def release(version):
    """Return the folder that holds the package, without its overlays and compiled libraries."""

    def download(folder):
        options = "--no-deps", "--no-build-isolation", "--dest", folder
        _pip("download", *options, f"pynq=={version}", python=NATIVE_PYTHON or sys.executable)
        (archive,) = folder.iterdir()
        with tarfile.open(archive, "r|gz") as files:
            for member in files:
                path = Path(*Path(member.name).parts[1:])
                if path.parts[:1] == ("pynq",) and path.suffix in (".py", ".xclbin"):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(files.extractfile(member).read())
        archive.unlink()

    return _cached(version, download)


def libraries():
    """Return the folder that holds what every release imports. An emulated Python is given it."""
    if prepared := os.environ.get("STREAMPE_TEST_PYNQ_LIBRARIES"):
        return Path(prepared)

    def install(folder):
        _pip("install", "--no-compile", "--target", folder, *LIBRARIES)
        _pip("install", "--no-compile", "--target", folder, "--no-deps", "pynqutils==0.1.3")

    return _cached(f"libraries-{sys.implementation.cache_tag}", install)


def _pip(*arguments, python=sys.executable):
    subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True)


def _cached(name, fill):
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(home, "streampe-tests", "pynq", name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (fresh := Path(scratch, name)).mkdir()
                fill(fresh)
                shutil.move(fresh, folder)
    return folder
