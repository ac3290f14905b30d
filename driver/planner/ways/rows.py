"""Blocks that lie side by side in every row of one tensor: the parts of a concat or of a split.

Everything here is said of a concat. A split is the same with source and target swapped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from math import inf, prod
from typing import NamedTuple

from ....abi.descriptors import MAX_JOINED, Loop
from ....abi.shuffle import RING_BEATS
from .. import costs
from ..blocks import Axis, Block, Transfer, pattern
from ..choice import IMPOSSIBLE, Choice, fenced, sequence
from .concat import ConcatInput, concat_clocks, concatenated
from .shuffle import Bundle, shuffled
from .single import single


class Row(NamedTuple):
    """Neighbours in the target. If ``swapped`` they are the parts of a split, turned around."""

    blocks: tuple[Block, ...]
    swapped: bool

    def size(self, transfer: Transfer) -> int:
        return transfer.source_size if self.swapped else transfer.target_size

    def widths(self, transfer: Transfer) -> list[int]:
        """Return the bytes that each block adds to the row."""
        return [block.writing(self.size(transfer)).length for block in self.blocks]

    def part(self, start: int, stop: int) -> Row:
        return self._replace(blocks=self.blocks[start:stop])

    def true(self, block: Block) -> Block:
        return block.swapped() if self.swapped else block


def find_rows(blocks: Sequence[Block], transfer: Transfer, *, swapped: bool) -> Iterator[Row]:
    """Sort regular blocks into the longest rows. A block without neighbours is a row of one."""
    size = transfer.source_size if swapped else transfer.target_size
    rows: dict[tuple[int, tuple[Loop, ...]], list[Block]] = {}
    finished = []
    turned = (block.swapped().tidy() for block in blocks) if swapped else blocks
    for block in sorted(turned, key=lambda block: block.target):
        write = block.writing(size)
        row = rows.pop((write.address, write.loops), [])
        row.append(block)
        if (other := rows.get((write.address + write.length, write.loops))) is not None:
            finished.append(other)
        rows[write.address + write.length, write.loops] = row
    found = sorted([*finished, *rows.values()], key=lambda row: row[0].target)
    return (Row(tuple(row), swapped) for row in found)


@dataclass
class _Way:
    """A way to do blocks ``start`` to ``stop``. Until it is tried, ``clocks`` is a lower bound."""

    start: int
    stop: int
    clocks: float
    attempt: Callable[[], Choice]
    choice: Choice | None = None


def plan_row(row: Row, transfer: Transfer) -> Choice:
    """Do the blocks alone or in groups of neighbours, whichever takes the fewest clocks.

    Only the ways that look best are worked out, until the best are all known.
    """
    ways = sorted(_ways(row, transfer), key=lambda way: way.stop)
    while True:
        # best[n]: the clocks for the first n blocks, and the way that ends them.
        best = {0: (0.0, ways[0])}
        for way in ways:
            clocks = best[way.start][0] + way.clocks
            if way.stop not in best or clocks < best[way.stop][0]:
                best[way.stop] = clocks, way
        chosen = [best[len(row.blocks)][1]]
        while chosen[-1].start:
            chosen.append(best[chosen[-1].start][1])
        choices = [way.choice for way in reversed(chosen) if way.choice is not None]
        if len(choices) == len(chosen):
            return sequence(choices)
        for way in chosen:
            way.choice = way.choice or way.attempt()
            way.clocks = way.choice.clocks


def _ways(row: Row, transfer: Transfer) -> Iterator[_Way]:
    context, word = transfer.context, transfer.word
    runs = [block.writing(row.size(transfer)) for block in row.blocks]
    edges = [0, *accumulate(run.length for run in runs)]

    def least(start: int, stop: int) -> float:
        """Return the clocks for these blocks' part of the rows, were it done in one pass."""
        loops = ((loop.count, loop.stride) for loop in runs[start].loops)
        part = pattern(runs[start].address, edges[stop] - edges[start], loops)
        if not row.swapped:
            return transfer.port.write_clocks(part)
        through = part.runs * abs(part.loops[0].stride) / word if part.loops else inf
        return min(transfer.port.read_clocks(part), through)

    for n, block in enumerate(row.blocks):
        attempt = partial(single, row.true(block).tidy(), transfer)
        yield _Way(n, n + 1, costs.COPY_STEP_CLOCKS + least(n, n + 1), attempt)
    if context.has("concat") and not row.swapped and transfer.conversion is None:
        parts = [ConcatInput.of(block, transfer) for block in row.blocks]
        for stop in range(2, len(parts) + 1):
            for start in range(max(stop - context.engine.inputs, 0), stop - 1):
                attempt = partial(concatenated, parts[start:stop], transfer, follows=start > 0)
                clocks = concat_clocks(parts[start:stop], transfer.port, follows=start > 0)
                yield _Way(start, stop, clocks, attempt)
    for start, stop in _groups(row, transfer) if context.has("shuffle") else ():
        # A tile holds a row at least, and so does its table.
        start_up = costs.SHUFFLE_STEP_CLOCKS + 3 * (edges[stop] - edges[start]) / word
        attempt = partial(_bundled, row.part(start, stop), transfer)
        yield _Way(start, stop, start_up + least(start, stop), attempt)


def _groups(row: Row, transfer: Transfer) -> Iterator[tuple[int, int]]:
    """Yield groups of neighbours that fit a tile: even ones for one pass, and for two."""
    edges, room = [0], 0
    for n, width in enumerate(row.widths(transfer)):
        room += width
        if room > RING_BEATS * transfer.word // 2:
            edges.append(n)
            room = width
    groups = set()
    for first, last in pairwise([*edges, len(row.blocks)]):
        for most in MAX_JOINED, MAX_JOINED**2:
            count = -(-(last - first) // most)
            cuts = [first + (last - first) * k // max(count, 1) for k in range(count + 1)]
            groups |= {(start, stop) for start, stop in pairwise(cuts) if stop - start > 1}
    yield from sorted(groups)


def _bundled(row: Row, transfer: Transfer) -> Choice:
    if len(row.blocks) > MAX_JOINED:
        return _in_two_passes(row, transfer)
    cuts = _common_cuts(row, transfer)
    if cuts is None:
        return IMPOSSIBLE
    blocks = (_recut(block, row.size(transfer), cuts) for block in row.blocks)
    bundle = Bundle(
        tuple(map(row.true, blocks)), len(cuts) - 1, "source" if row.swapped else "target"
    )
    return shuffled(bundle, transfer, inf)


def _in_two_passes(row: Row, transfer: Transfer) -> Choice:
    """Join the narrowest neighbours in scratch memory, until few enough parts are left."""
    context, size = transfer.context, transfer.source_size
    widths, lattice = row.widths(transfer), row.blocks[0].writing(size).loops
    rows = prod(loop.count for loop in lattice)
    if not context.may_stage or transfer.conversion is not None:
        return IMPOSSIBLE

    # Groups of 8 spare 7 parts each. One smaller group spares the rest.
    full, rest = divmod(len(widths) - MAX_JOINED, MAX_JOINED - 1)
    counts = [MAX_JOINED] * full + [rest + 1] * bool(rest)
    start = min(
        range(len(widths) - sum(counts) + 1), key=lambda at: sum(widths[at : at + sum(counts)])
    )
    edges = list(accumulate(counts, initial=start))
    early, staged = [], []
    for first, last in pairwise(edges):
        width, target = sum(widths[first:last]), row.blocks[first].target
        scratch = context.start(context.new_scratch(rows * width))
        inward = (
            _packed(block, size, scratch + block.target - target, width)
            for block in row.blocks[first:last]
        )
        early.append(Row(tuple(inward), row.swapped))
        axes = [Axis(width // size, size, size)]
        for loop in lattice:
            axes.append(Axis(loop.count, axes[-1].extent * axes[-1].source, loop.stride))
        staged.append(Block(scratch, target, tuple(axes)).tidy())

    late = row._replace(blocks=(*row.blocks[:start], *staged, *row.blocks[edges[-1] :]))
    passes = [sequence(plan_row(each, transfer) for each in early), plan_row(late, transfer)]
    first_pass, second_pass = passes[::-1] if row.swapped else passes
    return sequence([first_pass, fenced(second_pass)])


def _within_run(block: Block, size: int) -> int:
    """Return how many of a block's axes make up its run in the target."""
    for count, axis in enumerate(block.axes):
        if axis.target != size:
            return count
        size *= axis.extent
    return len(block.axes)


def _packed(block: Block, size: int, target: int, pitch: int) -> Block:
    """Return the block with its runs ``pitch`` apart, from ``target`` on."""
    axes = list(block.axes)
    for k in range(_within_run(block, size), len(axes)):
        axes[k], pitch = axes[k]._replace(target=pitch), pitch * axes[k].extent
    return Block(block.source, target, tuple(axes)).tidy()


def _common_cuts(row: Row, transfer: Transfer) -> list[int] | None:
    """Return the counts of rows at which any block begins a new axis, if each divides the next."""
    found = {1}
    for block in row.blocks:
        outer = block.axes[_within_run(block, row.size(transfer)) :]
        found.update(accumulate((axis.extent for axis in outer), lambda a, b: a * b))
    cuts = sorted(found)
    return None if any(outer % inner for inner, outer in pairwise(cuts)) else cuts


def _recut(block: Block, size: int, cuts: list[int]) -> Block:
    """Return the block with its rows counted by one axis between each pair of ``cuts``."""
    own = _within_run(block, size)
    axes, begun = list(block.axes[:own]), 1
    for axis in block.axes[own:]:
        for inner, outer in pairwise(cuts):
            if begun <= inner < begun * axis.extent:
                scale = inner // begun
                axes.append(Axis(outer // inner, axis.source * scale, axis.target * scale))
        begun *= axis.extent
    return block._replace(axes=tuple(axes))
