"""Moves that patterns do alone. Every engine has these, and they are right for any block."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from ....abi.descriptors import MAX_LOOPS, Operator, Read, Step, Write
from .. import costs
from ..blocks import Block, Transfer, advanced, pattern
from ..choice import IMPOSSIBLE, Choice, require_steps, sequence

FILL_BYTES = 512
"""The fill value is read, over and over, from a table of at most this size."""

SHORT_FILL_BYTES = 64
"""To read the table in shorter runs than this is slow."""


class _Order(NamedTuple):
    """What ``block`` takes in the order of its axes."""

    clocks: float
    steps: int
    block: Block


def plain(block: Block, transfer: Transfer, budget: float = inf) -> Choice:
    """Copy a regular block, in the order of its target or of its source."""
    clocks, steps, best = _best_order(block, transfer)
    if clocks > budget:
        return IMPOSSIBLE
    require_steps(steps)
    return Choice(clocks, tuple(_copy_step(part, transfer) for part in _unrolled(best, transfer)))


def plain_clocks(block: Block, transfer: Transfer) -> float:
    return _best_order(block, transfer).clocks


def filled(block: Block, transfer: Transfer) -> Choice:
    """Write the fill value to a block."""
    size, elements = transfer.source_size, block.size
    # The table is read in equal runs, so take the longest that divides the elements.
    run = next(n for n in range(min(FILL_BYTES // size, elements), 0, -1) if elements % n == 0)
    longest = max(range(len(block.axes)), key=lambda k: block.axes[k].extent, default=0)
    if run * size < SHORT_FILL_BYTES < elements and block.axes[longest].extent > SHORT_FILL_BYTES:
        # No long run divides the elements, but one divides most of them.
        whole, rest = divmod(block.axes[longest].extent, SHORT_FILL_BYTES)
        cuts = (0, whole * SHORT_FILL_BYTES), (whole * SHORT_FILL_BYTES, rest)
        return sequence(filled(block.cut(longest, *cut), transfer) for cut in cuts)

    write = block.write_pattern(transfer.target_size)
    if len(write.loops) > MAX_LOOPS:
        return sequence(filled(part, transfer) for part in _peeled(block, _shortest(block)))
    read = pattern(0, run * size, [(elements // run, 0)])
    table = transfer.fill * (run if run == elements else FILL_BYTES // size)
    clocks = transfer.port.clocks([read], [write])
    step = transfer.step(Operator.COPY, [Read(read, within=table)], [Write(write)])
    return Choice(costs.COPY_STEP_CLOCKS + clocks, (step,))


def _copy_step(block: Block, transfer: Transfer) -> Step:
    read = block.read_pattern(transfer.source_size)
    write = block.write_pattern(transfer.target_size)
    return transfer.step(Operator.COPY, [Read(read)], [Write(write)])


def _best_order(block: Block, transfer: Transfer) -> _Order:
    # In the source's order, an axis that only repeats elements goes outermost.
    by_source = tuple(sorted(block.axes, key=lambda axis: abs(axis.source_stride) or inf))
    orders = dict.fromkeys([block, block._replace(axes=by_source)])
    return min((_price(each, transfer) for each in orders), key=lambda order: order.clocks)


def _price(block: Block, transfer: Transfer) -> _Order:
    part = block
    while not _fits_one_step(part, transfer):
        part = next(_peeled(part, _shortest(part)))
    read, write = part.read_pattern(transfer.source_size), part.write_pattern(transfer.target_size)
    steps = block.size // part.size
    step_clocks = costs.COPY_STEP_CLOCKS + transfer.port.clocks([read], [write])
    return _Order(steps * step_clocks, steps, block)


def _fits_one_step(block: Block, transfer: Transfer) -> bool:
    if len(block.axes) <= MAX_LOOPS:
        return True
    patterns = block.read_pattern(transfer.source_size), block.write_pattern(transfer.target_size)
    return all(len(each.loops) <= MAX_LOOPS for each in patterns)


def _shortest(block: Block) -> int:
    """Return the axis that takes the fewest steps to unroll. Axis 0 may be the run, so it stays."""
    return min(range(len(block.axes) - 1, 0, -1), key=lambda index: block.axes[index].extent)


def _peeled(block: Block, index: int) -> Iterator[Block]:
    """Yield a block for each position of an axis. The other axes keep their order."""
    axis, axes = block.axes[index], (*block.axes[:index], *block.axes[index + 1 :])
    for at in range(axis.extent):
        source = advanced(block.source, at, axis.source_stride)
        yield Block(source, block.target + at * axis.target_stride, axes)


def _unrolled(block: Block, transfer: Transfer) -> Iterator[Block]:
    if _fits_one_step(block, transfer):
        yield block
    else:
        for part in _peeled(block, _shortest(block)):
            yield from _unrolled(part, transfer)
