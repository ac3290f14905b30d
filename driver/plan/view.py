"""Strided views of device memory, and the patterns that walk them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

from ...abi.descriptors import Loop, Pattern, Write


@dataclass(frozen=True)
class View:
    """Elements of ``itemsize`` bytes, in storage order, with ``strides`` in bytes.

    ``padding`` zero bytes follow each row, a row being the last two dimensions.
    """

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    padding: int = 0

    @classmethod
    def of(cls, address: int, shape: tuple[int, ...], itemsize: int, padding: int = 0) -> View:
        """Return the view of a whole tensor."""
        strides, stride = [], itemsize
        for depth, extent in enumerate(reversed(shape)):
            strides.append(stride)
            stride = stride * extent + (padding if depth == 1 else 0)
        return cls(address, shape, tuple(reversed(strides)), itemsize, padding)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def cut(self, axis: int, start: int, count: int, step: int = 1) -> View:
        """Return ``count`` positions along ``axis``. Padding goes with the end of the row."""
        ends_row = axis < len(self.shape) - 2 or start + count == self.shape[axis]
        return replace(
            self,
            address=self.address + start * self.strides[axis],
            shape=(*self.shape[:axis], count, *self.shape[axis + 1 :]),
            strides=(*self.strides[:axis], self.strides[axis] * step, *self.strides[axis + 1 :]),
            padding=self.padding if ends_row else 0,
        )

    def broadcast(self, shape: tuple[int, ...]) -> View:
        """Return the view with each extent of 1 stretched to ``shape``."""
        strides = (stride if n > 1 else 0 for n, stride in zip(self.shape, self.strides))
        return replace(self, shape=shape, strides=tuple(strides))

    def pattern(self) -> Pattern:
        """Return the pattern with the fewest loops that visits the elements in order."""
        loops = [Loop(self.itemsize, 1)]
        for count, stride in zip(reversed(self.shape), reversed(self.strides)):
            inner = loops[-1]
            if stride == inner.count * inner.stride:
                loops[-1] = Loop(inner.count * count, inner.stride)
            elif count > 1:
                loops.append(Loop(count, stride))
        return Pattern(self.address, loops[0].count, tuple(loops[1:]))

    def write(self) -> Write:
        """Return the write that stores the elements and zeroes the padding."""
        pattern = self.pattern()
        split_rows = pattern.length < prod(self.shape[-2:]) * self.itemsize
        return Write(pattern, self.padding, fill_rows=bool(self.padding) and split_rows)
