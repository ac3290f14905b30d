"""What a plan says of each node of the file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from .fusion import Pass
from .graph import Graph, Operation, Row
from .placement import Placement

Place = Literal["logic", "view", "constant", "host"]


@dataclass(frozen=True)
class Layer:
    """A node of the model. One without a name is called after its first result."""

    name: str
    op_type: str
    place: Place
    reason: str | None = None
    """Why the host runs it."""
    nbytes: int = 0
    """The size of its results, as far as it is known before a run; 0 for a constant."""
    cycles: int = 0
    """The planner's estimate. A fused chain's cycles stand with its last layer that moves."""
    note: str | None = None
    """Why a layer in logic takes no cycles of its own."""


class Ledger:
    """Charges each pass to the layers that it writes for."""

    def __init__(self, graph: Graph, placement: Placement, finished: Collection[Operation]) -> None:
        self._graph, self._placement = graph, placement
        self._ends: dict[Operation, Operation] = {}
        """Each operation that is fused into a later one, with the last of its chain."""
        self._payers: dict[Operation, Operation] = {}
        """Each view that ends a chain, with the last operation in the chain that moves."""
        makers = {y: job.operation for job in placement.jobs for y in job.operation.outputs}
        for job in reversed(placement.jobs):
            end = self._ends.setdefault(job.operation, job.operation)
            if not job.meaning.is_view:
                self._payers.setdefault(end, job.operation)
            for x in job.meaning.operands:
                if x in makers and makers[x] not in finished:
                    self._ends.setdefault(makers[x], end)

    def charge(self, cycles: Mapping[Pass, int]) -> list[int]:
        """Return each layer's part of ``cycles``. A pass is shared out by the bytes it writes."""
        totals: Counter[Operation | None] = Counter()
        for each, left in cycles.items():
            nbytes = each.shares.total()
            for operation, share in each.shares.items():
                part = left * share // nbytes
                totals[self._payers.get(operation, operation)] += part
                left, nbytes = left - part, nbytes - share
        return [totals[row.operation] for row in self._graph.rows]

    def layers(self, passes: Iterable[Pass]) -> list[Layer]:
        rows, cycles = self._graph.rows, self.charge({each: each.cycles for each in passes})
        busy = {row.operation for row, count in zip(rows, cycles) if count}
        return [self._layer(row, count, busy) for row, count in zip(rows, cycles)]

    def _layer(self, row: Row, cycles: int, busy: Collection[Operation | None]) -> Layer:
        operation = row.operation
        if operation is None:
            return Layer(row.name, row.op_type, "constant" if row.is_constant else "view")
        nbytes = sum(y.nbytes for y in operation.outputs if not y.obstacle)
        if operation in self._placement.reasons:
            return Layer(row.name, row.op_type, "host", self._placement.reasons[operation], nbytes)
        if cycles:
            return Layer(row.name, row.op_type, "logic", None, nbytes, cycles)
        if self._placement.meanings[operation].is_view:
            return Layer(row.name, row.op_type, "view", None, nbytes)
        end = self._ends.get(operation)
        payer = end and self._payers.get(end, end)
        if payer is None:
            note = "unused"
        else:
            note = f"fused into {payer.name}" if payer in busy else "in place"
        return Layer(row.name, row.op_type, "logic", None, nbytes, note=note)
