"""Keep built files, safely against other processes, interrupted builds and damage."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ...abi.folders import cache_folder
from ..progress import Progress

T = TypeVar("T")

UNUSED_SECONDS = 30 * 24 * 3600
"""A build removes the entries that nobody has used for this long."""


def cached(
    key: str, build: Callable[[Path], Path], load: Callable[[Path], T], progress: Progress
) -> T:
    """Load the entry for ``key``. If there is none, ``build`` makes it in a scratch folder."""
    folder = cache_folder() / "models"
    if (entry := _find(folder, key)) is not None:
        return load(entry)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder / f"{key}.lock", os.O_CREAT | os.O_WRONLY, 0o666)
    except OSError as error:
        progress.notice(
            f"the model will not be kept: cannot write to {folder} ({error.strerror}); "
            "set STREAMPE_CACHE_DIR to another folder"
        )
        with tempfile.TemporaryDirectory(prefix="streampe-") as scratch:
            return load(build(Path(scratch)))
    with _holding(lock, progress):
        return load(_find(folder, key) or _build(folder, key, build))


def _name(key: str, path: Path) -> str:
    """An entry's name holds its digest: loading a truncated library would crash the process."""
    return f"{key}-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}.so"


def _find(folder: Path, key: str) -> Path | None:
    with suppress(OSError):
        for entry in folder.glob(f"{key}-*.so"):
            if entry.name == _name(key, entry):
                with suppress(OSError):
                    os.utime(entry)
                return entry
    return None


def _build(folder: Path, key: str, build: Callable[[Path], Path]) -> Path:
    for path in folder.iterdir():
        with suppress(OSError):
            abandoned = path.name.startswith(f"{key}-")
            if abandoned or time.time() - path.stat().st_mtime > UNUSED_SECONDS:
                _remove(path, keep=f"{key}.lock")
    with tempfile.TemporaryDirectory(prefix=f"{key}-", suffix=".build", dir=folder) as scratch:
        product = build(Path(scratch))
        return product.replace(folder / _name(key, product))


def _remove(path: Path, keep: str) -> None:
    """Remove ``path`` if it is one of ours: the folder may be one that the user chose."""
    if re.fullmatch(r"[0-9a-f]{32}(\.lock|-\w+\.so|-\w+\.build)", path.name) and path.name != keep:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


@contextmanager
def _holding(lock: int, progress: Progress) -> Iterator[None]:
    """Spare a second process the same build. The system frees the lock of one that dies."""
    try:
        progress.start()
        while not _try_lock(lock):
            progress.update("waiting for another process to compile the simulator")
            time.sleep(0.1)
        yield
    finally:
        progress.finish()
        os.close(lock)


def _try_lock(lock: int) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some network file systems have no locks.
    return True
