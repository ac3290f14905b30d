"""Operators that pick positions along an axis, which strides alone cannot always do."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...golden.rules.arguments import Array, dimension, require_parts
from ...golden.rules.rearranging import PAD_MODES, pad_value, pad_widths, take_indices
from ..labels import NO_LOD
from ..nodes import Copy, Move, Node, Pick, Span
from ..view import Space, View
from .declaration import UnaryOp
from .draw import Draw
from .operation import Operand, Operation, Result, writable_as


@dataclass
class TakeOp(UnaryOp):
    """Keep the positions ``indices`` along ``axis``, or with None of the flattened ``x``."""

    indices: ArrayLike
    axis: int | None = None

    def describe(self, x: Operand) -> Operation:
        whole = (x.view.size,) if self.axis is None else x.shape
        at = dimension("axis", 0 if self.axis is None else self.axis, len(whole))
        indices, shape = take_indices(whole, self.indices, at)
        result = Result(x.form_for(shape), x.lod if at else NO_LOD, x.scale)
        if not prod(shape):
            return Operation([result])
        positions = indices.astype(np.int64).ravel() % whole[at]

        first: list[Node] = []
        source = x.view.reshaped(whole)
        if source is None:
            source = View.dense(Space(x.view.size * x.dtype.itemsize), whole, x.dtype)
            first = [Copy((Move(x.view, source.reshape(x.shape)),))]
        elif (view := strided(source, at, positions)) is not None:
            return Operation([replace(result, source=view)])
        picks = tuple(spans(positions) if k == at else None for k in range(len(whole)))

        def emit(target: View) -> list[Node]:
            flat, later = writable_as(target, (*whole[:at], len(positions), *whole[at + 1 :]))
            return [*first, Copy((Move(source, flat, picks),)), *later]

        return Operation([result], emit)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(draw.shape(range(1, 6), growth=4))
        axis = None if draw.chance(0.1) else draw.axis(x.ndim)
        size = x.size if axis is None else x.shape[axis]
        if not size:
            return {"x": x, "indices": [], "axis": axis}
        regular = np.arange(size)[:: draw.pick([1, -1, 2])].repeat(draw.number(1, 2))
        scattered = draw.rng.integers(-size, size, draw.pick([(), (3,), (9,), (2, 3)]))
        return {"x": x, "indices": draw.pick([regular, scattered, scattered]), "axis": axis}


@dataclass
class PadOp(UnaryOp):
    """Extend each dimension with ``value``, or by mode "edge", "reflect" or "wrap"."""

    pad_width: ArrayLike
    mode: str = "constant"
    value: float = 0

    def describe(self, x: Operand) -> Operation:
        widths = pad_widths(x.shape, self.pad_width, self.mode)
        fill = pad_value(self.value, x.dtype).tobytes()
        form = x.form_for(tuple(size + sum(pair) for size, pair in zip(x.shape, widths)))
        result = Result(form, NO_LOD if max(widths[0]) else x.lod, x.scale)
        if form.shape == x.shape or not form.nbytes:
            return Operation([replace(result, source=x.view)])
        picks = tuple(padding(size, *pair, self.mode) for size, pair in zip(x.shape, widths))
        return Operation([result], lambda target: [Copy((Move(x.view, target, picks, fill),))])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(draw.shape(growth=4))
        widths = [[0, 0] for _ in x.shape]
        for at in draw.permutation(x.ndim)[: draw.number(1, 3)]:
            widths[at] = [draw.number(0, draw.pick([1, 2, 5])) for _ in range(2)]
        mode = draw.pick(["constant", *PAD_MODES]) if x.size else "constant"
        return {"x": x, "pad_width": widths, "mode": mode, "value": draw.array([1], x.dtype)[0]}


def strided(view: View, at: int, positions: Array) -> View | None:
    """Return ``positions`` of dimension ``at`` as one or more dimensions, if they are regular.

    0, 3, 1, 4, 2, 5 is three times, a step of 1 apart, two positions a step of 3 apart.
    """
    counts: list[int] = []
    strides: list[int] = []
    offset = view.offset + int(positions[0]) * view.strides[at]
    while len(positions) > 1:
        steps = np.diff(positions)
        count = int((steps != steps[0]).argmax() or len(steps)) + 1
        if len(positions) % count or (np.diff(positions.reshape(-1, count)) != steps[0]).any():
            return None
        counts.insert(0, count)
        strides.insert(0, int(steps[0]) * view.strides[at])
        positions = positions[::count]
    return replace(
        view,
        offset=offset,
        shape=(*view.shape[:at], *(counts or [1]), *view.shape[at + 1 :]),
        strides=(*view.strides[:at], *(strides or [0]), *view.strides[at + 1 :]),
    )


def spans(positions: Array) -> Pick:
    """Return ``positions``, none of them negative, as evenly spaced runs."""
    steps = np.diff(positions)
    turns = np.flatnonzero(np.diff(steps)) + 1
    require_parts("indices", len(turns) // 2)
    found, first = [], 0
    for last in [*turns.tolist(), len(steps)]:
        if first < last:
            found.append(Span(int(positions[first]), last + 1 - first, int(steps[first])))
            first = last + 1
    return (*found, *(Span(int(position), 1) for position in positions[first:]))


def padding(size: int, before: int, after: int, mode: str) -> Pick | None:
    """Return the positions of a dimension of ``size`` once it is padded, or None if it is not."""
    if not before and not after:
        return None
    if mode == "constant":
        sides = [Span(None, before)], [Span(None, after)]
    elif mode == "edge" or size == 1:
        sides = [Span(0, before, 0)], [Span(size - 1, after, 0)]
    else:
        up, down = Span(0, size), Span(size - 1, size, -1)
        if mode == "reflect":
            up, down = Span(1, size - 1), Span(size - 2, size - 1, -1)
        outwards = ([up, down], [down, up]) if mode == "reflect" else ([down], [up])
        leftwards = _cycle(outwards[0], before)
        sides = list(map(_reversed, reversed(leftwards))), _cycle(outwards[1], after)
    return tuple(span for span in (*sides[0], Span(0, size), *sides[1]) if span.length)


def _cycle(period: list[Span], length: int) -> list[Span]:
    """Return the first ``length`` positions of spans of one length, repeated without end."""
    whole, rest = divmod(length, period[0].length)
    require_parts("pad_width", whole)
    *cycle, last = (period * (whole + 1))[: whole + 1]
    return [*cycle, last._replace(length=rest)]


def _reversed(span: Span) -> Span:
    return Span((span.start or 0) + (span.length - 1) * span.step, span.length, -span.step)
