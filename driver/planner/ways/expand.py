"""Plan an Expand node. Evenly spaced sequences are a copy; the unit replays short, uneven ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np
import numpy.typing as npt

from ....abi.commands import EXPAND_STEP
from ....abi.descriptors import MAX_LOOPS, Operator, Read, Step, Write
from ....abi.layout import Word
from ....abi.parameters import LANE_BYTES, MAX_TENSOR_BYTES, EngineParameters
from ...operators.nodes import Counts, Expand
from ...operators.view import View
from .. import costs
from ..choice import IMPOSSIBLE, NOTHING, Choice, cheapest, sequence
from ..context import Context
from .copy import copy_view
from .expand_tables import expand_table, offsets
from .staging import storage_order, walk

SKIPPED_WORDS = 3 * costs.UNIT_STEP_CLOCKS
"""To jump over this much that is dropped is worth a new step."""


def plan_expand(node: Expand, context: Context) -> Choice:
    if not node.target.size:
        return NOTHING
    order = [0, *(axis for axis in storage_order(node.target) if axis)]
    source, target = node.source.transpose(order), node.target.transpose(order)
    rows, copies = np.asarray(node.lengths, np.int64), np.asarray(node.repeats, np.int64)
    rows, copies = rows[rows > 0], copies[rows > 0]
    even = _even(source, target, rows, copies, context)
    return cheapest(even, sequence(_stretches(source, target, rows, copies, context), even.clocks))


def _even(source: View, target: View, rows: Counts, copies: Counts, context: Context) -> Choice:
    """Copy the sequences that are kept, if they are all alike and evenly spaced."""
    kept = copies > 0
    starts, rows, copies = offsets(rows)[:-1][kept], rows[kept], copies[kept]
    gaps = np.diff(starts)
    if any((each != each[:1]).any() for each in (rows, copies, gaps)):
        return IMPOSSIBLE
    length, repeats, gap = int(rows[0]), int(copies[0]), int(gaps[:1].sum())
    shape = (len(rows), repeats, length, *source.shape[1:])
    read = (gap * source.strides[0], 0, *source.strides)
    written = (repeats * length * target.strides[0], length * target.strides[0], *target.strides)
    source = replace(source[int(starts[0]) :], shape=shape, strides=read)
    return copy_view(source, replace(target, shape=shape, strides=written), context)


def _stretches(
    source: View, target: View, rows: Counts, copies: Counts, context: Context
) -> Iterator[Choice]:
    """Neighbours share a step if the unit replays them all, or if they are all alike."""
    engine = context.engine
    sizes = rows * (prod(source.shape[1:]) * source.dtype.itemsize)
    sources, targets = offsets(rows), offsets(rows * copies)
    loops = max(len(walk(view, context).loops) for view in (source, target))
    suited = loops <= MAX_LOOPS and source.size * source.dtype.itemsize <= MAX_TENSOR_BYTES
    replayed = _suits_unit(sizes, copies, engine) & ~_skipped(sizes, copies, engine) & suited
    alike = (rows[1:] == rows[:-1]) & (copies[1:] == copies[:-1])
    dropped = (copies[1:] == 0) & (copies[:-1] == 0)
    joined = replayed[1:] & replayed[:-1] | alike | dropped
    for start, stop in pairwise([0, *(np.flatnonzero(~joined) + 1).tolist(), len(rows)]):
        written = start + np.flatnonzero(copies[start:stop])
        if not written.size:
            continue
        start, stop = int(written[0]), int(written[-1]) + 1
        views = (
            source[sources[start] : sources[stop]],
            target[targets[start] : targets[stop]],
        )
        copy = _even(*views, rows[start:stop], copies[start:stop], context)
        if replayed[start]:
            copy = cheapest(copy, _replay(*views, sizes[start:stop], copies[start:stop], context))
        yield copy


def _lane_bytes(sizes: Counts) -> int:
    return costs.lane_bytes(int(np.gcd.reduce(sizes)))


def _skipped(sizes: Counts, copies: Counts, engine: EngineParameters) -> npt.NDArray[np.bool_]:
    """Tell which sequences lie in a long stretch of dropped ones."""
    stretch = np.cumsum(copies > 0)
    dropped = np.bincount(stretch, np.where(copies > 0, 0, sizes))
    skipped: npt.NDArray[np.bool_] = dropped[stretch] > SKIPPED_WORDS * engine.word_bytes
    skipped &= copies == 0
    return skipped


def _suits_unit(sizes: Counts, copies: Counts, engine: EngineParameters) -> npt.NDArray[np.bool_]:
    if "sequence_expand" not in engine.operators:
        return np.zeros(len(sizes), bool)
    lane = _lane_bytes(sizes)
    fits: npt.NDArray[np.bool_] = sizes <= engine.expand_depth * lane
    if lane < LANE_BYTES:
        # At half rate, the unit is worth it only where a step of its own would cost more.
        words = sizes / engine.word_bytes
        lost = np.maximum(copies, 1) * (2 * words - np.maximum(words + 1, costs.BURST_CLOCKS))
        fits &= lost < costs.COPY_STEP_CLOCKS + costs.UNIT_STEP_CLOCKS
    return fits


def _replay(source: View, target: View, sizes: Counts, copies: Counts, context: Context) -> Choice:
    word, lanes, lane = context.engine.word_bytes, context.engine.lanes, _lane_bytes(sizes)
    lengths, data, write = sizes // lane, walk(source, context), walk(target, context)
    table = expand_table(lengths, copies, lanes)
    total = data.nbytes + len(table.content)
    data_ahead, table_ahead = costs.lookaheads([data.nbytes / total, len(table.content) / total])
    widen = lane < LANE_BYTES
    reads = Read(data, data_ahead, widen), Read(table.content, table_ahead)
    command = Word(
        EXPAND_STEP,
        elements=data.nbytes // lane,
        entries=table.entries,
        length=table.length,
        coded=table.coded,
    )
    beats = int((-(-lengths // lanes) * np.maximum(copies, 1)).sum())
    reading = context.port.read_clocks(data) + len(table.content) / word
    clocks = costs.UNIT_STEP_CLOCKS + max(reading, context.port.clocks([data], [write]), beats)
    return Choice(clocks, (Step(Operator.SEQUENCE_EXPAND, reads, Write(write), command, widen),))
