"""Read .npy files with care, and write several files all or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import stat
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..abi import MAX_TENSOR_BYTES
from ..golden import shapes
from ..golden.shapes import Array, Shape


def load(path: str) -> Array:
    """Return the array in a .npy file. Every refusal is one line that names the file."""
    with open(path, "rb") as file:
        shape, fortran_order, dtype = _header(path, file)
        if dtype.hasobject:
            raise ValueError(f"{path} holds a pickled object array; save an array of numbers")
        shapes.element_type(f"the type of {path}", dtype)
        nbytes = prod(shape) * dtype.itemsize
        if max((nbytes, *shape)) > MAX_TENSOR_BYTES:
            raise ValueError(
                f"{path} holds {dtype}{list(shape)}; "
                f"the limit of a tensor is {MAX_TENSOR_BYTES:,} bytes"
            )
        data = file.read(nbytes)
        if len(data) < nbytes:
            raise ValueError(f"{path} is truncated: it has {len(data):,} of {nbytes:,} data bytes")
        if file.read(1):
            raise ValueError(f"{path} has more bytes after its array; save one array per file")
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")
    return shapes.as_array(path, array)


def _header(path: str, file: BufferedReader) -> tuple[Shape, bool, np.dtype[Any]]:
    start = file.read(npy.MAGIC_LEN)
    if start.startswith(b"PK"):
        raise ValueError(f"{path} is an .npz or zip archive; save one array with numpy.save")
    if start.startswith(b"\x80"):
        raise ValueError(f"{path} is a pickle; save the array with numpy.save")
    if not npy.MAGIC_PREFIX.startswith(start[: len(npy.MAGIC_PREFIX)]):
        raise ValueError(f"{path} is not a .npy file; save the array with numpy.save")
    if len(start) < npy.MAGIC_LEN:
        raise ValueError(f"{path} is {'truncated' if start else 'empty'}")
    major = start[-2]
    if major not in (1, 2, 3):
        raise ValueError(f"{path} has the unknown .npy version {major}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Headers from Python 2 are read all the same.
            header = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, RecursionError) as error:
        fault = "is truncated in its header" if "EOF: " in str(error) else "has a damaged header"
        raise ValueError(f"{path} {fault}") from None
    if min(header[0], default=0) < 0:
        raise ValueError(f"{path} has a damaged header: shape {header[0]}")
    return header


def save(path: Path, array: Array) -> None:
    with path.open("wb") as file:  # Given a name, numpy would add a suffix to it.
        np.save(file, array)


@contextmanager
def staged(names: Sequence[str]) -> Iterator[list[Path]]:
    """Yield a scratch file for each name. They take those names if the block ends well."""
    with ExitStack() as cleanup:
        files: dict[Path, Path] = {}
        for name in names:
            target = Path(name) if _is_stream(name) else Path(os.path.realpath(name))
            if target in files:
                raise ValueError(f"{name} is named as an output twice")
            files[target] = _scratch(name, target, cleanup)
        yield list(files.values())
        for target, scratch in files.items():
            if _is_stream(target):
                with scratch.open("rb") as source, target.open("wb") as stream:
                    shutil.copyfileobj(source, stream)
                continue
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


def _is_stream(path: str | Path) -> bool:
    """A pipe or a device, such as /dev/null, is written to and never replaced."""
    if not os.path.exists(path):
        return False
    mode = os.stat(path).st_mode
    return not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


def _scratch(name: str, target: Path, cleanup: ExitStack) -> Path:
    if target.is_dir() or name.endswith(os.sep):
        raise ValueError(f"cannot write {name}: it is a folder")
    folder = cleanup.enter_context(TemporaryDirectory()) if _is_stream(target) else target.parent
    scratch = Path(folder, f".streampe-{secrets.token_hex(8)}{target.suffix[:8]}")
    try:
        if target.is_file():
            os.close(os.open(target, os.O_WRONLY))  # A rename would replace a read-only file.
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise OSError(f"cannot write {name}: {error.strerror}") from None
    cleanup.callback(scratch.unlink, missing_ok=True)
    return scratch
