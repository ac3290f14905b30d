"""Where each node of the file runs, and what it costs."""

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
    """The planner's estimate. A fused chain's cycles go to its last layer that is not a view."""
    note: str | None = None
    """Why a layer in logic takes no cycles of its own."""


class LayerReport:
    """Describes each node of the file as a ``Layer``, with its part of the passes' cycles.

    Nodes that are fused form a chain, and one of them is charged for all. In the chain Concat,
    Transpose, Reshape, that is the Transpose: the last one among ``non_views``.
    """

    def __init__(
        self,
        graph: Graph,
        placement: Placement,
        non_views: Collection[OnnxNode],
        compilation: Compilation,
    ) -> None:
        self._listing, self._placement, self._non_views = graph.listing, placement, non_views
        self._passes = compilation.passes
        self._chain_end: dict[OnnxNode, OnnxNode] = {}
        """For each node in logic, the last node of its chain."""
        self._charged: dict[Hashable, OnnxNode] = {}
        """For the last node of each chain, the node that is charged."""
        for node in reversed(in_order(placement.in_logic)):
            end = self._chain_end.setdefault(node, node)
            if node in non_views:
                self._charged.setdefault(end, node)
            for x in operands(node):
                if x.producer in placement.in_logic and x.producer not in compilation.finished:
                    self._chain_end.setdefault(x.producer, end)
        # A quantiser that propagation added is no layer, so the nearest layer before it is charged.
        listed = {each.node for each in graph.listing}
        for node in placement.in_logic - listed:
            charged: OnnxNode | None = self._charged.get(node, node)
            while charged is not None and charged not in listed:
                charged = charged.reads[0].producer
            self._charged[node] = charged or node

    def cycles_per_layer(self, pass_cycles: Sequence[int]) -> list[int]:
        """Divide each pass's cycles among the layers, by the bytes that it writes for each."""
        totals: Counter[Hashable] = Counter()
        for each, cycles_left in zip(self._passes, pass_cycles, strict=True):
            # Each part is a share of what is left, so that rounding loses no cycle.
            bytes_left = each.shares.total()
            for origin, nbytes in each.shares.items():
                cycles = cycles_left * nbytes // bytes_left
                totals[self._charged.get(origin, origin)] += cycles
                cycles_left -= cycles
                bytes_left -= nbytes
        return [totals[listed.node] for listed in self._listing]

    def layers(self) -> list[Layer]:
        cycles = self.cycles_per_layer([each.cycles for each in self._passes])
        busy = {listed.node for listed, count in zip(self._listing, cycles) if count}
        return [self._layer(listed, count, busy) for listed, count in zip(self._listing, cycles)]

    def _layer(self, listed: ListedNode, cycles: int, busy: Collection[OnnxNode | None]) -> Layer:
        name, op_type, node, is_constant = listed
        if node is None:
            return Layer(name, op_type, "constant" if is_constant else "view")
        nbytes = sum(y.nbytes for y in node.outputs if not y.host_only_reason)
        if node in self._placement.reasons:
            return Layer(name, op_type, "host", self._placement.reasons[node], nbytes)
        if cycles:
            return Layer(name, op_type, "logic", None, nbytes, cycles)
        if node.operator in VIEWS or (node in self._chain_end and node not in self._non_views):
            return Layer(name, op_type, "view", None, nbytes)
        if node not in self._chain_end:
            note = "unused"
        else:
            charged = self._charged[self._chain_end[node]]
            note = f"fused into {charged.name}" if charged in busy else "in place"
        return Layer(name, op_type, "logic", None, nbytes, note=note)
