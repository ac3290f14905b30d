"""Place a space inside another where that saves a copy, and reuse buffers by liveness."""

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
    """For each nested space, the space around it and its offset there."""

    def absorb(self, node: Node, is_fixed: Callable[[Space], bool]) -> Node | None:
        """Return ``node`` without the moves that nesting makes needless, or None if that is all.

        A space that ``is_fixed`` neither lies in another nor holds one.
        """
        if not isinstance(node, Copy):
            return node
        moves = tuple(move for move in node.moves if not self._try_to_nest(move, is_fixed))
        return replace(node, moves=moves) if moves or node.zeros else None

    def locate(self, space: Space) -> tuple[Space, int]:
        """Return the outermost space around ``space``, and the offset in it."""
        path = []
        while space in self.parents:
            path.append(space)
            space = self.parents[space][0]
        offset = 0
        for inner in reversed(path):  # Shorten the path, so that the next call takes one step.
            offset += self.parents[inner][1]
            self.parents[inner] = space, offset
        return space, offset

    def _try_to_nest(self, move: Move, is_fixed: Callable[[Space], bool]) -> bool:
        """If ``move`` copies consecutive bytes, try to place one of its spaces in the other."""
        if move.picks or move.converts:
            return False
        if is_fixed(move.source.space) or is_fixed(move.target.space):
            return False
        block, dtype = Block.of(move, lambda view: view.offset), move.source.dtype
        if not all(
            axis.source_stride == axis.target_stride == dtype.itemsize for axis in block.axes
        ):
            return False
        source = View.dense(move.source.space, (block.size,), dtype, block.source_address)
        target = View.dense(move.target.space, (block.size,), dtype, block.target)
        for inner, outer in (target, source), (source, target):
            if _fits(inner, outer) and inner.space not in self.parents:
                self.parents[inner.space] = outer.space, outer.offset
                return True
        return False


def _fits(inner: View, outer: View) -> bool:
    """``inner`` must be a whole space, and keep its alignment and its cache lines to itself."""
    end = outer.offset + inner.nbytes
    starts_aligned = outer.offset % BUFFER_ALIGNMENT == 0
    ends_aligned = end % BUFFER_ALIGNMENT == 0 or end == outer.space.nbytes
    return inner.nbytes == inner.space.nbytes and starts_aligned and ends_aligned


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
        first_use: dict[Space, int] = {}
        last_use: dict[Space, int] = {}
        located: dict[Space, tuple[Space, int]] = {}
        for moment, spaces in enumerate(uses):
            for space in spaces:
                if space.nbytes and space not in self.places:
                    outermost, offset = nesting.locate(space)
                    located[space] = outermost, offset
                    first_use.setdefault(outermost, moment)
                    last_use[outermost] = moment
        buffers = self._allocate(first_use, last_use, len(uses))
        for space, (outermost, offset) in located.items():
            self.places[space] = Place(buffers[outermost], offset)

    def _allocate(
        self, first_use: dict[Space, int], last_use: dict[Space, int], moments: int
    ) -> dict[Space, int]:
        """Return a buffer for each space, by a linear scan. Larger spaces choose first."""
        starting, ending = defaultdict(list), defaultdict(list)
        for space in sorted(first_use, key=lambda space: -space.nbytes):
            starting[first_use[space]].append(space)
            ending[last_use[space]].append(space)
        buffers: dict[Space, int] = {}
        free: list[tuple[int, int]] = []  # (size, buffer), sorted
        for moment in range(moments):
            for space in starting[moment]:
                if free:  # The smallest that fits, or else the largest, which grows.
                    best_fit = bisect_left(free, (space.nbytes, 0))
                    _, buffer = free.pop(min(best_fit, len(free) - 1))
                else:
                    buffer = len(self.sizes)
                    self.sizes.append(0)
                self.sizes[buffer] = max(self.sizes[buffer], space.nbytes)
                buffers[space] = buffer
            for space in ending[moment]:
                insort(free, (self.sizes[buffers[space]], buffers[space]))
        return buffers
