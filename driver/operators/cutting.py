"""Operators that join tensors, or cut parts out of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, ClassVar

from ...golden.rules.arguments import (
    Integers,
    common_type,
    dimension,
    require_parts,
    show,
)
from ...golden.rules.concat import concat_shape
from ...golden.rules.lod import concat_lod
from ...golden.rules.scales import concat_scale
from ...golden.rules.windows import (
    Bounds,
    Window,
    crop_window,
    decreased_shape,
    slice_window,
    split_windows,
    window_shape,
    window_slices,
)
from .declaration import Op, TensorLike, UnaryOp
from .draw import Draw
from .labels import NO_LOD, FrozenLod
from .nodes import Copy, Move, Node
from .operation import Operand, Operation, Result, common_form, rearranged, selection
from .view import View


@dataclass
class ConcatOp(Op):
    """Join ``inputs`` along ``axis``."""

    operand_fields = ("inputs",)
    aliases: ClassVar = {"out": "output"}

    inputs: Sequence[TensorLike]
    axis: int = 0

    def operands(self) -> dict[str, Any]:
        if not isinstance(self.inputs, list | tuple):
            raise TypeError(f"inputs must be a list of tensors, not {show(self.inputs)}")
        require_parts("inputs", self.inputs)
        return {f"inputs[{k}]": x for k, x in enumerate(self.inputs)}

    def set_operands(self, operands: dict[str, Any]) -> None:
        self.inputs = list(operands.values())

    def describe(self, *inputs: Operand) -> Operation:
        shape = concat_shape([x.shape for x in inputs], self.axis)
        axis = dimension("axis", self.axis, len(shape))
        named = {f"inputs[{k}]": x for k, x in enumerate(inputs)}
        dtype = common_type({name: x.dtype for name, x in named.items()})
        form = common_form(named, shape, dtype)
        lod = FrozenLod.of(concat_lod([x.lod.levels for x in inputs], axis))
        scale = concat_scale([x.scale for x in inputs], dtype)

        def emit(target: View) -> list[Node]:
            edges = pairwise(accumulate((x.shape[axis] for x in inputs), initial=0))
            outer = (slice(None),) * axis
            parts = (target[(*outer, slice(start, stop))] for start, stop in edges)
            return [Copy(tuple(Move(x.view, part) for x, part in zip(inputs, parts) if part.size))]

        return Operation([Result(form, lod, scale)], emit)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        shape = draw.shape()
        axis, inputs = draw.axis(len(shape)), []
        for _ in range(draw.pick([1, 2, 2, 3, 4, 5, 9])):
            shape[axis] = draw.number(0 if draw.empty else 1, draw.pick([1, 3, 3, 9]))
            inputs.append(draw.array(shape))
        return {"inputs": inputs, "axis": axis}


@dataclass
class CropOp(UnaryOp):
    """Keep ``shape`` elements from ``offsets`` on. An extent of -1 keeps the rest."""

    offsets: Integers
    shape: Integers

    def describe(self, x: Operand) -> Operation:
        return cropped(x, crop_window(x.shape, self.offsets, self.shape))

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        offsets = [draw.pick([0, draw.number(0, max(size - 1, 0))]) for size in x.shape]
        rest = [size - offset for size, offset in zip(x.shape, offsets)]
        shape = [draw.pick([-1, draw.number(min(size, 1), size)]) for size in rest]
        return {"x": x, "offsets": offsets, "shape": shape}


@dataclass
class SliceOp(UnaryOp):
    """Keep ``start:end:step`` along each of ``axes``, then drop the ``decrease_axis``."""

    axes: Integers
    starts: Bounds
    ends: Bounds
    steps: Integers | None = None
    decrease_axis: Integers | None = None

    def describe(self, x: Operand) -> Operation:
        window = slice_window(x.shape, self.axes, self.starts, self.ends, self.steps)
        kept = x.view[window_slices(window)]
        return rearranged(x, kept, decreased_shape(kept.shape, self.decrease_axis))

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        axes = draw.permutation(x.ndim)[: draw.number(1, x.ndim)]
        steps = [draw.pick([1, 1, 2, 2, 3, 7, -1, -2]) for _ in axes]
        starts, ends = [], []
        for at, step in zip(axes, steps):
            size = x.shape[at]
            low = draw.pick([None, -size - 2, draw.number(0, (size - 1) // 2 if size else 0)])
            high = draw.pick([None, 1 << 40, draw.number((size + 1) // 2, size)])
            starts.append(low if step > 0 else high)
            ends.append(high if step > 0 else low)
        kept = window_shape(slice_window(x.shape, axes, starts, ends, steps))
        ones = [at for at, size in enumerate(kept) if size == 1 and draw.chance(0.3)]
        window = {"axes": axes, "starts": starts, "ends": ends, "steps": steps}
        return {"x": x, **window, "decrease_axis": ones}


@dataclass
class SplitOp(Op):
    """Cut ``x`` into a number of equal parts, or into sections, of which one may be -1."""

    many = True

    x: TensorLike
    num_or_sections: int | Integers
    axis: int = 0

    def describe(self, x: Operand) -> Operation:
        return parts_of(x, self.num_or_sections, self.axis)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        axis = draw.axis(x.ndim)
        size = x.shape[axis]
        cuts = sorted(draw.number(0, size) for _ in range(draw.number(0, 4)))
        sections = [stop - start for start, stop in pairwise([0, *cuts, size])]
        num = draw.pick([count for count in range(1, 10) if size % count == 0])
        return {"x": x, "num_or_sections": draw.pick([num, sections, sections]), "axis": axis}


def cropped(x: Operand, window: Window) -> Operation:
    """Return a crop, which has no LoD."""
    return rearranged(replace(x, lod=NO_LOD), x.view[window_slices(window)])


def parts_of(x: Operand, num_or_sections: int | Integers, axis: int) -> Operation:
    """Return a split. Its parts keep the LoD unless rows are cut."""
    windows = split_windows(x.shape, num_or_sections, axis)
    cuts_rows = axis % x.ndim == 0
    whole = replace(x, lod=NO_LOD) if cuts_rows else x
    return Operation([selection(whole, x.view[window_slices(each)]) for each in windows])
