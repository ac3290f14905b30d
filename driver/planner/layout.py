"""Lay spaces in one another where that saves a copy, and share buffers by lifetime."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..backend import BUFFER_ALIGNMENT
from ..operators.nodes import Copy, Move, Node
from ..operators.view import Space, View
from .blocks import Block
from .linker import Place


@dataclass
class Nesting:
    """Spaces that lie in others: a part in its concat, a slice or a reshape in its source.

    Each space is written once in a run, so two that hold the same bytes may share them.
    """

    parents: dict[Space, tuple[Space, int]] = field(default_factory=dict)

    def absorb(self, node: Node, is_fixed: Callable[[Space], bool]) -> Node | None:
        """Return what is left of ``node`` when nesting has done what it can of it."""
        if not isinstance(node, Copy):
            return node
        moves = tuple(move for move in node.moves if not self._absorbs(move, is_fixed))
        return replace(node, moves=moves) if moves or node.zeros else None

    def locate(self, space: Space) -> tuple[Space, int]:
        """Return the outermost space around ``space``, and the offset in it."""
        path = []
        while space in self.parents:
            path.append(space)
            space = self.parents[space][0]
        offset = 0
        for inner in reversed(path):
            offset += self.parents[inner][1]
            self.parents[inner] = space, offset
        return space, offset

    def _absorbs(self, move: Move, is_fixed: Callable[[Space], bool]) -> bool:
        if (
            move.picks
            or move.converts
            or is_fixed(move.source.space)
            or is_fixed(move.target.space)
        ):
            return False
        block, dtype = Block.of(move, lambda view: view.offset), move.source.dtype
        if any(axis[1:3] != (dtype.itemsize, dtype.itemsize) for axis in block.axes):
            return False
        source = View.dense(move.source.space, (block.size,), dtype, block.origin)
        target = View.dense(move.target.space, (block.size,), dtype, block.target)
        for inner, outer in (target, source), (source, target):
            if _fits(inner, outer) and inner.space not in self.parents:
                self.parents[inner.space] = outer.space, outer.offset
                return True
        return False


def _fits(inner: View, outer: View) -> bool:
    """``inner`` must be a whole space, and keep its alignment and its cache lines to itself."""
    nbytes = inner.size * inner.dtype.itemsize
    end = outer.offset + nbytes
    ends_well = end % BUFFER_ALIGNMENT == 0 or end == outer.space.nbytes
    return nbytes == inner.space.nbytes and outer.offset % BUFFER_ALIGNMENT == 0 and ends_well


class BufferLayout:
    """Gives each space a buffer and an offset. A buffer serves one lifetime after another.

    ``uses`` lists the spaces in use at each moment of a run. A space lives from its first use to
    its last. Each of the ``pinned`` has a buffer to itself.
    """

    def __init__(
        self, pinned: Collection[Space], uses: Sequence[Iterable[Space]], nesting: Nesting
    ) -> None:
        alone = [space for space in pinned if space.nbytes]
        self.sizes = [space.nbytes for space in alone]
        """The bytes of each buffer."""
        self.places = {space: Place(buffer) for buffer, space in enumerate(alone)}
        first: dict[Space, int] = {}
        last: dict[Space, int] = {}
        located: dict[Space, tuple[Space, int]] = {}
        for moment, spaces in enumerate(uses):
            for space in spaces:
                if space.nbytes and space not in self.places:
                    outermost, _ = located[space] = nesting.locate(space)
                    first.setdefault(outermost, moment)
                    last[outermost] = moment
        buffers = self._assign(first, last, len(uses))
        for space, (outermost, offset) in located.items():
            self.places[space] = Place(buffers[outermost], offset)

    def _assign(
        self, first: dict[Space, int], last: dict[Space, int], moments: int
    ) -> dict[Space, int]:
        born, dying = defaultdict(list), defaultdict(list)
        for space in sorted(first, key=lambda space: -space.nbytes):
            born[first[space]].append(space)
            dying[last[space]].append(space)
        buffers: dict[Space, int] = {}
        free: list[tuple[int, int]] = []
        for moment in range(moments):
            for space in born[moment]:
                if free:  # The smallest that fits, or else the largest, which grows.
                    _, buffer = free.pop(min(bisect_left(free, (space.nbytes, 0)), len(free) - 1))
                else:
                    buffer = len(self.sizes)
                    self.sizes.append(0)
                self.sizes[buffer] = max(self.sizes[buffer], space.nbytes)
                buffers[space] = buffer
            for space in dying[moment]:
                insort(free, (self.sizes[buffers[space]], buffers[space]))
        return buffers
