"""Strided views of memory that need not have an address yet."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Space:
    """``nbytes`` of contiguous memory, equal only to itself. Binding gives it an address.

    ``misalignment`` is that address modulo 64, if known. It affects the speed, never the result.
    A plan may read any byte of a space that it reads at all.
    """

    nbytes: int
    misalignment: int = 0


@dataclass(frozen=True)
class View:
    """Elements of ``space``, the first at byte ``offset``. ``strides`` are bytes, of any sign."""

    space: Space
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return prod(self.shape)
