"""Plan a Copy node: turn its moves into blocks, and find those that are best done together."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict

from ....abi.conversions import conversion, required_unit
from ...operators.nodes import Move
from ...operators.view import View
from ..blocks import Block, Transfer
from ..choice import Choice, cheapest, sequence
from ..context import Context
from .one_block import plan_block
from .rows import Row, find_rows, plan_row


def plan_copy(moves: Iterable[Move], context: Context) -> Choice:
    """Plan moves that use no tables."""
    kinds: dict[Hashable, list[Move]] = {}
    for move in moves:
        kind = move.source.dtype, move.target.dtype, move.fill, move.conversion
        kinds.setdefault(kind, []).append(move)
    choices: list[Choice] = []
    for alike in kinds.values():
        transfer = _transfer(alike[0], context)
        blocks = [Block.of(move, context.address) for move in alike if move.target.size]
        choices += _choices(blocks, transfer)
    return sequence(choices)


def copy_view(source: View, target: View, context: Context) -> Choice:
    return plan_copy([Move(source, target)], context)


def _transfer(move: Move, context: Context) -> Transfer:
    source, target, mode = move.source.dtype, move.target.dtype, None
    if move.converts:
        scaling = asdict(move.conversion) if move.conversion else {}
        mode = conversion(source.name, target.name, **scaling)
        context.engine.require(required_unit(mode), f"converting {source} to {target}")
    fill = move.fill or bytes(source.itemsize)
    return Transfer(context, source.itemsize, target.itemsize, mode, fill)


def _choices(blocks: Sequence[Block], transfer: Transfer) -> Iterator[Choice]:
    joinable = []
    for block in blocks:
        if len(blocks) > 1 and block.source is not None and block.is_regular:
            joinable.append(block)
        else:
            yield plan_block(block, transfer)
    # A block may have neighbours both in its target and in its source, but joins only one row.
    # So group both ways round, and plan each grouping that differs.
    groupings = {}
    for splits_first in False, True:
        rows = _rows(joinable, transfer, splits_first)
        groupings[frozenset(rows)] = rows
    plans = [sequence(plan_row(row, transfer) for row in rows) for rows in groupings.values()]
    yield cheapest(*plans)


def _rows(blocks: Sequence[Block], transfer: Transfer, splits_first: bool) -> list[Row]:
    """Group blocks into the rows of concats and then the rest into those of splits, or vice versa.

    A block with no neighbour on either side is a row of one.
    """
    rows = []
    for swapped in splits_first, not splits_first:
        joinable, alone = [], []
        for block in blocks:
            if swapped and _repeats_elements(block):  # Swapped, its targets would coincide.
                alone.append(block)
            else:
                joinable.append(block)
        for row in find_rows(joinable, transfer, swapped=swapped):
            if len(row.blocks) > 1:
                rows.append(row)
            else:
                alone.append(row.unswapped(row.blocks[0]).simplified())
        blocks = alone
    return rows + [Row((block,), swapped=False) for block in blocks]


def _repeats_elements(block: Block) -> bool:
    return any(axis.source_stride == 0 for axis in block.axes)
