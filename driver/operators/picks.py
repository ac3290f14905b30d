"""Describe positions along an axis briefly: by strides where they are regular, else by spans."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import gcd
from typing import NamedTuple

import numpy as np

from ...golden.rules.arguments import MAX_PARTS, Array, require_parts
from .nodes import Pick, Span

FILL_POSITION = -1
"""The position that stands for the fill value."""

_SAMPLE = 4 * MAX_PARTS
"""So many irregular positions show whether the whole would have too many spans."""


class Stride(NamedTuple):
    """``extent`` positions, ``step`` apart."""

    extent: int
    step: int


def as_strides(positions: Array, *, cut_short: bool = False) -> list[Stride] | None:
    """Return nested loops, outermost first, that visit ``positions``, if there are such.

    0, 3, 1, 4, 2, 5 gives ``[Stride(extent=3, step=1), Stride(extent=2, step=3)]``.
    With ``cut_short``, the positions may end in the middle of a loop.
    """
    loops: list[Stride] = []
    while len(positions) > 1:
        step = int(positions[1] - positions[0])
        # The innermost loop lasts until the step first changes. If it never does, argmax is 0.
        first_change = int((np.diff(positions) != step).argmax())
        count = first_change + 1 if first_change else len(positions)
        left_over = len(positions) % count
        rows = positions[: len(positions) - left_over].reshape(-1, count)
        if (left_over and not cut_short) or (np.diff(rows) != step).any():
            return None
        loops.insert(0, Stride(count, step))
        positions = rows[:, 0]
    return loops


def periods(positions: Array, extent: int) -> int:
    """Return how often the pick repeats, each time on the next part of an axis of ``extent``.

    Resizing 6 to 9 takes 0, 0, 1 of every two positions: three periods.
    """
    count = gcd(len(positions), extent)
    rows, width = positions.reshape(count, -1), extent // count
    within = rows[0].min() >= 0 and rows[0].max() < width
    return count if within and (np.diff(rows, axis=0) == width).all() else 1


def spans(positions: Array) -> Pick:
    """Return ``positions`` as spans: 0, 2, 4, -1, 7 has Span(0, 3, 2), a fill and Span(7, 1)."""
    filled = positions == FILL_POSITION
    if not filled.any():
        return _spans_without_fill(positions)
    edges = np.flatnonzero(np.diff(filled)) + 1
    require_parts("indices", len(edges))
    found: list[Span] = []
    for part in np.split(positions, edges):
        found += [Span(None, len(part))] if part[0] == FILL_POSITION else _spans_without_fill(part)
    return tuple(found)


def require_few_spans(indices: Array, extent: int) -> None:
    """Refuse far too many irregular indices from their first ones, before all are copied."""
    if indices.size > _SAMPLE:
        sample = indices.flat[:_SAMPLE].astype(np.int32) % extent
        if as_strides(sample, cut_short=True) is None:
            _step_changes(sample)  # Raises if there are too many.


def _step_changes(positions: Array) -> Array:
    """Return where the step from one position to the next changes. Refuse too many spans.

    The step may change twice between two spans: on leaving one, and on entering the next.
    """
    changes = np.diff(positions, 2) != 0
    require_parts("indices", int(np.count_nonzero(changes)) // 2)
    return np.flatnonzero(changes) + 1


def _spans_without_fill(positions: Array) -> Pick:
    found, first = [], 0
    for last in [*_step_changes(positions).tolist(), len(positions) - 1]:
        if first < last:
            start = int(positions[first])
            found.append(Span(start, last + 1 - first, int(positions[first + 1]) - start))
            first = last + 1
    found += [Span(int(position), 1) for position in positions[first:]]
    return tuple(found)


def padding(size: int, before: int, after: int, mode: str) -> Pick | None:
    """Return the positions of a dimension of ``size`` once it is padded, or None if it is not."""
    if not before and not after:
        return None
    left: Sequence[Span]
    if mode == "constant":
        left, right = [Span(None, before)], [Span(None, after)]
    elif mode == "edge" or size == 1:
        left, right = [Span(0, before, 0)], [Span(size - 1, after, 0)]
    elif mode == "reflect":  # Here and below, the left side is listed outwards and then reversed.
        up, down = Span(1, size - 1), Span(size - 2, size - 1, -1)
        left, right = reversed_pick(_cycle([up, down], before)), _cycle([down, up], after)
    else:
        up, down = Span(0, size), Span(size - 1, size, -1)
        left, right = reversed_pick(_cycle([down], before)), _cycle([up], after)
    return tuple(span for span in (*left, Span(0, size), *right) if span.length)


def _cycle(period: list[Span], length: int) -> list[Span]:
    """Return the first ``length`` positions of spans of one length, repeated without end."""
    whole, rest = divmod(length, period[0].length)
    require_parts("pad_width", whole)
    *cycle, last = (period * (whole + 1))[: whole + 1]
    return [*cycle, last._replace(length=rest)]


def reversed_pick(pick: Sequence[Span]) -> Pick:
    return tuple(
        Span(None if start is None else start + (length - 1) * step, length, -step)
        for start, length, step in reversed(pick)
    )


def pick_length(pick: Pick) -> int:
    return sum(span.length for span in pick)


def pick_bounds(pick: Pick) -> tuple[int, int]:
    """Return the lowest and the highest position of a pick; 0 and -1 if it is all fill."""
    ends = [
        position
        for start, length, step in pick
        if start is not None
        for position in (start, start + (length - 1) * step)
    ]
    return min(ends, default=0), max(ends, default=-1)


def from_lowest(pick: Pick) -> tuple[int, int, Pick]:
    """Return the lowest position, the count from it to the highest, and the pick among those."""
    lowest, highest = pick_bounds(pick)
    shifted = tuple(
        Span(None if start is None else start - lowest, length, step)
        for start, length, step in pick
    )
    return lowest, highest + 1 - lowest, shifted


def picked_again(first: Pick, second: Sequence[Span]) -> Pick:
    """Return the pick that does what ``second`` does to the result of ``first``."""
    edges = list(accumulate((span.length for span in first), initial=0))
    found = []
    for position, left, step in second:
        if position is None:
            found.append(Span(None, left))
            continue
        while left:  # Take as many positions as lie in one span of `first`.
            at = bisect_right(edges, position) - 1
            span, inside = first[at], position - edges[at]
            room = span.length - 1 - inside if step > 0 else inside
            length = min(left, room // abs(step) + 1) if step else left
            start = None if span.start is None else span.start + inside * span.step
            found.append(Span(start, length, step * span.step))
            position, left = position + length * step, left - length
    return tuple(found)
