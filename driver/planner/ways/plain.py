"""Moves that patterns do alone. Every engine has these, and they are right for any block."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, prod

from ....abi.descriptors import MAX_LOOPS, Operator, Read, Write
from .. import costs
from ..blocks import Block, Transfer, pattern
from ..choice import IMPOSSIBLE, Choice, require_steps, sequence

FILL_BYTES = 512
"""The fill value is read, over and over, from a table of at most this size."""

SHORT_FILL_BYTES = 64


def plain(block: Block, transfer: Transfer, budget: float = inf) -> Choice:
    """Copy a regular block, in the order of its target or of its source."""
    clocks, steps, best = _best_order(block, transfer)
    if clocks > budget:
        return IMPOSSIBLE
    require_steps(steps)
    return Choice(
        clocks,
        tuple(
            transfer.step(
                Operator.COPY,
                [Read(part.reading(transfer.source_size))],
                [Write(part.writing(transfer.target_size))],
            )
            for part in _unrolled(best, transfer)
        ),
    )


def plain_clocks(block: Block, transfer: Transfer) -> float:
    return _best_order(block, transfer)[0]


def filled(block: Block, transfer: Transfer) -> Choice:
    """Write the fill value to a block."""
    size, elements = transfer.source_size, block.size
    run = next(n for n in range(min(FILL_BYTES // size, elements), 0, -1) if elements % n == 0)
    index = max(range(len(block.axes)), key=lambda k: block.axes[k].extent, default=0)
    if run * size < SHORT_FILL_BYTES < elements and block.axes[index].extent > SHORT_FILL_BYTES:
        # No long run divides the elements, but one divides most of them.
        whole, rest = divmod(block.axes[index].extent, SHORT_FILL_BYTES)
        cuts = (0, whole * SHORT_FILL_BYTES), (whole * SHORT_FILL_BYTES, rest)
        return sequence(filled(block.cut(index, *cut), transfer) for cut in cuts)

    write = block.writing(transfer.target_size)
    if len(write.loops) > MAX_LOOPS:
        return sequence(filled(part, transfer) for part in _peeled(block, _shortest(block)))
    read = pattern(0, run * size, [(elements // run, 0)])
    table = transfer.fill * (run if run == elements else FILL_BYTES // size)
    clocks = transfer.port.clocks([read], [write])
    step = transfer.step(Operator.COPY, [Read(read, within=table)], [Write(write)])
    return Choice(costs.COPY_STEP_CLOCKS + clocks, (step,))


def _best_order(block: Block, transfer: Transfer) -> tuple[float, int, Block]:
    by_source = tuple(sorted(block.axes, key=lambda axis: abs(axis.source) or inf))
    orders = dict.fromkeys([block, block._replace(axes=by_source)])
    return min((_price(each, transfer) for each in orders), key=lambda price: price[0])


def _price(block: Block, transfer: Transfer) -> tuple[float, int, Block]:
    """Return the clocks and the steps that ``block`` takes in the order of its axes."""
    part = block
    while not _fits(part, transfer):
        part = next(_peeled(part, _shortest(part)))
    read, write = part.reading(transfer.source_size), part.writing(transfer.target_size)
    steps = block.size // prod(axis.extent for axis in part.axes)
    return steps * (costs.COPY_STEP_CLOCKS + transfer.port.clocks([read], [write])), steps, block


def _fits(block: Block, transfer: Transfer) -> bool:
    if len(block.axes) <= MAX_LOOPS:
        return True
    patterns = block.reading(transfer.source_size), block.writing(transfer.target_size)
    return all(len(each.loops) <= MAX_LOOPS for each in patterns)


def _shortest(block: Block) -> int:
    """Return the axis that takes the fewest steps to unroll. The innermost may be the run."""
    return min(range(len(block.axes) - 1, 0, -1), key=lambda index: block.axes[index].extent)


def _peeled(block: Block, index: int) -> Iterator[Block]:
    """Yield each position of an axis. The other axes keep their order."""
    axis, axes = block.axes[index], (*block.axes[:index], *block.axes[index + 1 :])
    for at in range(axis.extent):
        source = None if block.source is None else block.source + at * axis.source
        yield Block(source, block.target + at * axis.target, axes)


def _unrolled(block: Block, transfer: Transfer) -> Iterator[Block]:
    if _fits(block, transfer):
        yield block
    else:
        for part in _peeled(block, _shortest(block)):
            yield from _unrolled(part, transfer)
