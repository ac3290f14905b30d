"""The fewest cycles in which one memory port can do a workload, from shapes alone."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from ..driver.operators import Operand, View
from ..driver.operators.nodes import Expand, Mask
from ..driver.selftest.workloads import Workload
from ..golden.rules.arguments import Array
from ..sim.device.memory import OUTSTANDING, MemoryTiming
from .outputs import outputs_of


@dataclass(frozen=True)
class MemoryPort:
    word_bytes: int = 8
    read_latency: int = MemoryTiming.read_latency

    def bound(self, workload: Workload, *, expanded: bool = False) -> int:
        """Return the larger of the cycles for reading what is needed and for writing.

        With ``expanded``, a broadcast operand counts as often as it is used, which is how the
        engine reads it.
        """
        inputs = workload.operands()
        operation = workload.op(inputs).trace()
        outputs = outputs_of(workload, operation)
        first, *others = operation.results
        node = operation.nodes(outputs)[0]
        if isinstance(node, Expand):  # Each copy, and each dropped sequence, is whole words.
            words = self._words(node.lengths * _nbytes(node.source[:1]))
            return int((words * np.maximum(node.repeats, 1)).sum())
        if isinstance(node, Mask) and expanded:
            reads = len(inputs) * self._words(_nbytes(node.x))
        elif first.source is None or others:
            reads = sum(self._read_cycles(x.view) for x in inputs)
        else:
            reads = self._read_cycles(first.source)
        return int(max(reads, sum(map(self._write_cycles, outputs))))

    def _words(self, nbytes: Any) -> Any:
        """Return the words that hold so many bytes, for a number or an array."""
        return (nbytes + self.word_bytes - 1) // self.word_bytes

    def _write_cycles(self, output: Operand) -> int:
        if output.form is not None:
            return int(self._words(output.form.nbytes))
        first, end = self._runs(output.view)
        return int((end - first).sum())

    def _read_cycles(self, view: View) -> int:
        """Return the cost of the words that hold a view's elements, read once in address order.

        Only so many reads can be in flight, so a short run of words costs a share of the latency,
        unless reading on through the gap behind it is cheaper.
        """
        first, end = self._runs(view)
        words, gaps = end - first, np.append(first[1:] - end[:-1], 0)
        alone = np.maximum(words, (self.read_latency + words) / OUTSTANDING)
        return ceil(np.minimum(words + gaps, alone).sum())

    def _runs(self, view: View) -> tuple[Array, Array]:
        """Return the start and the end of each run of words that hold a view's elements.

        With words of 8 bytes, the bytes 4 to 11 and 36 to 39 give the starts 0, 4 and ends 2, 5.
        """
        run_bytes, starts = view.dtype.itemsize, np.array([view.extent[0]], np.int64)
        # From the smallest stride up, a dense axis lengthens the run and any other repeats it.
        for stride, count in sorted(zip(map(abs, view.strides), view.shape)):
            if len(starts) == 1 and stride == run_bytes:
                run_bytes *= count
            elif stride:
                starts = np.add.outer(np.arange(count, dtype=np.int64) * stride, starts).ravel()
        first, end = starts // self.word_bytes, self._words(starts + run_bytes)
        # Merge the runs that touch or share a word.
        gap_follows = first[1:] > end[:-1]
        return first[np.append(True, gap_follows)], end[np.append(gap_follows, True)]


def _nbytes(view: View) -> int:
    return view.size * view.dtype.itemsize
