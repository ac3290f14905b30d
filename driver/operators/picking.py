"""Operators that pick positions along axes, which strides alone cannot always do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...golden.rules.arguments import Array, Integers, Shape, dimension
from ...golden.rules.rearranging import (
    PAD_MODES,
    nearest_positions,
    pad_value,
    pad_widths,
    resized,
    take_indices,
)
from ...golden.rules.scales import scale_with
from .declaration import UnaryOp
from .draw import Draw
from .labels import NO_LOD
from .nodes import Copy, Move, Node, Pick
from .operation import Operand, Operation, Result, writable_as
from .picks import (
    FILL_POSITION,
    as_strides,
    padding,
    periods,
    pick_length,
    require_few_spans,
    spans,
)
from .view import View


@dataclass
class TakeOp(UnaryOp):
    """Keep the positions ``indices`` along ``axis``, or with None of the flattened ``x``."""

    indices: ArrayLike
    axis: int | None = None

    def describe(self, x: Operand) -> Operation:
        whole = (x.view.size,) if self.axis is None else x.shape
        at = dimension("axis", 0 if self.axis is None else self.axis, len(whole))
        indices, shape = take_indices(whole, self.indices, at)
        result = Result(x.form_for(shape), NO_LOD if at == 0 else x.lod, x.scale)
        if not prod(shape):
            return Operation([result])
        require_few_spans(indices, whole[at])
        positions = indices.astype(np.int32).ravel()
        positions %= whole[at]
        if (source := x.view.reshaped(whole)) is not None:
            return _picked(source, {at: positions}, result)

        # No strides flatten this view, so copy it first.
        flat = View.new(whole, x.dtype)
        flatten = Copy((Move(x.view, flat.reshape(x.shape)),))
        pick = _picked(flat, {at: positions}, result)
        return Operation([result], lambda target: [flatten, *pick.nodes([Operand(target)])])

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
class ResizeOp(UnaryOp):
    """Stretch or shrink ``x`` to ``shape``: position i comes from ``i * old // new``."""

    shape: Integers

    def describe(self, x: Operand) -> Operation:
        form = x.form_for(resized(x.shape, self.shape))
        if not form.nbytes:
            return Operation([Result(form, NO_LOD, x.scale)])
        positions = {
            at: nearest_positions(old, new)
            for at, (old, new) in enumerate(zip(x.shape, form.shape))
            if old != new
        }
        return picked(x, positions)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(draw.shape(growth=4))
        shape = list(x.shape)
        for at in draw.permutation(x.ndim)[: draw.number(1, 3)]:
            shape[at] = draw.number(1, 2 * shape[at] + 1) if shape[at] else 0
        return {"x": x, "shape": shape}


@dataclass
class PadOp(UnaryOp):
    """Extend each dimension with ``value``, or by mode "edge", "reflect" or "wrap"."""

    pad_width: ArrayLike
    mode: str = "constant"
    value: float = 0

    def describe(self, x: Operand) -> Operation:
        widths = pad_widths(x.shape, self.pad_width, self.mode)
        value = pad_value(self.value, x.dtype)
        form = x.form_for(tuple(size + sum(pair) for size, pair in zip(x.shape, widths)))
        adds_rows = any(widths[0])
        result = Result(form, NO_LOD if adds_rows else x.lod, x.scale)
        if form.shape == x.shape or not form.nbytes:
            return Operation([replace(result, source=x.view)])
        if self.mode == "constant":
            result = replace(result, scale=scale_with(x.scale, value))
        fill = value.tobytes()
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


def picked(x: Operand, positions: Mapping[int, Array], fill: bytes = b"") -> Operation:
    """Return the operation that keeps ``positions[axis]`` along each of these axes of ``x``.

    None of them is empty. The position ``FILL_POSITION`` gives the element ``fill``.
    """
    shape = _picked_shape(x.shape, positions)
    lod = NO_LOD if 0 in positions else x.lod
    return _picked(x.view, positions, Result(x.form_for(shape), lod, x.scale), fill)


class _PickedAxis(NamedTuple):
    """An axis of the source, and the positions of it that are kept: with no ``pick``, all."""

    extent: int
    stride: int
    pick: Pick | None = None

    @property
    def kept(self) -> int:
        return self.extent if self.pick is None else pick_length(self.pick)


def _picked(
    x: View, positions: Mapping[int, Array], result: Result, fill: bytes = b""
) -> Operation:
    """Each picked axis may become several. If none is left with a pick, the result is a view."""
    offset, axes = x.offset, []
    for at, (extent, stride) in enumerate(zip(x.shape, x.strides)):
        first, parts = 0, [_PickedAxis(extent, stride)]
        if at in positions:
            first, parts = _axes_for(positions[at], extent, stride)
        offset += first * stride
        axes += parts
    extents, strides, picks = zip(*axes) if axes else ((), (), ())
    source = replace(x, offset=offset, shape=extents, strides=strides)
    if not any(picks):
        return Operation([replace(result, source=source)])

    def emit(target: View) -> list[Node]:
        split, later = writable_as(target, tuple(axis.kept for axis in axes))
        return [Copy((Move(source, split, picks, fill),)), *later]

    return Operation([result], emit)


def _axes_for(positions: Array, extent: int, stride: int) -> tuple[int, list[_PickedAxis]]:
    """Return the position to start at, and the axes that visit ``positions`` from there."""
    loops = None if FILL_POSITION in positions else as_strides(positions)
    if loops is not None:
        return int(positions[0]), [_PickedAxis(count, step * stride) for count, step in loops]
    count = periods(positions, extent)
    width = extent // count
    within = _PickedAxis(width, stride, spans(positions[: len(positions) // count]))
    if count == 1:
        return 0, [within]
    return 0, [_PickedAxis(count, width * stride), within]


def _picked_shape(shape: Shape, positions: Mapping[int, Array]) -> Shape:
    return tuple(len(positions[at]) if at in positions else n for at, n in enumerate(shape))
