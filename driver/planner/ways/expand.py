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
"""More dropped words than this in a row are not read: a new step that skips them is cheaper."""


def plan_expand(node: Expand, context: Context) -> Choice:
    if not node.target.size:
        return NOTHING
    order = [0, *(axis for axis in storage_order(node.target) if axis)]
    source, target = node.source.transpose(order), node.target.transpose(order)
    rows, copies = np.asarray(node.lengths, np.int64), np.asarray(node.repeats, np.int64)
    not_empty = rows > 0
    rows, copies = rows[not_empty], copies[not_empty]
    even = _even(source, target, rows, copies, context)
    return cheapest(even, sequence(_stretches(source, target, rows, copies, context), even.clocks))


def _even(source: View, target: View, rows: Counts, copies: Counts, context: Context) -> Choice:
    """Copy the sequences that are kept, if they are all alike and evenly spaced.

    Here and below, sequence n has ``rows[n]`` rows or ``sizes[n]`` bytes, and is written
    ``copies[n]`` times.
    """
    kept = copies > 0
    starts, rows, copies = offsets(rows)[:-1][kept], rows[kept], copies[kept]
    pitches = np.diff(starts)
    if not (_all_equal(rows) and _all_equal(copies) and _all_equal(pitches)):
        return IMPOSSIBLE
    length, repeats = int(rows[0]), int(copies[0])
    pitch = int(pitches[0]) if len(pitches) else 0
    shape = (len(rows), repeats, length, *source.shape[1:])
    read = (pitch * source.strides[0], 0, *source.strides)
    written = (repeats * length * target.strides[0], length * target.strides[0], *target.strides)
    source = replace(source[int(starts[0]) :], shape=shape, strides=read)
    return copy_view(source, replace(target, shape=shape, strides=written), context)


def _all_equal(counts: Counts) -> bool:
    return bool((counts == counts[:1]).all())


def _stretches(
    source: View, target: View, rows: Counts, copies: Counts, context: Context
) -> Iterator[Choice]:
    """Cut the sequences into stretches, and yield the way for each.

    Neighbours share a stretch if the unit can replay both, if they are alike, or if both are
    dropped.
    """
    engine = context.engine
    sizes = rows * (prod(source.shape[1:]) * source.dtype.itemsize)
    sources, targets = offsets(rows), offsets(rows * copies)
    loops = max(len(walk(view, context).loops) for view in (source, target))
    fits_a_step = loops <= MAX_LOOPS and source.nbytes <= MAX_TENSOR_BYTES
    replayed = _suits_unit(sizes, copies, engine) & ~_skipped(sizes, copies, engine) & fits_a_step
    alike = (rows[1:] == rows[:-1]) & (copies[1:] == copies[:-1])
    dropped = (copies[1:] == 0) & (copies[:-1] == 0)
    joined = (replayed[1:] & replayed[:-1]) | alike | dropped
    cuts = (np.flatnonzero(~joined) + 1).tolist()
    for start, stop in pairwise([0, *cuts, len(rows)]):
        # Leave out the dropped sequences at both ends.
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
    stretch = np.cumsum(copies > 0)  # Each kept sequence begins a new one.
    dropped_bytes = np.bincount(stretch, weights=np.where(copies > 0, 0, sizes))
    skipped: npt.NDArray[np.bool_] = dropped_bytes[stretch] > SKIPPED_WORDS * engine.word_bytes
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
        unit_clocks, copy_clocks = 2 * words, np.maximum(words + 1, costs.BURST_CLOCKS)
        lost = np.maximum(copies, 1) * (unit_clocks - copy_clocks)
        fits &= lost < costs.COPY_STEP_CLOCKS + costs.UNIT_STEP_CLOCKS
    return fits


def _replay(source: View, target: View, sizes: Counts, copies: Counts, context: Context) -> Choice:
    """Return one step through the SequenceExpand unit."""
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
    beats_per_copy = (lengths + lanes - 1) // lanes
    beats = int((beats_per_copy * np.maximum(copies, 1)).sum())  # To drop takes as long as to send.
    reading = context.port.read_clocks(data) + len(table.content) / word
    clocks = costs.UNIT_STEP_CLOCKS + max(reading, context.port.clocks([data], [write]), beats)
    step = Step(Operator.SEQUENCE_EXPAND, reads, Write(write), command, narrow=widen)
    return Choice(clocks, (step,))
