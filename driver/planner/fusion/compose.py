"""Compose two moves: a *writer* that fills a space, and a *reader* of that space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...operators.nodes import Move, Scaling, Span, Tables
from ...operators.picks import pick_bounds
from ...operators.view import Space, View
from ..blocks import Axis, Block
from .digits import Budget, PickMustBeCut, Unfusable, read_through

MAX_PIECES = 64
"""The most writers that are composed with a reader, and the most moves that may come of it."""

_MAX_CUTS = 8 * MAX_PIECES
_MAX_SPANS = 8
"""An irregular axis of more spans is not cut into them."""


def composed(reader: Move, writers: Sequence[Move]) -> list[Move]:
    """Return moves that do what ``reader`` would after ``writers`` have filled what it reads."""
    if len(writers) > MAX_PIECES or any(move.has_table_per_channel for move in writers):
        raise Unfusable
    if reader.has_table_per_channel:
        return [replace(reader, source=composed_view(reader.source, writers))]
    blocks = [(move, _block(move)) for move in writers]
    moves = list(_pieces(reader, _block(reader), blocks, Budget(_MAX_CUTS)))
    if len(moves) > MAX_PIECES:
        raise Unfusable
    return moves


def composed_view(view: View, writers: Sequence[Move]) -> View:
    """Return one view with the elements that ``view`` would have after ``writers``."""
    moves = composed(Move(view, View.new(view.shape, view.dtype)), writers)
    if len(moves) != 1 or moves[0].picks or moves[0].converts:
        raise Unfusable
    if (found := moves[0].source.reshaped(view.shape)) is None:
        raise Unfusable
    return found


def _block(move: Move) -> Block:
    """Return ``move`` with offsets in its spaces for addresses."""
    return Block.of(move, lambda view: view.offset)


def _pieces(
    reader: Move, block: Block, writers: list[tuple[Move, Block]], budget: Budget
) -> Iterator[Move]:
    """Yield the moves for ``block``, a part of ``reader``."""
    if _is_all_fill(block):
        yield _move(block._replace(source=None).simplified(), reader)
        return
    moves = []
    try:
        for writer, writer_block in writers:
            moves += _through(reader, block, writer, writer_block, budget)
    except PickMustBeCut as error:
        for part in _cut_into_spans(block, error.index, budget):
            yield from _pieces(reader, part, writers, budget)
    else:
        yield from moves


def _through(
    reader: Move, reading: Block, writer: Move, writing: Block, budget: Budget
) -> list[Move]:
    """Return the moves for the elements that the block ``reading`` gets from ``writing``."""
    try:
        blocks = read_through(reading, writing, budget)
    except PickMustBeCut as error:
        if error.of_reader:
            raise
        parts = _cut_into_spans(writing, error.index, budget)
        return [move for part in parts for move in _through(reader, reading, writer, part, budget)]
    if not blocks:
        return []

    # A move has one fill value, in the type of its source. If the reader's cannot be that one,
    # its fill must become a move of its own.
    reader_fills = [index for index, axis in enumerate(reading.axes) if _has_fill(axis)]
    writer_fills = writing.source is None or any(map(_has_fill, writing.axes))
    if reader_fills and (writer.converts or (writer_fills and writer.fill != reader.fill)):
        raise PickMustBeCut(reader_fills[0], of_reader=True)
    if writer_fills:
        fill = writer.fill
    elif reader_fills:
        fill = reader.fill
    else:
        fill = b""
    both = Move(writer.source, reader.target, (), fill, _conversion(reader, writer))
    return [_move(block, both) for block in blocks]


def _conversion(reader: Move, writer: Move) -> Scaling | Tables | None:
    """Return the one conversion that does both. Only two look-ups can be combined."""
    first, second = writer.conversion, reader.conversion
    if isinstance(first, Tables) and isinstance(second, Tables):
        return Tables(second.entries[:, first.entries[0].view(np.uint8)])
    if reader.converts and writer.converts:
        raise Unfusable
    return first or second


def _cut_into_spans(block: Block, index: int, budget: Budget) -> Iterator[Block]:
    pick = block.axes[index].pick or ()
    if len(pick) > _MAX_SPANS:
        raise Unfusable
    budget.spend(len(pick))
    return block.pieces(index, [(span,) for span in pick])


def _has_fill(axis: Axis) -> bool:
    return any(span.start is None for span in axis.pick or ())


def _is_all_fill(block: Block) -> bool:
    picks = (axis.pick for axis in block.axes if axis.pick)
    return block.source is None or any(all(span.start is None for span in pick) for pick in picks)


def _source_extent(axis: Axis) -> int:
    if not axis.pick:
        return axis.extent
    _, highest = pick_bounds(axis.pick)
    return highest + 1


def _move(block: Block, like: Move) -> Move:
    """Return ``block`` as a move with the spaces, types, fill and conversion of ``like``."""
    one_element = Axis(1, like.source.dtype.itemsize, like.target.dtype.itemsize)
    axes = block.axes[::-1] or (one_element,)
    extents, source_strides, target_strides, picks = zip(*axes)
    target = View(like.target.space, block.target, extents, target_strides, like.target.dtype)
    if _is_all_fill(block):
        source = View.dense(Space(0), (0,) * len(axes), like.source.dtype)
        picks = tuple((Span(None, extent),) for extent in extents)
    else:
        shape = tuple(map(_source_extent, axes))
        source = View(
            like.source.space, block.source_address, shape, source_strides, like.source.dtype
        )
    if any(picks) and isinstance(like.conversion, Tables):
        raise Unfusable
    return replace(like, source=source, target=target, picks=picks if any(picks) else ())
