"""The kernel's files. The Zynq back ends reach /dev, /sys and the like through here alone."""

from __future__ import annotations

import fcntl
import math
import mmap
import os
import re
import select
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from ..errors import DeviceError
from .remedy import SetupError

__all__ = [
    "File",
    "contiguous_bytes",
    "contiguous_memory",
    "explained",
    "gone",
    "make_directory",
    "names",
    "path",
    "read_bytes",
    "read_text",
    "release",
    "remove_directory",
    "write",
]

ROOT = Path("/")

_FileType = TypeVar("_FileType", bound="File")


def path(name: str) -> Path:
    """Return the absolute path ``name`` under ``ROOT``, which tests move."""
    return ROOT / name.lstrip("/")


def names(directory: str) -> list[str]:
    """Return the entries of ``directory``, or none if it is missing."""
    return sorted(os.listdir(path(directory))) if path(directory).is_dir() else []


def read_bytes(name: str) -> bytes | None:
    """Return an attribute's value, or None if this kernel lacks the attribute."""
    try:
        return path(name).read_bytes()
    except FileNotFoundError:
        return None


def read_text(name: str) -> str | None:
    content = read_bytes(name)
    return None if content is None else content.decode(errors="replace").strip()


def write(name: str, text: str) -> None:
    """Set an attribute."""
    with File(name, os.O_WRONLY) as file:
        file.write(text.encode())


def make_directory(name: str) -> None:
    path(name).mkdir(parents=True, exist_ok=True)


def remove_directory(name: str) -> None:
    path(name).rmdir()


def release() -> str:
    return read_text("/proc/sys/kernel/osrelease") or "unknown"


def contiguous_bytes() -> int:
    """Return the size of the CMA pool, which DMA buffers come from."""
    total = re.search(r"CmaTotal: (\d+) kB", contiguous_memory())
    return int(total[1]) * 1024 if total else 0


def contiguous_memory() -> str:
    """Describe the CMA pool, for a message."""
    lines = (read_text("/proc/meminfo") or "").splitlines()
    pool = [" ".join(line.split()) for line in lines if line.startswith("Cma")]
    return ", ".join(pool) or "the kernel has no CMA pool"


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn a failed system call into a ``DeviceError`` that says what it was for."""
    try:
        yield
    except PermissionError as error:
        raise SetupError(
            f"no permission to {action} ({error.filename or error.strerror})",
            "run as root, or give your user read and write access (docs/boards.md, Without root)",
        ) from error
    except OSError as error:
        raise DeviceError(f"cannot {action}: {error}") from error


def gone(name: str, error: OSError) -> SetupError:
    """Return the error for an open file that its driver no longer serves."""
    return SetupError(
        f"{name} has gone ({error.strerror}): its driver was unbound, or its overlay removed",
        "close the device, and open it again once that is undone",
    )


class File:
    """An open file, unbuffered: each method is one system call."""

    def __init__(self, name: str, flags: int = os.O_RDWR) -> None:
        self.name = name
        self._file = os.fdopen(os.open(path(name), flags, 0o644), "r+b", buffering=0)

    def __enter__(self: _FileType) -> _FileType:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def write(self, content: bytes) -> None:
        os.write(self._file.fileno(), content)

    def read(self, nbytes: int, timeout: float) -> bytes:
        """Return what can be read within ``timeout`` seconds, which may be nothing."""
        poll = select.poll()
        poll.register(self._file, select.POLLIN)
        timeout_ms = math.ceil(timeout * 1e3)
        return os.read(self._file.fileno(), nbytes) if poll.poll(timeout_ms) else b""

    def try_lock(self, *, shared: bool) -> bool:
        """Take an advisory lock, which lasts until the file is closed or the process ends."""
        try:
            fcntl.flock(self._file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def map_bytes(self, nbytes: int) -> npt.NDArray[np.uint8]:
        """Map the file's start. The mapping lasts as long as any view of the array."""
        return np.frombuffer(mmap.mmap(self._file.fileno(), nbytes), np.uint8)

    def map_words(self, nbytes: int) -> npt.NDArray[np.uint32]:
        """Map registers. Indexing one element is one 32-bit access; slices and ctypes are not."""
        return self.map_bytes(nbytes).view(np.uint32)
