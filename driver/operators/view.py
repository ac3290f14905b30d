"""Strided views of memory that need not have an address yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from types import EllipsisType, SimpleNamespace
from typing import Any, SupportsIndex

import numpy as np

from ...golden.rules.arguments import Shape, show

Index = SupportsIndex | slice | EllipsisType | None

_OVERLAP_EFFORT = 100_000
"""Candidates that numpy may try before two views count as overlapping: some milliseconds."""


@dataclass(frozen=True, eq=False)
class Space:
    """``nbytes`` of contiguous memory, equal only to itself. Binding gives it an address.

    ``misalignment`` is that address modulo 64, if known. It affects the speed, never the result.
    A plan may read any byte of a space that it reads at all.
    """

    nbytes: int
    misalignment: int = 0


@dataclass(frozen=True, slots=True)
class View:
    """Elements of ``space``, the first at byte ``offset``. ``strides`` are bytes, of any sign.

    A view has any rank, 0 included. Its methods are numpy's, and make views of the same space.
    """

    space: Space
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def dense(cls, space: Space, shape: Shape, dtype: np.dtype[Any], offset: int = 0) -> View:
        """Return elements that follow one another in C order."""
        strides = tuple(prod(shape[at + 1 :]) * dtype.itemsize for at in range(len(shape)))
        return cls(space, offset, shape, strides, dtype)

    @classmethod
    def new(cls, shape: Shape, dtype: np.dtype[Any]) -> View:
        """Return a dense view of a space of its own."""
        return cls.dense(Space(prod(shape) * dtype.itemsize), shape, dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def extent(self) -> tuple[int, int]:
        """The offsets of the lowest byte, and of the one past the highest."""
        if not self.size:
            return self.offset, self.offset
        spans = [(count - 1) * stride for count, stride in zip(self.shape, self.strides)]
        low = self.offset + sum(span for span in spans if span < 0)
        return low, low + sum(map(abs, spans)) + self.dtype.itemsize

    @property
    def repeats(self) -> bool:
        """Whether two elements coincide, which only broadcasting brings about."""
        pairs = zip(self.shape, self.strides)
        return self.size > 0 and any(count > 1 and not stride for count, stride in pairs)

    @property
    def is_dense(self) -> bool:
        """Whether the elements fill the extent, in any order."""
        low, high = self.extent
        return high - low == self.nbytes and not self.repeats

    def has_rows_of(self, whole: View) -> bool:
        """Return whether each row, a position of dimension 0, lies in that row of ``whole``."""
        rows = whole.shape[0]
        return self.shape[:1] == (rows,) and (rows < 2 or self.strides[0] == whole.strides[0])

    def __getitem__(self, key: Index | tuple[Index, ...]) -> View:
        offset, axes, at = self.offset, [], 0
        for index in _spelled_out(key, self.shape):
            if index is None:
                axes.append((1, 0))
                continue
            size, stride = self.shape[at], self.strides[at]
            if isinstance(index, slice):
                kept = range(size)[index]
                offset += kept.start * stride if kept else 0
                axes.append((len(kept), stride * kept.step if len(kept) > 1 else stride))
            elif -size <= index < size:
                offset += index % size * stride
            else:
                raise IndexError(f"index {index} is outside dimension {at} of {self.shape}")
            at += 1
        shape, strides = zip(*axes) if axes else ((), ())
        return View(self.space, offset, shape, strides, self.dtype)

    def transpose(self, axes: Sequence[int]) -> View:
        shape = tuple(self.shape[at] for at in axes)
        strides = tuple(self.strides[at] for at in axes)
        return View(self.space, self.offset, shape, strides, self.dtype)

    def broadcast_to(self, shape: Sequence[int]) -> View:
        added = len(shape) - self.ndim
        sizes, strides = (1,) * added + self.shape, (0,) * added + self.strides
        if added < 0 or any(new < 0 or old not in (1, new) for old, new in zip(sizes, shape)):
            raise ValueError(f"shape {self.shape} does not broadcast to {tuple(shape)}")
        strides = tuple(s if old == new else 0 for s, old, new in zip(strides, sizes, shape))
        return View(self.space, self.offset, tuple(shape), strides, self.dtype)

    def reshape(self, shape: Sequence[int]) -> View:
        """Like :meth:`reshaped`, but raise where that gives None. Splitting axes never does."""
        if (view := self.reshaped(shape)) is None:
            raise ValueError(
                f"no strides give shape {tuple(shape)} to a view of shape {self.shape} and "
                f"strides {self.strides}; device.reshape() makes a copy"
            )
        return view

    def reshaped(self, shape: Sequence[int]) -> View | None:
        """Return the elements in logical order as ``shape``, or None if no strides do that."""
        shape = tuple(shape)
        if prod(shape) != self.size:
            raise ValueError(f"shape {shape} does not hold the elements of shape {self.shape}")
        if not self.size:
            return View.dense(self.space, shape, self.dtype, self.offset)
        # From the inside out, old axes are merged into a run of evenly spaced elements until the
        # next new axis divides it. That axis then takes its share of the run.
        old_axes = [(size, stride) for size, stride in zip(self.shape, self.strides) if size > 1]
        run_size, run_stride, strides = 1, self.dtype.itemsize, []
        for count in reversed(shape):
            while run_size % count:
                size, stride = old_axes.pop()
                if run_size == 1:
                    run_stride = stride
                elif stride != run_size * run_stride:
                    return None
                run_size *= size
            strides.append(run_stride)
            run_size //= count
            run_stride *= count
        return replace(self, shape=shape, strides=tuple(reversed(strides)))

    def overlaps(self, other: View) -> bool:
        """Return whether the views share a byte, or are too intricate to rule that out."""
        (low, high), (other_low, other_high) = self.extent, other.extent
        if self.space is not other.space or max(low, other_low) >= min(high, other_high):
            return False
        first = min(low, other_low)
        arrays = self._array_without_memory(first), other._array_without_memory(first)
        try:
            return bool(np.shares_memory(*arrays, _OVERLAP_EFFORT))  # type: ignore[arg-type]
        except RuntimeError:
            return True

    def _array_without_memory(self, first: int) -> np.ndarray[Any, Any]:
        """Return an array with this geometry, for numpy to compare. It must never be read."""
        address = 1 + self.offset - first  # Never 0, which would be a null pointer.
        interface = {
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (address, True),  # Read-only.
            "version": 3,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))


def _spelled_out(key: object, shape: Shape) -> list[int | slice | None]:
    """Return an index with an integer or a slice for every dimension."""
    items = key if isinstance(key, tuple) else (key,)
    indices: list[int | slice | None] = []
    missing = len(shape) - sum(item is not None and item is not ... for item in items)
    if missing < 0 or sum(item is ... for item in items) > 1:
        raise IndexError(f"{show(key)} has too many indices for shape {shape}")
    for item in items:
        if item is ...:
            indices += [slice(None)] * missing
            missing = 0
        elif item is None or isinstance(item, slice):
            indices.append(item)
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            indices.append(int(item))
        else:
            raise TypeError(
                f"an index must be an integer, a slice, None or ..., not {show(item)}; "
                "device.take() gathers a list of positions"
            )
    return indices + [slice(None)] * missing
