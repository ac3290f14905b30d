"""How a tensor's elements lie in memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ...abi import MAX_TENSOR_BYTES
from ...abi.executable import ROW_ALIGNMENT
from ...golden.rules.arguments import (
    Array,
    Shape,
    element_type,
    listed,
    per_dimension,
    require_rank,
    show,
)
from .view import Space, View

_NHWC = (0, 2, 3, 1)


@dataclass(frozen=True)
class Form:
    """A logical shape, a type and a layout. It may have any rank, though a tensor may not."""

    shape: Shape
    dtype: np.dtype[Any]
    channels_last: bool = False
    aligned: bool = False

    @classmethod
    def checked(cls, shape: Any, dtype: Any, channels_last: object, aligned: object) -> Form:
        """Return the form of a tensor, for a user's arguments."""
        extents = per_dimension("shape", listed(shape))
        require_rank("the tensor", extents)
        flags = flag("channels_last", channels_last), flag("aligned", aligned)
        return cls(extents, element_type("dtype", dtype), *flags)

    def __post_init__(self) -> None:
        if min(self.shape, default=0) < 0:
            raise ValueError(f"shape must have no negative extent: {self.shape}")
        if self.channels_last and len(self.shape) != 4:
            raise ValueError(f"channels_last needs rank 4 (N, C, H, W), not shape {self.shape}")
        if self.aligned and not self.channels_last:
            raise ValueError("aligned=True needs channels_last=True: it pads rows of W x C")
        if self.nbytes > MAX_TENSOR_BYTES:
            raise ValueError(
                f"{self} takes {self.nbytes:,} bytes; the limit of a tensor is {MAX_TENSOR_BYTES:,}"
            )
        if max(self.shape, default=0) > MAX_TENSOR_BYTES:
            raise ValueError(f"{self} is too long; the limit of an extent is {MAX_TENSOR_BYTES:,}")

    def __str__(self) -> str:
        layout = [name for name in ("channels_last", "aligned") if getattr(self, name)]
        return " ".join([f"{self.dtype}{list(self.shape)}", *layout])

    @property
    def order(self) -> tuple[int, ...]:
        """The logical dimension at each position in storage, outermost first."""
        return _NHWC if self.channels_last else tuple(range(len(self.shape)))

    @cached_property
    def padding(self) -> int:
        """Bytes of zeros after each row."""
        if not self.aligned:
            return 0
        _, channels, _, width = self.shape
        missing_elements = -(width * channels) % ROW_ALIGNMENT
        return missing_elements * self.dtype.itemsize

    @cached_property
    def nbytes(self) -> int:
        rows = self.shape[0] * self.shape[2] if self.aligned else 0
        return prod(self.shape) * self.dtype.itemsize + rows * self.padding

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """In bytes, for each logical dimension."""
        if not self.channels_last:
            return View.new(self.shape, self.dtype).strides
        _, channels, height, width = self.shape
        size = self.dtype.itemsize
        row = width * channels * size + self.padding
        return height * row, size, row, channels * size

    def view(self, space: Space, offset: int = 0) -> View:
        """Return the elements, in logical order, of a tensor that starts at ``offset``."""
        return View(space, offset, self.shape, self.strides, self.dtype)

    def stored(self, array: Array) -> bytes:
        """Return the bytes of a tensor that holds ``array``."""
        content = np.zeros(self.nbytes, np.uint8)
        if array.size:
            np.ndarray(self.shape, self.dtype, content, 0, self.strides)[...] = array
        return content.tobytes()

    def padding_view(self, space: Space, offset: int = 0) -> View:
        """Return the padding of an aligned tensor, as (rows, bytes)."""
        batch, channels, height, width = self.shape
        used = width * channels * self.dtype.itemsize
        shape, strides = (batch * height, self.padding), (used + self.padding, 1)
        return View(space, offset + used, shape, strides, np.dtype(np.uint8))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (False, True):
        raise TypeError(f"{name} must be True or False, not {show(value)}")
    return bool(value)
