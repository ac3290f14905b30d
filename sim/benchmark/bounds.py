"""The fewest cycles in which one memory port can do an operator, from shapes alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from ...driver.form import ROW_ALIGNMENT
from ..device.memory import OUTSTANDING, Timing


@dataclass(frozen=True)
class Bus:
    word_bytes: int = 8
    read_latency: int = Timing.read_latency

    def words(self, nbytes: int) -> int:
        return -(-nbytes // self.word_bytes)


@dataclass(frozen=True)
class TensorLayout:
    """How a workload's tensors lie in memory. Shapes that are passed in are logical."""

    itemsize: int
    channels_last: bool = False
    aligned: bool = False

    def write_cycles(self, shape: Sequence[int], bus: Bus) -> int:
        """Every word is written, padding included."""
        outermost = self._order(len(shape))[0]
        return bus.words(shape[outermost] * self._strides(shape)[outermost])

    def read_cycles(
        self, shape: Sequence[int], bus: Bus, ranges: Sequence[range] | None = None
    ) -> int:
        """Return the cost of the words that hold the elements in ``ranges``, by default all.

        Only so many reads can be in flight, so a short run of words costs a share of the latency,
        unless reading on through the gap behind it is cheaper.
        """
        strides, run, starts = self._strides(shape), self.itemsize, np.zeros(1, np.int64)
        for axis in reversed(self._order(len(shape))):
            picked = range(shape[axis]) if ranges is None else ranges[axis]
            if len(starts) == 1 and strides[axis] * picked.step == run:
                starts, run = starts + picked.start * strides[axis], run * len(picked)
            else:
                starts = np.add.outer(np.array(picked, np.int64) * strides[axis], starts).ravel()
        first, end = starts // bus.word_bytes, -(-(starts + run) // bus.word_bytes)
        apart = first[1:] > end[:-1]
        first, end = first[np.r_[True, apart]], end[np.r_[apart, True]]
        words, gaps = end - first, np.r_[first[1:] - end[:-1], 0]
        alone = np.maximum(words, (bus.read_latency + words) / OUTSTANDING)
        return ceil(np.minimum(words + gaps, alone).sum())

    def _order(self, rank: int) -> Sequence[int]:
        return (0, 2, 3, 1) if self.channels_last else range(rank)

    def _strides(self, shape: Sequence[int]) -> dict[int, int]:
        strides, elements = {}, 1
        for depth, axis in enumerate(reversed(self._order(len(shape)))):
            strides[axis] = elements * self.itemsize
            elements *= shape[axis]
            if self.aligned and depth == 1:
                elements += -elements % ROW_ALIGNMENT
        return strides
