"""Choose how far to fuse connected nodes, and order and join what is left into passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...operators.nodes import Copy, Node, Stream
from ...operators.view import Space
from .. import costs
from ..layout import Nesting
from ..plans import Plan, Planner
from .drafts import Boundary, NamedNode, by_target, draft

_GOOD_ENOUGH = 1.15
"""A draft within this factor of the time that its writes must take is not compared with others."""


class Turn(NamedTuple):
    """When a pass runs. Passes of one turn need nothing of each other's."""

    stage: int
    depth: int


@dataclass(frozen=True, eq=False)
class Pass:
    """A node with its plan, and the bytes that it writes for each origin."""

    node: Node
    plan: Plan
    turn: Turn
    shares: Counter[Hashable]

    @property
    def cycles(self) -> int:
        """The estimate, with the wait for the pass before."""
        return self.plan.clocks + costs.FENCE_CLOCKS


class Fused(NamedTuple):
    passes: list[Pass]
    nesting: Nesting
    finished: set[Hashable]
    """The origins whose results are in memory: written, or lying where they are wanted already."""

    @property
    def cycles(self) -> int:
        return sum(each.cycles for each in self.passes)


def fuse(work: Iterable[NamedNode], boundary: Boundary, planner: Planner) -> Fused:
    """Return passes, in the order of their turns, that do what ``work`` does."""
    singles = [each._replace(node=node) for each in work for node in by_target(each.node)]
    whole = Fused([], Nesting(), set())
    for group in _connected(singles):
        best = _cheapest(group, boundary, planner)
        whole.passes.extend(best.passes)
        whole.nesting.parents.update(best.nesting.parents)
        whole.finished.update(best.finished)
    whole.passes.sort(key=lambda each: each.turn)
    return whole


def _cheapest(work: Sequence[NamedNode], boundary: Boundary, planner: Planner) -> Fused:
    """Return the cheapest of a few drafts, by the planner's estimate.

    The first writes only what it must. That can be slow: a tensor may be gathered from ever more
    sources, or transposed anew for each reader. So others also write what a later stage
    reads, or what a pick reads or gives, and the last fuses nothing.
    """
    stages = {each.node.targets[0].space: each.stage for each in work}
    reads = [(view.space, each.stage) for each in work for view in each.node.sources]
    inner = [(x, stage) for x, stage in reads if x in stages and x not in boundary.required]
    carried = frozenset(space for space, stage in inner if stages[space] < stage)
    between = frozenset(space for space, _ in inner)
    copies = [each.node for each in work if isinstance(each.node, Copy)]
    picking = [move for copy in copies for move in copy.moves if move.picks]
    picked_from = between.intersection(move.source.space for move in picking)
    picked = between.intersection(move.target.space for move in picking)
    options = frozenset[Space](), carried, picked_from, picked, picked_from | picked, between
    choices = list(dict.fromkeys(options))
    found = []
    for kept in choices:
        try:
            found.append(_scheduled(draft(work, boundary, kept), boundary, planner))
        except ValueError:  # A fused move may pass a limit that its parts do not.
            if kept is choices[-1] and not found:
                raise
        if found and not kept and _is_near_its_bound(found[0], planner):
            break
    return min(found, key=lambda each: each.cycles)


def _is_near_its_bound(fused: Fused, planner: Planner) -> bool:
    words = sum(each.shares.total() for each in fused.passes) / planner.engine.word_bytes
    return fused.cycles <= _GOOD_ENOUGH * (words + len(fused.passes) * costs.RUN_CLOCKS)


def _resources(node: Node) -> list[Hashable]:
    """Return what a node changes: a space, and for a stream its core."""
    core = [node.core.name] if isinstance(node, Stream) else []
    return [node.targets[0].space, *core]


def _connected(work: Sequence[NamedNode]) -> Iterable[list[NamedNode]]:
    """Return the groups that share no space and no core, each in its order."""
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for _, node, _ in work:
        first, *others = _resources(node) + [view.space for view in node.sources]
        for other in others:
            parents[root(other)] = root(first)
    groups: dict[Hashable, list[NamedNode]] = {}
    for each in work:
        groups.setdefault(root(each.node.targets[0].space), []).append(each)
    return groups.values()


def _turns(work: Sequence[NamedNode]) -> Iterator[Turn]:
    """Yield each node's earliest turn: what it reads is written, and what it writes is free."""
    readable: dict[Hashable, Turn] = {}
    writable: dict[Hashable, Turn] = {}
    for _, node, stage in work:
        start, sources, changed = Turn(stage, 0), [x.space for x in node.sources], _resources(node)
        waits = [readable.get(x, start) for x in sources] + [
            writable.get(y, start) for y in changed
        ]
        turn = max([start, *waits])
        following = Turn(turn.stage, turn.depth + 1)
        for key in changed:
            readable[key] = following
        for key in (*sources, *changed):
            writable[key] = max(writable.get(key, start), following)
        yield turn


def _scheduled(work: Sequence[NamedNode], boundary: Boundary, planner: Planner) -> Fused:
    """Join the copies of one turn that share a source, so that the planner may read it once."""
    nesting = Nesting()
    groups: list[tuple[Turn, list[NamedNode]]] = []
    readers: dict[tuple[Turn, Space], list[NamedNode]] = {}

    def is_fixed(space: Space) -> bool:
        return space in boundary.pinned or space in boundary.rewritten

    for each, turn in zip(work, _turns(work)):
        if (node := nesting.absorb(each.node, is_fixed)) is None:
            continue
        keys = [(turn, view.space) for view in node.sources] if isinstance(node, Copy) else []
        group = next((readers[key] for key in keys if key in readers), [])
        if not group:
            groups.append((turn, group))
        group.append(each._replace(node=node))
        readers.update(dict.fromkeys(keys, group))
    passes = [_pass(group, turn, planner) for turn, group in groups]
    return Fused(passes, nesting, {each.origin for each in work})


def _pass(group: Sequence[NamedNode], turn: Turn, planner: Planner) -> Pass:
    node, shares = group[0].node, Counter[Hashable]()
    if copies := [each.node for each in group if isinstance(each.node, Copy)]:
        zeros = tuple(view for copy in copies for view in copy.zeros)
        node = Copy(tuple(move for copy in copies for move in copy.moves), zeros=zeros)
    for each in group:
        shares[each.origin] += sum(view.nbytes for view in each.node.targets)
    return Pass(node, planner.plan(node), turn, shares)
