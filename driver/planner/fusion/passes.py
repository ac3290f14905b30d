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
from .inlining import Boundary, NamedNode, by_target, inline_copies

_GOOD_ENOUGH = 1.15
"""If full fusion is within this factor of the time for its writes, nothing else is tried."""


class GraphLevel(NamedTuple):
    """A level of the dependency graph. Levels run in order; the passes of one are independent."""

    stage: int
    depth: int


@dataclass(frozen=True, eq=False)
class Pass:
    """A node with its plan. ``shares`` are the bytes that it writes for each origin."""

    node: Node
    plan: Plan
    level: GraphLevel
    shares: Counter[Hashable]

    @property
    def name(self) -> str:
        """What errors call it: the first of its origins."""
        return str(next(iter(self.shares)))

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
    """Return passes, in the order of their levels, that do what ``work`` does."""
    one_target_each = [each._replace(node=node) for each in work for node in by_target(each.node)]
    whole = Fused([], Nesting(), set())
    for group in _connected(one_target_each):
        best = _cheapest(group, boundary, planner)
        whole.passes.extend(best.passes)
        whole.nesting.parents.update(best.nesting.parents)
        whole.finished.update(best.finished)
    whole.passes.sort(key=lambda each: each.level)
    return whole


def _cheapest(work: Sequence[NamedNode], boundary: Boundary, planner: Planner) -> Fused:
    """Fuse as far as possible and, unless that is clearly good, less far. Return the fastest."""
    options = _spaces_to_keep(work, boundary)
    found = []
    for kept in options:
        try:
            found.append(_scheduled(inline_copies(work, boundary, kept), boundary, planner))
        except ValueError:  # A fused move may pass a limit that its parts do not.
            if kept is options[-1] and not found:
                raise
        if found and not kept and _is_near_its_bound(found[0], planner):
            break
    return min(found, key=lambda each: each.cycles)


def _spaces_to_keep(work: Sequence[NamedNode], boundary: Boundary) -> list[frozenset[Space]]:
    """Return a few sets of intermediate results that may be worth writing, from none to all.

    To write none can be slow: a tensor may be gathered from ever more sources, or transposed anew
    for each reader. The sets in between hold what a later stage reads, or what a pick reads or
    gives.
    """
    written_in = {each.node.targets[0].space: each.stage for each in work}
    reads = [
        (view.space, each.stage)
        for each in work
        for view in each.node.sources
        if view.space in written_in and view.space not in boundary.required
    ]
    intermediates = frozenset(space for space, _ in reads)
    read_later = frozenset(space for space, stage in reads if written_in[space] < stage)
    copies = [each.node for each in work if isinstance(each.node, Copy)]
    picking = [move for copy in copies for move in copy.moves if move.picks]
    pick_sources = intermediates.intersection(move.source.space for move in picking)
    pick_targets = intermediates.intersection(move.target.space for move in picking)
    options = [
        frozenset[Space](),
        read_later,
        pick_sources,
        pick_targets,
        pick_sources | pick_targets,
        intermediates,
    ]
    return list(dict.fromkeys(options))


def _is_near_its_bound(fused: Fused, planner: Planner) -> bool:
    words = sum(each.shares.total() for each in fused.passes) / planner.engine.word_bytes
    return fused.cycles <= _GOOD_ENOUGH * (words + len(fused.passes) * costs.RUN_CLOCKS)


def _changed_by(node: Node) -> list[Hashable]:
    """Return what a node changes: a space, and for a stream its core."""
    core = [node.core.name] if isinstance(node, Stream) else []
    return [node.targets[0].space, *core]


def _connected(work: Sequence[NamedNode]) -> Iterable[list[NamedNode]]:
    """Return the groups that share no space and no core, each in its order, by union-find."""
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for _, node, _ in work:
        first, *others = _changed_by(node) + [view.space for view in node.sources]
        for other in others:
            parents[root(other)] = root(first)
    groups: dict[Hashable, list[NamedNode]] = {}
    for each in work:
        groups.setdefault(root(each.node.targets[0].space), []).append(each)
    return groups.values()


def _levels(work: Sequence[NamedNode]) -> Iterator[GraphLevel]:
    """Yield each node's earliest level.

    That follows the last write of what it reads, and the last use of what it changes.
    """
    readable_from: dict[Hashable, GraphLevel] = {}
    writable_from: dict[Hashable, GraphLevel] = {}
    for _, node, stage in work:
        start = GraphLevel(stage, 0)
        sources, changed = [view.space for view in node.sources], _changed_by(node)
        waits = [readable_from.get(key, start) for key in sources]
        waits += [writable_from.get(key, start) for key in changed]
        level = max([start, *waits])
        following = GraphLevel(level.stage, level.depth + 1)
        for key in changed:
            readable_from[key] = following
        for key in (*sources, *changed):
            writable_from[key] = max(writable_from.get(key, start), following)
        yield level


def _scheduled(work: Sequence[NamedNode], boundary: Boundary, planner: Planner) -> Fused:
    """Join the copies of one level that share a source, so that the planner may read it once."""
    nesting = Nesting()
    groups: list[tuple[GraphLevel, list[NamedNode]]] = []
    readers: dict[tuple[GraphLevel, Space], list[NamedNode]] = {}

    def is_fixed(space: Space) -> bool:
        return space in boundary.pinned or space in boundary.rewritten

    for each, level in zip(work, _levels(work)):
        if (node := nesting.absorb(each.node, is_fixed)) is None:
            continue
        keys = [(level, view.space) for view in node.sources] if isinstance(node, Copy) else []
        group = next((readers[key] for key in keys if key in readers), None)
        if group is None:
            group = []
            groups.append((level, group))
        group.append(each._replace(node=node))
        readers.update(dict.fromkeys(keys, group))
    passes = [_pass(group, level, planner) for level, group in groups]
    return Fused(passes, nesting, {each.origin for each in work})


def _pass(group: Sequence[NamedNode], level: GraphLevel, planner: Planner) -> Pass:
    node, shares = group[0].node, Counter[Hashable]()
    if copies := [each.node for each in group if isinstance(each.node, Copy)]:
        zeros = tuple(view for copy in copies for view in copy.zeros)
        node = Copy(tuple(move for copy in copies for move in copy.moves), zeros=zeros)
    for each in group:
        shares[each.origin] += sum(view.nbytes for view in each.node.targets)
    return Pass(node, planner.plan(node), level, shares)
