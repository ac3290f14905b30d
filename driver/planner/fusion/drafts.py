"""Put off each copy until its result is needed in memory, which for most is never."""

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


def draft(
    work: Sequence[NamedNode], boundary: Boundary, kept: Collection[Space] = ()
) -> list[NamedNode]:
    """Return nodes that give the required spaces what ``work`` would. ``kept`` are not fused."""
    fuser = _Fuser(boundary, kept)
    for each in work:
        fuser.add(each)
    return _live(fuser.written, boundary.required)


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


class _Fuser:
    """Takes nodes that write one space each, in order."""

    def __init__(self, boundary: Boundary, kept: Collection[Space]) -> None:
        self.written: list[NamedNode] = []
        self._boundary, self._kept = boundary, kept
        self._deferred: dict[Space, tuple[NamedNode, Sequence[Move]]] = {}

    def add(self, work: NamedNode) -> None:
        node = self._fused(work.node)
        work = work._replace(node=node)
        if isinstance(node, Copy) and self._may_defer(node):
            self._deferred[node.targets[0].space] = work, node.moves
        else:
            self.written.append(work)

    def _may_defer(self, node: Copy) -> bool:
        space, rewritten = node.targets[0].space, self._boundary.rewritten
        is_wanted = space in self._boundary.required or space in self._kept
        is_steady = not any(view.space in rewritten for view in node.sources + node.targets)
        is_filled = sum(view.nbytes for view in node.targets) == space.nbytes
        return is_steady and is_filled and not is_wanted

    def _fused(self, node: Node) -> Node:
        if not isinstance(node, Copy):
            return node.with_views(self._source_view, lambda target: target)
        return replace(node, moves=tuple(new for move in node.moves for new in self._moves(move)))

    def _moves(self, move: Move) -> list[Move]:
        if move.source.size and move.source.space in self._deferred:
            try:
                return composed(move, self._deferred[move.source.space][1])
            except Unfusable:
                self._write_out(move.source.space)
        return [move]

    def _source_view(self, view: View) -> View:
        if view.size and view.space in self._deferred:
            try:
                return composed_view(view, self._deferred[view.space][1])
            except Unfusable:
                self._write_out(view.space)
        return view

    def _write_out(self, space: Space) -> None:
        self.written.append(self._deferred.pop(space)[0])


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
