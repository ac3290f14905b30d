"""Inline copies into their readers.

A copy is deferred, and a node that reads its result reads the copy's sources instead. The copy is
written out only if some reader cannot do that.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...operators.nodes import Copy, Move, Node, Stream
from ...operators.view import Space, View
from .compose import composed, composed_view
from .digits import Unfusable


class NamedNode(NamedTuple):
    """A node in the engine's run number ``stage``, which serves the call or layer ``origin``."""

    origin: Hashable
    node: Node
    stage: int


@dataclass(frozen=True)
class Boundary:
    """What limits fusion."""

    required: Collection[Space]
    """The spaces that the user or the host reads."""
    rewritten: Collection[Space]
    """Those whose contents change during a run, so that it matters when they are read."""
    pinned: Collection[Space]
    """Those that have a buffer to themselves."""


def inline_copies(
    work: Sequence[NamedNode], boundary: Boundary, kept: Collection[Space] = ()
) -> list[NamedNode]:
    """Return ``work`` with copies inlined and dead nodes dropped. ``kept`` stay in memory."""
    inliner = _Inliner(boundary, kept)
    for each in work:
        inliner.add(each)
    return _live(inliner.written, boundary.required)


def by_target(node: Node) -> Iterator[Node]:
    """Cut a copy into one for each space that it writes."""
    if not isinstance(node, Copy):
        yield node
        return
    moves: dict[Space, list[Move]] = {view.space: [] for view in node.targets}
    zeros: dict[Space, list[View]] = {space: [] for space in moves}
    for move in node.moves:
        if move.target.size:
            moves[move.target.space].append(move)
    for view in node.zeros:
        zeros[view.space].append(view)
    for space in moves:
        yield Copy(tuple(moves[space]), zeros=tuple(zeros[space]))


class _Deferred(NamedTuple):
    work: NamedNode
    moves: Sequence[Move]


class _Inliner:
    """Takes nodes that write one space each, in order, and lists those to run in ``written``."""

    def __init__(self, boundary: Boundary, kept: Collection[Space]) -> None:
        self.written: list[NamedNode] = []
        self._boundary, self._kept = boundary, kept
        self._deferred: dict[Space, _Deferred] = {}

    def add(self, work: NamedNode) -> None:
        node = self._fused(work.node)
        work = work._replace(node=node)
        if isinstance(node, Copy) and self._may_defer(node):
            self._deferred[node.targets[0].space] = _Deferred(work, node.moves)
        else:
            self.written.append(work)

    def _may_defer(self, node: Copy) -> bool:
        space, rewritten = node.targets[0].space, self._boundary.rewritten
        must_be_stored = space in self._boundary.required or space in self._kept
        order_matters = any(view.space in rewritten for view in node.sources + node.targets)
        fills_space = sum(view.nbytes for view in node.targets) == space.nbytes
        return fills_space and not must_be_stored and not order_matters

    def _fused(self, node: Node) -> Node:
        if not isinstance(node, Copy):
            return node.with_views(self._fused_view, lambda target: target)
        moves = [fused for move in node.moves for fused in self._fused_moves(move)]
        return replace(node, moves=tuple(moves))

    def _fused_moves(self, move: Move) -> list[Move]:
        if move.source.size and move.source.space in self._deferred:
            try:
                return composed(move, self._deferred[move.source.space].moves)
            except Unfusable:
                self._write_out(move.source.space)
        return [move]

    def _fused_view(self, view: View) -> View:
        if view.size and view.space in self._deferred:
            try:
                return composed_view(view, self._deferred[view.space].moves)
            except Unfusable:
                self._write_out(view.space)
        return view

    def _write_out(self, space: Space) -> None:
        self.written.append(self._deferred.pop(space).work)


def _live(work: Sequence[NamedNode], required: Collection[Space]) -> list[NamedNode]:
    """Drop what nobody reads. A core may have state, so a stream stays."""
    read: set[Space] = set()
    live = []
    for each in reversed(work):
        space = each.node.targets[0].space
        if space in required or space in read or isinstance(each.node, Stream):
            read.update(view.space for view in each.node.sources)
            live.append(each)
    return live[::-1]
