"""Blocks that lie side by side in every row of one tensor: the parts of a concat or of a split.

    row 0   a a b b b c
    row 1   a a b b b c      Three blocks, whose runs have the widths 2, 3 and 1.

Everything here is said of a concat. A split is the same with source and target swapped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from math import ceil, inf, prod
from operator import mul
from typing import NamedTuple

from ....abi.descriptors import MAX_JOINED, Loop
from ....abi.shuffle import ENTRY_BITS, RING_BEATS
from .. import costs
from ..blocks import Axis, Block, Transfer, pattern
from ..choice import IMPOSSIBLE, Choice, fenced, sequence
from .concat import ConcatInput, concat_clocks, concatenated
from .one_block import plan_block
from .shuffle import Bundle, shuffled


class Row(NamedTuple):
    """Neighbours in the target. If ``swapped``, the parts of a split, each by `Block.swapped`."""

    blocks: tuple[Block, ...]
    swapped: bool

    def element_bytes(self, transfer: Transfer) -> int:
        return transfer.source_size if self.swapped else transfer.target_size

    def widths(self, transfer: Transfer) -> list[int]:
        """Return the bytes that each block adds to the row."""
        return [block.write_pattern(self.element_bytes(transfer)).length for block in self.blocks]

    def part(self, start: int, stop: int) -> Row:
        return self._replace(blocks=self.blocks[start:stop])

    def unswapped(self, block: Block) -> Block:
        """Return one of the blocks in the direction in which it really moves."""
        return block.swapped() if self.swapped else block


def find_rows(blocks: Sequence[Block], transfer: Transfer, *, swapped: bool) -> Iterator[Row]:
    """Sort regular blocks into the longest rows. A block without neighbours is a row of one."""
    size = transfer.source_size if swapped else transfer.target_size
    if swapped:
        blocks = [block.swapped().simplified() for block in blocks]
    # Rows that may still grow, by the address and the loops that their next block must have.
    growing: dict[tuple[int, tuple[Loop, ...]], list[Block]] = {}
    finished = []
    for block in sorted(blocks, key=lambda block: block.target):
        write = block.write_pattern(size)
        row = growing.pop((write.address, write.loops), [])
        row.append(block)
        next_block = write.address + write.length, write.loops
        if next_block in growing:  # The sources of a split may overlap, and end together.
            finished.append(growing[next_block])
        growing[next_block] = row
    found = sorted([*finished, *growing.values()], key=lambda row: row[0].target)
    return (Row(tuple(row), swapped) for row in found)


@dataclass
class _Way:
    """A way to do blocks ``start`` to ``stop``. Until planned, ``clocks`` is a lower bound."""

    start: int
    stop: int
    clocks: float
    plan: Callable[[], Choice]
    choice: Choice | None = None


def plan_row(row: Row, transfer: Transfer) -> Choice:
    """Do the blocks alone or in groups of neighbours, whichever takes the fewest clocks.

    Planning a way is slow. So choose by the lower bounds, plan the chosen ways, and choose again,
    until all that are chosen have been planned.
    """
    ways = sorted(_ways(row, transfer), key=lambda way: way.stop)
    while True:
        chosen = _shortest_path(ways, len(row.blocks))
        choices = [way.choice for way in chosen if way.choice is not None]
        if len(choices) == len(chosen):
            return sequence(choices)
        for way in reversed(chosen):
            if way.choice is None:
                way.choice = way.plan()
                way.clocks = way.choice.clocks


def _shortest_path(ways: Sequence[_Way], blocks: int) -> list[_Way]:
    """Return the consecutive ways that do all blocks soonest. ``ways`` are sorted by ``stop``."""
    clocks_to = {0: 0.0}
    last_way: dict[int, _Way] = {}
    for way in ways:
        clocks = clocks_to[way.start] + way.clocks
        if way.stop not in clocks_to or clocks < clocks_to[way.stop]:
            clocks_to[way.stop], last_way[way.stop] = clocks, way
    path = [last_way[blocks]]
    while path[-1].start:
        path.append(last_way[path[-1].start])
    return path[::-1]


def _ways(row: Row, transfer: Transfer) -> Iterator[_Way]:
    """Yield each block alone, then groups for Concat, then groups for Shuffle."""
    context, word = transfer.context, transfer.word
    runs = [block.write_pattern(row.element_bytes(transfer)) for block in row.blocks]
    edges = [0, *accumulate(run.length for run in runs)]

    def lower_bound(start: int, stop: int) -> float:
        """Return the clocks for these blocks' part of the rows, were it done in one pass."""
        loops = ((loop.count, loop.stride) for loop in runs[start].loops)
        part = pattern(runs[start].address, edges[stop] - edges[start], loops)
        if not row.swapped:
            return transfer.port.write_clocks(part)
        through_gaps = part.runs * abs(part.loops[0].stride) / word if part.loops else inf
        return min(transfer.port.read_clocks(part), through_gaps)

    for n, block in enumerate(row.blocks):
        plan = partial(plan_block, row.unswapped(block).simplified(), transfer)
        yield _Way(n, n + 1, costs.COPY_STEP_CLOCKS + lower_bound(n, n + 1), plan)
    if context.has("concat") and not row.swapped and transfer.conversion is None:
        yield from _concat_ways(row, transfer)
    if context.has("shuffle"):
        for start, stop in _shuffle_groups(row, transfer):
            # Nothing is written until a row has been read, and a table entry for each of its bytes.
            first_bytes = (1 + ENTRY_BITS // 8) * (edges[stop] - edges[start])
            start_up = costs.SHUFFLE_STEP_CLOCKS + first_bytes / word
            plan = partial(_bundled, row.part(start, stop), transfer)
            yield _Way(start, stop, start_up + lower_bound(start, stop), plan)


def _concat_ways(row: Row, transfer: Transfer) -> Iterator[_Way]:
    """Yield every group of two or more neighbours for which Concat has enough inputs."""
    parts = [ConcatInput.of(block, transfer) for block in row.blocks]
    for stop in range(2, len(parts) + 1):
        for start in range(max(stop - transfer.context.engine.inputs, 0), stop - 1):
            group, follows = parts[start:stop], start > 0
            clocks = concat_clocks(group, transfer.port, follows=follows)
            yield _Way(start, stop, clocks, partial(concatenated, group, transfer, follows=follows))


def _shuffle_groups(row: Row, transfer: Transfer) -> list[tuple[int, int]]:
    """Return the start and stop of each group of neighbours to offer to Shuffle.

    The row is cut into stretches that fit a tile. Each is divided evenly, into groups that one
    pass can join, and again into groups that two can.
    """
    tile_bytes = RING_BEATS * transfer.word // 2
    edges, used = [0], 0
    for n, width in enumerate(row.widths(transfer)):
        used += width
        if used > tile_bytes:
            edges.append(n)
            used = width
    groups = set()
    for first, last in pairwise([*edges, len(row.blocks)]):
        blocks = last - first
        for largest_group in MAX_JOINED, MAX_JOINED**2:
            count = max(ceil(blocks / largest_group), 1)
            cuts = [first + blocks * k // count for k in range(count + 1)]
            groups |= {(start, stop) for start, stop in pairwise(cuts) if stop - start > 1}
    return sorted(groups)


def _bundled(row: Row, transfer: Transfer) -> Choice:
    """Do all of ``row`` through Shuffle, with joined patterns."""
    if len(row.blocks) > MAX_JOINED:
        return _in_two_passes(row, transfer)
    cuts = _common_cuts(row, transfer)
    if cuts is None:
        return IMPOSSIBLE
    blocks = (_recut(block, row.element_bytes(transfer), cuts) for block in row.blocks)
    bundle = Bundle(
        tuple(map(row.unswapped, blocks)),
        shared=len(cuts) - 1,
        joined="source" if row.swapped else "target",
    )
    return shuffled(bundle, transfer, inf)


def _in_two_passes(row: Row, transfer: Transfer) -> Choice:
    """Join the narrowest neighbours in scratch memory, until few enough parts are left."""
    if not transfer.context.may_stage or transfer.conversion is not None:
        return IMPOSSIBLE
    edges = _edges_of_staged_groups(row.widths(transfer))
    groups, joined = [], []
    for start, stop in pairwise(edges):
        group, block = _through_scratch(row.part(start, stop), transfer)
        groups.append(group)
        joined.append(block)
    shorter = row._replace(blocks=(*row.blocks[: edges[0]], *joined, *row.blocks[edges[-1] :]))
    for_groups = sequence(plan_row(group, transfer) for group in groups)
    for_row = plan_row(shorter, transfer)
    if row.swapped:
        return sequence([for_row, fenced(for_groups)])
    return sequence([for_groups, fenced(for_row)])


def _edges_of_staged_groups(widths: Sequence[int]) -> list[int]:
    """Return the edges of adjacent groups which, once each is joined, leave ``MAX_JOINED`` parts.

    A group of n saves n - 1 parts. So 20 parts become 8 by a group of 8 and a group of 6.
    """
    full_groups, still_to_save = divmod(len(widths) - MAX_JOINED, MAX_JOINED - 1)
    counts = [MAX_JOINED] * full_groups
    if still_to_save:
        counts.append(still_to_save + 1)
    staged = sum(counts)
    narrowest = min(range(len(widths) - staged + 1), key=lambda at: sum(widths[at : at + staged]))
    return list(accumulate(counts, initial=narrowest))


def _through_scratch(group: Row, transfer: Transfer) -> tuple[Row, Block]:
    """Return ``group`` redirected to a new scratch, and the one block from there to its target."""
    context, size = transfer.context, transfer.source_size
    width, target = sum(group.widths(transfer)), group.blocks[0].target
    row_loops = group.blocks[0].write_pattern(size).loops
    scratch = context.start(context.new_scratch(width * prod(loop.count for loop in row_loops)))
    redirected = tuple(
        _packed(block, size, scratch + block.target - target, width) for block in group.blocks
    )
    axes = [Axis(width // size, size, size)]
    for loop in row_loops:
        axes.append(Axis(loop.count, axes[-1].extent * axes[-1].source_stride, loop.stride))
    return Row(redirected, group.swapped), Block(scratch, target, tuple(axes)).simplified()


def _axes_in_run(block: Block, size: int) -> int:
    """Return how many of a block's axes make up its run in the target."""
    for count, axis in enumerate(block.axes):
        if axis.target_stride != size:
            return count
        size *= axis.extent
    return len(block.axes)


def _packed(block: Block, size: int, target: int, pitch: int) -> Block:
    """Return the block with its runs ``pitch`` apart, from ``target`` on."""
    axes = list(block.axes)
    for k in range(_axes_in_run(block, size), len(axes)):
        axes[k] = axes[k]._replace(target_stride=pitch)
        pitch *= axes[k].extent
    return Block(block.source, target, tuple(axes)).simplified()


def _common_cuts(row: Row, transfer: Transfer) -> list[int] | None:
    """Return the counts of rows at which any block begins a new axis, if each divides the next.

    Blocks in one tile must count their rows by the same axes. If one has 12 rows as 2 x 6 and
    another as 4 x 3, innermost first, the cuts are 1, 2, 4 and 12, and both can use 2 x 2 x 3.
    """
    found = {1}
    for block in row.blocks:
        outer = block.axes[_axes_in_run(block, row.element_bytes(transfer)) :]
        found.update(accumulate((axis.extent for axis in outer), mul))
    cuts = sorted(found)
    return None if any(outer % inner for inner, outer in pairwise(cuts)) else cuts


def _recut(block: Block, size: int, cuts: list[int]) -> Block:
    """Return the block with its rows counted by one axis between each pair of ``cuts``."""
    in_run = _axes_in_run(block, size)
    axes, rows_per_step = list(block.axes[:in_run]), 1
    for axis in block.axes[in_run:]:
        for inner, outer in pairwise(cuts):
            if rows_per_step <= inner < rows_per_step * axis.extent:
                scale = inner // rows_per_step
                axes.append(
                    Axis(outer // inner, axis.source_stride * scale, axis.target_stride * scale)
                )
        rows_per_step *= axis.extent
    return block._replace(axes=tuple(axes))
