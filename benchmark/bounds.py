"""The fewest cycles in which one memory port can do a workload, from shapes alone."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np

from ..driver.operators import Operand, View
from ..driver.operators.nodes import Expand, Mask
from ..driver.selftest.workloads import Workload
from ..sim.device.memory import OUTSTANDING, MemoryTiming


@dataclass(frozen=True)
class Bus:
    word_bytes: int = 8
    read_latency: int = MemoryTiming.read_latency

    def bound(self, workload: Workload) -> int:
        """Return the larger of the cycles for reading what is needed and for writing."""
        inputs = workload.operands()
        operation = workload.op(inputs).trace()
        first, *others = operation.results
        node = operation.nodes([Operand.of(result.form) for result in operation.results])[0]
        if isinstance(node, Expand):  # Each copy, and each dropped sequence, is whole words.
            words = -(-node.lengths * _nbytes(node.source[:1]) // self.word_bytes)
            return int((words * np.maximum(node.repeats, 1)).sum())
        if isinstance(node, Mask):  # A broadcast operand counts as if it were expanded.
            reads = len(inputs) * self._words(_nbytes(node.x))
        elif first.source is None or others:
            reads = sum(self._read_cycles(x.view) for x in inputs)
        else:
            reads = self._read_cycles(first.source)
        return max(reads, sum(self._words(result.form.nbytes) for result in operation.results))

    def _words(self, nbytes: int) -> int:
        return -(-nbytes // self.word_bytes)

    def _read_cycles(self, view: View) -> int:
        """Return the cost of the words that hold a view's elements, read once in address order.

        Only so many reads can be in flight, so a short run of words costs a share of the latency,
        unless reading on through the gap behind it is cheaper.
        """
        run, starts = view.dtype.itemsize, np.array([view.extent[0]], np.int64)
        for stride, count in sorted(zip(map(abs, view.strides), view.shape)):
            if len(starts) == 1 and stride == run:
                run *= count
            elif stride:
                starts = np.add.outer(np.arange(count, dtype=np.int64) * stride, starts).ravel()
        first, end = starts // self.word_bytes, -(-(starts + run) // self.word_bytes)
        apart = first[1:] > end[:-1]
        first, end = first[np.r_[True, apart]], end[np.r_[apart, True]]
        words, gaps = end - first, np.r_[first[1:] - end[:-1], 0]
        alone = np.maximum(words, (self.read_latency + words) / OUTSTANDING)
        return ceil(np.minimum(words + gaps, alone).sum())


def _nbytes(view: View) -> int:
    return view.size * view.dtype.itemsize
