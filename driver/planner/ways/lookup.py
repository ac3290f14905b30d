"""Plan a move through tables: Shuffle holds the tables of a few channels at a time in its ring."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import gcd, prod

import numpy as np
import numpy.typing as npt

from ....abi.descriptors import MAX_LOOPS, Operator, Read, Step, Write
from ....abi.parameters import MAX_TENSOR_BYTES
from ....abi.shuffle import PLANE_BYTES, RING_BEATS, TABLE_ROWS, lookup_command
from ...operators.nodes import Move, Tables
from ...operators.view import View
from .. import costs
from ..choice import NOTHING, Choice, cheapest, fenced, sequence
from ..context import Context
from .staging import halves, staged, storage_order, walk

Entries = npt.NDArray[np.generic]


def plan_lookup(move: Move, context: Context) -> Choice:
    """Try the order of the target and, with a table per channel, one channel after another."""
    assert isinstance(move.conversion, Tables)
    context.engine.require("shuffle", "a table look-up")
    if not move.target.size:
        return NOTHING
    tables, axis = move.conversion.entries, move.conversion.axis
    order = storage_order(move.target)
    if axis is None or len(tables) == 1:
        return _in_order(move, tables, order, None, context)
    planar = [axis, *(other for other in order if other != axis)]
    orders = dict.fromkeys([tuple(order), tuple(planar)])
    return cheapest(*(_in_order(move, tables, each, each.index(axis), context) for each in orders))


def _in_order(
    move: Move, tables: Entries, order: Sequence[int], axis: int | None, context: Context
) -> Choice:
    source, target = move.source.transpose(order), move.target.transpose(order)
    words = target.nbytes / context.engine.word_bytes
    source, before = staged(source, context, words, writing=False)
    target, after = staged(target, context, words, writing=True)
    main = sequence(_groups(source, target, tables, axis, context))
    return sequence([before, fenced(main) if before.steps else main, fenced(after)])


def _groups(
    source: View, target: View, tables: Entries, axis: int | None, context: Context
) -> Iterator[Choice]:
    """Yield a choice for each group of channels whose tables are loaded together."""
    if axis is None:
        yield _looked_up(source, target, tables[:1], None, context)
        return
    word, size, inner = context.engine.word_bytes, tables.itemsize, prod(source.shape[axis + 1 :])
    channels = min(RING_BEATS * word // (PLANE_BYTES * size), len(tables))
    # A table row costs two clocks, and a step of its own for each channel may cost less.
    most_rows = channels * inner * size
    if most_rows > min(TABLE_ROWS, channels * costs.SHUFFLE_STEP_CLOCKS):
        channels = 1
    for start in range(0, len(tables), channels):
        group = tables[start : start + channels]
        part = (*[slice(None)] * axis, slice(start, start + channels))
        yield _looked_up(source[part], target[part], group, axis if channels > 1 else None, context)


def _looked_up(
    source: View, target: View, tables: Entries, axis: int | None, context: Context
) -> Choice:
    """Do all of ``tables`` in one step: one for each position along ``axis``, or the only one."""
    word, size = context.engine.word_bytes, tables.itemsize
    read, write = walk(source, context), walk(target, context)
    is_too_long = read.nbytes > MAX_TENSOR_BYTES // 2  # The header shares its packet.
    if is_too_long or max(len(read.loops), len(write.loops)) > MAX_LOOPS:
        parts = halves(source.shape, whole=axis)
        return sequence(_looked_up(source[at], target[at], tables, axis, context) for at in parts)

    inner = 1 if axis is None else prod(source.shape[axis + 1 :])
    rows, header = _header(tables, inner, word)
    command = lookup_command(source.size, size, planes=len(tables) * size, rows=rows, lanes=word)
    step = Step(Operator.SHUFFLE, (Read(read),), Write(write), command, header=header)
    clocks = context.port.clocks([read], [write])
    return Choice(costs.SHUFFLE_STEP_CLOCKS + len(header) / word + clocks, (step,))


def _header(tables: Entries, inner: int, word: int) -> tuple[int, bytes]:
    """Return the rows of Shuffle's table, and that table followed by the planes.

    A plane holds one byte of all 256 values of one channel. The table gives the start of the plane
    for each output byte. The channel changes after every ``inner`` elements.
    """
    channels, size = len(tables), tables.itemsize
    period = channels * inner * size
    rows = period // gcd(period, word)  # The fewest words that hold whole periods.
    element, byte = np.divmod(np.arange(rows * word), size)
    channel = element // inner % channels
    entries = (channel * size + byte) * PLANE_BYTES
    values = np.ascontiguousarray(tables).view(np.uint8).reshape(-1, PLANE_BYTES, size)
    planes = values.transpose(0, 2, 1)
    return rows, entries.astype("<u2").tobytes() + planes.tobytes()
