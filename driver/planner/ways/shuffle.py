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
from ..tiles import MAX_OUTPUT_WORDS, TileProblem, Tiling, Walk, best_tile

Addresses = npt.NDArray[np.int64]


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

    def split(self, block: Block) -> tuple[tuple[Axis, ...], tuple[Axis, ...]]:
        """Return a block's own axes and its shared ones."""
        own = len(block.axes) - self.shared
        return block.axes[:own], block.axes[own:]


def shuffled(bundle: Bundle, transfer: Transfer, budget: float) -> Choice:
    """Do ``bundle`` by tiles, if that takes less than ``budget``."""
    size, word = transfer.source_size, transfer.word
    own = sum(prod(axis.extent for axis in bundle.split(block)[0]) for block in bundle.blocks)
    elements = sum(block.size for block in bundle.blocks)
    least = costs.SHUFFLE_STEP_CLOCKS + elements * max(size, transfer.target_size) / word
    if not transfer.context.has("shuffle") or own * size > MAX_OUTPUT_WORDS * word:
        return IMPOSSIBLE
    if budget <= 1.02 * least + costs.UNIT_STEP_CLOCKS:
        return IMPOSSIBLE
    problem = TileProblem(
        tuple(axis.extent for axis in bundle.split(bundle.blocks[0])[1]),
        _walks(bundle, "source", size),
        _walks(bundle, "target", transfer.target_size),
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
    steps = sequence(Choice(0, (step,)) for step in _steps(tiling, table, transfer)).steps
    return Choice(clocks, steps, tiling.table_clocks)


def _walks(bundle: Bundle, side: Literal["source", "target"], size: int) -> tuple[Walk, ...]:
    walks = []
    for block in bundle.blocks:
        own, shared = bundle.split(block)
        address, inner = block.origin if side == "source" else block.target, []
        for axis in own:
            if side == "target":
                inner.append((axis.extent, axis.target))
            elif axis.pick is None:
                inner.append((axis.extent, axis.source))
            else:
                lowest, highest = pick_bounds(axis.pick)
                address += lowest * axis.source
                inner.append((max(highest - lowest + 1, 1), axis.source))
        strides = tuple(getattr(axis, side) for axis in shared)
        walks.append(Walk(address, size, tuple(each for each in inner if each[1]), strides))
    if bundle.joined != side:
        return tuple(walks)
    return (walks[0]._replace(length=sum(walk.nbytes for walk in walks), inner=()),)


def _table(bundle: Bundle, tiling: Tiling) -> bytes | None:
    """Return the place of each output byte in the input tile, for as many rows as differ."""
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

    entries = np.full(tiling.rows * word, FILL, np.int64)
    flat = places.ravel()
    entries[: len(flat)] = flat[: len(entries)]
    laps, column = np.divmod(np.arange(len(flat)), len(entries))
    repeated = np.where(entries[column] == FILL, FILL, entries[column] + laps * tiling.step)
    # A source whose own elements overlap may have places that do not repeat.
    return entries.astype("<u2").tobytes() if (repeated == flat).all() else None


def _addresses(block: Block) -> tuple[Addresses, Addresses, npt.NDArray[np.bool_]]:
    """Return each element's source and target address, and whether it is filled."""
    sources, targets = np.array([block.origin], np.int64), np.array([block.target], np.int64)
    fills = np.zeros(1, bool)
    for axis in block.axes:
        positions = at = np.arange(axis.extent, dtype=np.int64)
        empty = np.zeros(axis.extent, bool)
        if axis.pick is not None:
            positions = np.concatenate(
                [(s.start or 0) + at[: s.length] * s.step for s in axis.pick]
            )
            empty = np.concatenate([np.full(s.length, s.start is None) for s in axis.pick])
        sources = np.add.outer(positions * axis.source, sources).ravel()
        targets = np.add.outer(at * axis.target, targets).ravel()
        fills = np.logical_or.outer(empty, fills).ravel()
    return sources, targets, fills


def _places(patterns: Sequence[Pattern], block: int, addresses: Addresses) -> Addresses:
    """Return where in a tile, made of ``patterns``, the addresses of a block lie."""
    index = block if len(patterns) > 1 else 0
    starts = np.array([patterns[index].address], np.int64)
    for loop in patterns[index].loops:
        starts = np.add.outer(np.arange(loop.count, dtype=np.int64) * loop.stride, starts).ravel()
    order = np.argsort(starts, kind="stable")
    runs = order[np.searchsorted(starts[order], addresses, "right") - 1]
    before = sum(each.nbytes for each in patterns[:index])
    places: Addresses = before + runs * patterns[index].length + addresses - starts[runs]
    return places


def _steps(tiling: Tiling, table: bytes, transfer: Transfer) -> Iterator[Step]:
    problem, found = tiling.problem, tiling.largest_step()
    assert found is not None
    # Along each axis: the position at which each step starts, and its tiles.
    stretches = [
        [(at * cut.pitch, min(most, cut.regular - at)) for at in range(0, cut.regular, most)]
        + [(extent - length, 1)] * cut.ragged
        for cut, most, extent, length in zip(tiling.covers, found[0], problem.extents, tiling.tile)
    ]
    require_steps(prod(map(len, stretches)))
    for stretch in product(*stretches):
        starts, counts = [start for start, _ in stretch], [count for _, count in stretch]
        _, reads, writes = tiling.step_of(counts)

        def moved(
            patterns: list[Pattern], walks: Sequence[Walk], starts: list[int] = starts
        ) -> Iterator[Pattern]:
            for each, walk in zip(patterns, walks):
                offset = sum(start * stride for start, stride in zip(starts, walk.strides))
                yield replace(each, address=each.address + offset)

        step = transfer.step(
            Operator.SHUFFLE,
            [
                Read(each, turn=len(first.pattern.loops) if len(reads) > 1 else None)
                for each, first in zip(moved(reads, problem.sources), tiling.sources)
            ],
            [
                Write(each, turn=len(first.pattern.loops) if len(writes) > 1 else None)
                for each, first in zip(moved(writes, problem.targets), tiling.targets)
            ],
        )
        command = shuffle_command(
            prod(counts),
            tiling.bytes_in,
            tiling.bytes_out,
            rows=tiling.rows,
            step=tiling.step,
            fill=transfer.fill or b"\0",
            lanes=problem.word,
            element_bits=8,
        )
        yield replace(step, command=command, header=table)
