"""Checks for the options of benches, simulators and the benchmark."""

from __future__ import annotations

import os
from numbers import Integral, Real
from pathlib import Path


def require_probability(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ValueError(f"{name} must be a probability of at least 0 and below 1, not {value!r}")


def require_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and low <= int(value) <= high):
        raise ValueError(f"{name} must be an integer from {low:,} to {high:,}, not {value!r}")


def require_file_path(name: str, value: object) -> str:
    """Refuse a path that cannot be written now, and not after minutes of work."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {value!r}")
    path = Path(value)
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"{name} must name a file in a folder that exists, not {str(path)!r}")
    return str(path)
