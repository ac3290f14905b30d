"""The planner's estimates, asked for once for each kind of node."""

from __future__ import annotations

from collections.abc import Hashable

from ..abi import EngineParameters
from ..driver.operators.nodes import Copy, Lookup, Node
from ..driver.planner import RUN_CLOCKS, plan
from ..driver.operators.view import Space
from .homes import sources, targets


class Costs:
    """Networks repeat their blocks, so most nodes differ from an earlier one only in spaces."""

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        self._known: dict[Hashable, int] = {}

    def cycles(self, node: Node) -> int:
        """Estimate a run of ``node`` alone. Raises ``ValueError`` if the engine lacks a unit."""
        key = _likeness(node)
        if key not in self._known:
            self._known[key] = RUN_CLOCKS + plan(node, self._engine).clocks
        return self._known[key]

    def bound(self, node: Node) -> int:
        """Return the cycles of a node that writes a word in every clock."""
        nbytes = sum(view.size * view.dtype.itemsize for view in targets(node))
        return RUN_CLOCKS + nbytes // self._engine.word_bytes


def _likeness(node: Node) -> Hashable:
    numbers: dict[Space, int] = {}
    views = tuple(
        (
            numbers.setdefault(x.space, len(numbers)),
            x.space.nbytes,
            x.offset,
            x.shape,
            x.strides,
            x.dtype,
        )
        for x in (*sources(node), *targets(node))
    )
    if isinstance(node, Copy):
        return views, node.quantization, tuple(move.picks for move in node.moves)
    return views, node.axis if isinstance(node, Lookup) else type(node).__name__
