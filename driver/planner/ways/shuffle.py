"""Do blocks through the Shuffle unit: choose a tile, and apply the move to a tile of addresses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from ....abi.descriptors import Operator, Pattern, Read, Step, Write
from ....abi.shuffle import FILL, RING_BEATS, shuffle_command
from ...operators.picks import pick_bounds
from .. import costs
from ..blocks import Axis, Block, Transfer
from ..choice import IMPOSSIBLE, Choice, require_steps, sequence
from ..tiles import MAX_OUTPUT_WORDS, Footprint, TileProblem, Tiling, Walk, best_tile

Addresses = npt.NDArray[np.int64]

_WORTH_A_SEARCH = 1.02
"""No tile is looked for if another way is within this factor of the bound, plus a step."""


class Bundle(NamedTuple):
    """Blocks that go through Shuffle together. Their last ``shared`` axes have the same extents.

    On the ``joined`` side their other axes fill one run, in the order of the blocks.
    """

    blocks: tuple[Block, ...]
    shared: int
    joined: Literal["source", "target", None] = None

    @classmethod
    def of(cls, block: Block) -> Bundle:
        """Return the bundle of one block. A tile holds all of each irregular axis."""
        axes = sorted(block.axes, key=lambda axis: axis.pick is None)
        return cls((block._replace(axes=tuple(axes)),), sum(axis.pick is None for axis in axes))

    @property
    def smallest_tile(self) -> int:
        """The elements at one position of the shared axes."""
        own_axes = (self.split(block)[0] for block in self.blocks)
        return sum(prod(axis.extent for axis in axes) for axes in own_axes)

    def split(self, block: Block) -> tuple[tuple[Axis, ...], tuple[Axis, ...]]:
        """Return a block's own axes and its shared ones."""
        own = len(block.axes) - self.shared
        return block.axes[:own], block.axes[own:]


def shuffled(bundle: Bundle, transfer: Transfer, budget: float) -> Choice:
    """Do ``bundle`` by tiles, if that takes less than ``budget``."""
    size, word = transfer.source_size, transfer.word
    elements = sum(block.size for block in bundle.blocks)
    bound = costs.SHUFFLE_STEP_CLOCKS + elements * max(size, transfer.target_size) / word
    if not transfer.context.has("shuffle") or bundle.smallest_tile * size > MAX_OUTPUT_WORDS * word:
        return IMPOSSIBLE
    if budget <= _WORTH_A_SEARCH * bound + costs.UNIT_STEP_CLOCKS:
        return IMPOSSIBLE
    problem = TileProblem(
        tuple(axis.extent for axis in bundle.split(bundle.blocks[0])[1]),
        _source_walks(bundle, size),
        _target_walks(bundle, transfer.target_size),
        size,
        transfer.target_size,
        transfer.port,
    )
    if sum(walk.nbytes for walk in problem.sources) > RING_BEATS * word:
        return IMPOSSIBLE
    clocks, tile = best_tile(problem)
    if clocks >= budget:
        return IMPOSSIBLE
    tiling = Tiling(problem, tile)
    table = _table(bundle, tiling)
    if table is None:
        return IMPOSSIBLE
    # All steps have one table, and `sequence` lets only the first load it.
    steps = sequence(Choice(0, (step,)) for step in _steps(tiling, table, transfer)).steps
    return Choice(clocks, steps, tiling.table_clocks)


def _source_walks(bundle: Bundle, size: int) -> tuple[Walk, ...]:
    walks = []
    for block in bundle.blocks:
        own, shared = bundle.split(block)
        address, inner = block.source_address, []
        for axis in own:
            extent = axis.extent
            if axis.pick is not None:  # Read all positions from the lowest picked to the highest.
                lowest, highest = pick_bounds(axis.pick)
                address += lowest * axis.source_stride
                extent = max(highest - lowest + 1, 1)
            if axis.source_stride:
                inner.append((extent, axis.source_stride))
        walks.append(
            Walk(address, size, tuple(inner), tuple(axis.source_stride for axis in shared))
        )
    return _as_one_run(walks) if bundle.joined == "source" else tuple(walks)


def _target_walks(bundle: Bundle, size: int) -> tuple[Walk, ...]:
    walks = []
    for block in bundle.blocks:
        own, shared = bundle.split(block)
        inner = tuple((axis.extent, axis.target_stride) for axis in own if axis.target_stride)
        walks.append(Walk(block.target, size, inner, tuple(axis.target_stride for axis in shared)))
    return _as_one_run(walks) if bundle.joined == "target" else tuple(walks)


def _as_one_run(walks: Sequence[Walk]) -> tuple[Walk]:
    return (walks[0]._replace(length=sum(walk.nbytes for walk in walks), inner=()),)


def _table(bundle: Bundle, tiling: Tiling) -> bytes | None:
    """Return the table: for each output byte, its place in the input tile.

    The table may be shorter than the tile, and repeat. If the places then do not, return None.
    """
    problem = tiling.problem
    size, target_size, word = problem.source_size, problem.target_size, problem.word
    places = np.zeros((tiling.bytes_out // size, size), np.int64)
    for k, block in enumerate(bundle.blocks):
        own, shared = bundle.split(block)
        tiled = (axis._replace(extent=length) for axis, length in zip(shared, tiling.tile))
        sources, targets, fills = _addresses(block._replace(axes=(*own, *tiled)))
        read = _places([each.pattern for each in tiling.sources], k, sources)
        written = _places([each.pattern for each in tiling.targets], k, targets) // target_size
        places[written] = np.where(fills[:, None], FILL, read[:, None] + np.arange(size))

    entries = np.full(tiling.table_rows * word, FILL, np.int64)
    flat = places.ravel()
    entries[: len(flat)] = flat[: len(entries)]
    # Repeat the table as the unit will. That can go wrong for a source whose elements overlap.
    repeats, index = np.divmod(np.arange(len(flat)), len(entries))
    repeated = np.where(entries[index] == FILL, FILL, entries[index] + repeats * tiling.table_step)
    return entries.astype("<u2").tobytes() if (repeated == flat).all() else None


def _addresses(block: Block) -> tuple[Addresses, Addresses, npt.NDArray[np.bool_]]:
    """Return each element's source and target address, and whether it is filled."""
    sources = np.array([block.source_address], np.int64)
    targets = np.array([block.target], np.int64)
    fills = np.zeros(1, bool)
    for axis in block.axes:
        positions = np.arange(axis.extent, dtype=np.int64)
        picked, is_fill = positions, np.zeros(axis.extent, bool)
        if axis.pick is not None:
            picked = np.concatenate(
                [(start or 0) + positions[:length] * step for start, length, step in axis.pick]
            )
            is_fill = np.concatenate([np.full(n, start is None) for start, n, _ in axis.pick])
        sources = np.add.outer(picked * axis.source_stride, sources).ravel()
        targets = np.add.outer(positions * axis.target_stride, targets).ravel()
        fills = np.logical_or.outer(is_fill, fills).ravel()
    return sources, targets, fills


def _places(patterns: Sequence[Pattern], block: int, addresses: Addresses) -> Addresses:
    """Return where the ``addresses`` of block number ``block`` lie in a tile's packet.

    The packet is made of ``patterns``: one for each block, or one for all.
    """
    index = block if len(patterns) > 1 else 0
    starts = np.array([patterns[index].address], np.int64)
    for loop in patterns[index].loops:
        starts = np.add.outer(np.arange(loop.count, dtype=np.int64) * loop.stride, starts).ravel()
    # Each address lies in the run that starts last at or before it.
    order = np.argsort(starts, kind="stable")
    runs = order[np.searchsorted(starts[order], addresses, "right") - 1]
    before = sum(each.nbytes for each in patterns[:index])
    places: Addresses = before + runs * patterns[index].length + addresses - starts[runs]
    return places


def _steps(tiling: Tiling, table: bytes, transfer: Transfer) -> Iterator[Step]:
    problem, stretches = tiling.problem, _stretches(tiling)
    require_steps(prod(map(len, stretches)))
    for along_each_axis in product(*stretches):
        starts = [start for start, _ in along_each_axis]
        counts = [count for _, count in along_each_axis]
        at_origin = tiling.step_of(counts)
        reads = _placed(at_origin.reads, problem.sources, tiling.sources, starts)
        writes = _placed(at_origin.writes, problem.targets, tiling.targets, starts)
        step = transfer.step(
            Operator.SHUFFLE,
            [Read(pattern, turn=turn) for pattern, turn in reads],
            [Write(pattern, turn=turn) for pattern, turn in writes],
        )
        command = shuffle_command(
            prod(counts),
            tiling.bytes_in,
            tiling.bytes_out,
            rows=tiling.table_rows,
            step=tiling.table_step,
            fill=transfer.fill or b"\0",
            lanes=problem.word,
            element_bits=8,
        )
        yield replace(step, command=command, header=table)


def _stretches(tiling: Tiling) -> list[list[tuple[int, int]]]:
    """Return for each axis the position at which each step starts, with its number of tiles."""
    largest = tiling.largest_step()
    assert largest is not None
    stretches = []
    for k, (cover, most) in enumerate(zip(tiling.covers, largest.counts)):
        firsts = range(0, cover.regular, most)
        along_axis = [(first * cover.pitch, min(most, cover.regular - first)) for first in firsts]
        if cover.ragged:
            along_axis.append((tiling.problem.extents[k] - tiling.tile[k], 1))
        stretches.append(along_axis)
    return stretches


def _placed(
    patterns: Sequence[Pattern],
    walks: Sequence[Walk],
    footprints: Sequence[Footprint],
    starts: Sequence[int],
) -> Iterator[tuple[Pattern, int | None]]:
    """Yield each pattern moved to ``starts``, with its ``turn``. Several take turns by tiles."""
    for pattern, walk, footprint in zip(patterns, walks, footprints):
        offset = sum(start * stride for start, stride in zip(starts, walk.strides))
        turn = len(footprint.pattern.loops) if len(patterns) > 1 else None
        yield replace(pattern, address=pattern.address + offset), turn
