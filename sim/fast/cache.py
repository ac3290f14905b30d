"""Keep compiled models, safely against other processes, interrupted builds and damage."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...abi.folders import cache_folder
from ...synth.debian import make_once
from ..progress import ProgressReporter

T = TypeVar("T")

UNUSED_SECONDS = 30 * 24 * 3600
"""A build removes the entries that nobody has used for this long."""

_OURS = re.compile(r"[0-9a-f]{32}(\.lock|\.partial-\w+|-\w+\.so)?")


def cached(
    key: str, build: Callable[[Path], Path], load: Callable[[Path], T], progress: ProgressReporter
) -> T:
    """Load the entry for ``key``. If there is none, ``build`` makes it in a scratch folder."""
    entry = cache_folder() / "models" / key
    if (library := _library(entry)) is not None:
        with suppress(OSError):
            os.utime(entry)
        return load(library)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=entry.parent).close()
    except OSError as error:
        progress.notice(
            f"the model will not be kept: cannot write to {entry.parent} ({error.strerror}); "
            "set STREAMPE_CACHE_DIR to another folder"
        )
        with tempfile.TemporaryDirectory(prefix="streampe-") as scratch:
            return load(build(Path(scratch)))

    def make(folder: Path, scratch: Path) -> None:
        _remove_unused(entry.parent, keep=key)
        product = build(scratch)
        product.replace(folder / _name(product))

    make_once(entry, make, is_whole=lambda folder: bool(_library(folder)), progress=progress.notice)
    return load(next(entry.glob("*.so")))


def _name(library: Path) -> str:
    """A library is named after its digest: loading a truncated one would crash the process."""
    return f"{hashlib.sha256(library.read_bytes()).hexdigest()[:16]}.so"


def _library(entry: Path) -> Path | None:
    with suppress(OSError):
        return next((path for path in entry.glob("*.so") if path.name == _name(path)), None)
    return None


def _remove_unused(folder: Path, keep: str) -> None:
    """Remove old entries, and nothing else: the folder may be one that the user chose."""
    for path in folder.iterdir():
        if not _OURS.fullmatch(path.name) or path.name.startswith(keep):
            continue
        with suppress(OSError):
            if time.time() - path.stat().st_mtime <= UNUSED_SECONDS:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
