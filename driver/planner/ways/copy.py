"""Plan a Copy node: turn its moves into blocks, and find those that are best done together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ....abi.conversions import conversion
from ...operators.nodes import Copy, Move, Quantization
from ...operators.view import View
from ..blocks import Axis, Block, Transfer
from ..choice import Choice, cheapest, sequence
from ..context import Context
from .rows import Row, find_rows, plan_row
from .single import single


def plan_copy(node: Copy, context: Context) -> Choice:
    kinds: dict[tuple[np.dtype[Any], np.dtype[Any], bytes], list[Move]] = {}
    for move in node.moves:
        kinds.setdefault((move.source.dtype, move.target.dtype, move.fill), []).append(move)
    choices: list[Choice] = []
    for (source, target, fill), moves in kinds.items():
        transfer = _transfer(source, target, node.quantization, fill, context)
        blocks = [_block(move, context) for move in moves if move.target.size]
        choices += _choices(blocks, transfer)
    return sequence(choices)


def copy_view(source: View, target: View, context: Context) -> Choice:
    return plan_copy(Copy((Move(source, target),)), context)


def _transfer(
    source: np.dtype[Any],
    target: np.dtype[Any],
    quantization: Quantization | None,
    fill: bytes,
    context: Context,
) -> Transfer:
    mode = None
    if source != target:
        context.engine.require("convert", f"converting {source} to {target}")
        mode = conversion(source.name, target.name, **asdict(quantization) if quantization else {})
    return Transfer(context, source.itemsize, target.itemsize, mode, fill or bytes(source.itemsize))


def _block(move: Move, context: Context) -> Block:
    source, target = move.source, move.target
    picks = [pick and tuple(span for span in pick if span.length) for pick in move.picks]
    axes = map(
        Axis, target.shape, source.strides, target.strides, picks or [None] * len(target.shape)
    )
    origin = context.address(source) if source.size else None
    return Block(origin, context.address(target), tuple(axes)).tidy()


def _choices(blocks: Sequence[Block], transfer: Transfer) -> Iterator[Choice]:
    regular = []
    for block in blocks:
        if len(blocks) > 1 and block.source is not None and not any(a.pick for a in block.axes):
            regular.append(block)
        else:
            yield single(block, transfer)
    # A block may have neighbours both in its target and in its source, but joins only one row.
    sortings = {
        frozenset(rows): rows for rows in (_rows(regular, transfer, s) for s in (False, True))
    }
    yield cheapest(
        *(sequence(plan_row(row, transfer) for row in rows) for rows in sortings.values())
    )


def _rows(blocks: Sequence[Block], transfer: Transfer, splits_first: bool) -> list[Row]:
    """Sort blocks into rows on one side, and those without neighbours there on the other."""
    rows = []
    for swapped in splits_first, not splits_first:
        # A block that repeats elements cannot be turned around.
        left = [block for block in blocks if swapped and not all(a.source for a in block.axes)]
        joinable = [block for block in blocks if not swapped or all(a.source for a in block.axes)]
        for row in find_rows(joinable, transfer, swapped=swapped):
            if len(row.blocks) > 1:
                rows.append(row)
            else:
                left.append(row.true(row.blocks[0]).tidy())
        blocks = left
    return rows + [Row((block,), swapped=False) for block in blocks]
