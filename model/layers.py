"""What became of each node of the file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..driver.planner import Compilation
from .graph import Graph, ListedNode, OnnxNode
from .groups import in_order
from .operators import VIEWS, operands
from .placement import Placement


@dataclass(frozen=True)
class Layer:
    """A node of the model. One without a name is called after its first result."""

    name: str
    op_type: str
    place: Literal["logic", "view", "constant", "host"]
    reason: str | None = None
    """Why the host runs it."""
    nbytes: int = 0
    """The size of its results, as far as it is known before a run; 0 for a constant."""
    cycles: int = 0
    """The planner's estimate. A fused chain's cycles stand with its last layer that moves."""
    note: str | None = None
    """Why a layer in logic takes no cycles of its own."""


class Ledger:
    """Charges each pass to the layers that it writes for. The ``working`` are more than views."""

    def __init__(
        self,
        graph: Graph,
        placement: Placement,
        working: Collection[OnnxNode],
        compilation: Compilation,
    ) -> None:
        self._listing, self._placement, self._working = graph.listing, placement, working
        self._passes = compilation.passes
        self._ends: dict[OnnxNode, OnnxNode] = {}
        """Each node that is fused into a later one, with the last of its chain."""
        self._payers: dict[Hashable, OnnxNode] = {}
        """Each node that ends a chain, with the last in the chain that is no view."""
        for node in reversed(in_order(placement.in_logic)):
            end = self._ends.setdefault(node, node)
            if node in working:
                self._payers.setdefault(end, node)
            for x in operands(node):
                if x.maker in placement.in_logic and x.maker not in compilation.finished:
                    self._ends.setdefault(x.maker, end)
        listed = {each.node for each in graph.listing}
        for node in placement.in_logic - listed:  # A quantiser that we added pays through others.
            payer: OnnxNode | None = self._payers.get(node, node)
            while payer is not None and payer not in listed:
                payer = payer.reads[0].maker
            self._payers[node] = payer or node

    def charge(self, cycles: Sequence[int]) -> list[int]:
        """Return each layer's part of the passes' ``cycles``, by the bytes written for it."""
        totals: Counter[Hashable] = Counter()
        for each, left in zip(self._passes, cycles, strict=True):
            nbytes = each.shares.total()
            for origin, share in each.shares.items():
                part = left * share // nbytes
                totals[self._payers.get(origin, origin)] += part
                left, nbytes = left - part, nbytes - share
        return [totals[listed.node] for listed in self._listing]

    def layers(self) -> list[Layer]:
        cycles = self.charge([each.cycles for each in self._passes])
        busy = {listed.node for listed, count in zip(self._listing, cycles) if count}
        return [self._layer(listed, count, busy) for listed, count in zip(self._listing, cycles)]

    def _layer(self, listed: ListedNode, cycles: int, busy: Collection[OnnxNode | None]) -> Layer:
        name, op_type, node, is_constant = listed
        if node is None:
            return Layer(name, op_type, "constant" if is_constant else "view")
        nbytes = sum(y.nbytes for y in node.outputs if not y.loose)
        if node in self._placement.reasons:
            return Layer(name, op_type, "host", self._placement.reasons[node], nbytes)
        if cycles:
            return Layer(name, op_type, "logic", None, nbytes, cycles)
        if node.operator in VIEWS or (node in self._ends and node not in self._working):
            return Layer(name, op_type, "view", None, nbytes)
        if node not in self._ends:
            note = "unused"
        else:
            payer = self._payers[self._ends[node]]
            note = f"fused into {payer.name}" if payer in busy else "in place"
        return Layer(name, op_type, "logic", None, nbytes, note=note)
