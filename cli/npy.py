"""Read and write .npy and .npz files. Every refusal is one line that names the file."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from ..abi import MAX_TENSOR_BYTES, outputs
from ..golden.rules.arguments import Array, as_array

_LONGEST_FILE = MAX_TENSOR_BYTES + (1 << 16)
"""The largest tensor, and room for its header."""


def load(path: str) -> Array:
    """Return the array in a file or a pipe, in native byte order."""
    with open(path, "rb") as file:
        return read(file, path)


def read(file: IO[bytes], path: str) -> Array:
    """As :func:`load`, for an open file that messages call ``path``."""
    content = file.read(len(np.lib.format.MAGIC_PREFIX))
    if content != np.lib.format.MAGIC_PREFIX:
        what = "is not a .npy file" if content else "is empty"
        raise ValueError(f"{path} {what}; save one array with numpy.save, not savez or pickle")
    content += file.read(_LONGEST_FILE)
    limit = f"{path} is too large; the limit of a tensor is {MAX_TENSOR_BYTES:,} bytes"
    if len(content) > _LONGEST_FILE:
        raise ValueError(limit)
    stream = BytesIO(content)  # On a real file numpy would seek, which a pipe cannot.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Headers from Python 2 are read all the same.
            array = np.load(stream)
    except (MemoryError, OverflowError):
        raise ValueError(limit) from None
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, RecursionError) as error:
        fault = "is truncated" if "EOF: " in str(error) else "cannot be read"
        raise ValueError(f"{path} {fault} ({error})") from None
    if stream.read(1):
        raise ValueError(f"{path} has more bytes after its array; save one array per file")
    if max((array.nbytes, *array.shape)) > MAX_TENSOR_BYTES:
        raise ValueError(limit)
    return as_array(path, array)


def is_archive(path: str | Path) -> bool:
    return str(path).lower().endswith(".npz")


def load_archive(path: str) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {}
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy")
                with archive.open(member) as file:
                    arrays[name] = read(file, f"{name!r} in {path}")
            return arrays
    except (ValueError, MemoryError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # Each of zipfile's decompressors has errors of its own.
        raise ValueError(f"{path} is not an .npz file, or is damaged ({error})") from None


def save(path: Path, *arrays: Array) -> None:
    """Write one array, or to an .npz file any number, under the names that numpy.savez gives."""
    if is_archive(path):
        save_archive(path, {f"arr_{k}": array for k, array in enumerate(arrays)})
        return
    content = BytesIO()  # On a real file numpy would lose the error of its last write.
    [array] = arrays
    np.save(content, array)
    outputs.write(path, content.getbuffer())


def save_archive(path: Path, arrays: Mapping[str, Array]) -> None:
    content = BytesIO()
    # numpy.savez would take an array called "file" for its own argument.
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)
    outputs.write(path, content.getbuffer())
