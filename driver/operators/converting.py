"""Operators that change a tensor's type, and the copy that changes its layout too."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...abi.conversions import ROUNDINGS
from ...golden.rules.arguments import Array
from ...golden.rules.conversions import converted_type, dequantization, lookup_table, quantization
from ...golden.rules.scales import Scale
from ..form import Form
from ..nodes import Copy, Lookup, Move, Node, Quantization
from ..view import View
from .declaration import UnaryOp
from .draw import Draw
from .operation import Operand, Operation, Result

_BYTES, _FLOATS = ("int8", "uint8"), ("float16", "float32")


@dataclass
class CopyOp(UnaryOp):
    """Copy a tensor or a view, in its own layout or in another, and as ``dtype`` if given."""

    _: KW_ONLY
    dtype: DTypeLike | None = None
    channels_last: bool | None = None
    aligned: bool | None = None

    def describe(self, x: Operand) -> Operation:
        kept = x.form_for(x.shape)
        channels_last = kept.channels_last if self.channels_last is None else self.channels_last
        aligned = kept.aligned and channels_last if self.aligned is None else self.aligned
        dtype = x.dtype if self.dtype is None else converted_type(x.dtype, self.dtype)
        form = Form.checked(x.shape, dtype, channels_last, aligned)
        result = Result(form, x.lod, x.scale, x.view, self.channels_last is None)
        if dtype == x.dtype:
            return Operation([result])
        # An integer stood for a multiple of its scale, and now stands for itself.
        result = replace(result, source=None, scale=x.scale if x.dtype.kind == "f" else None)
        return Operation([result], lambda target: [Copy((Move(x.view, target),))])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        converts = x.dtype.name in _BYTES + _FLOATS and draw.chance(0.6)
        dtype = draw.pick(_FLOATS) if converts else None
        return {"x": x, "dtype": dtype, "channels_last": draw.pick([None, False, x.ndim == 4])}


@dataclass
class LookupOp(UnaryOp):
    """Give ``table[x]`` for int8 or uint8 ``x``, and 256 entries of 1, 2 or 4 bytes."""

    table: ArrayLike

    def describe(self, x: Operand) -> Operation:
        table = lookup_table(x.dtype, self.table)
        result = _elementwise(x, table.dtype, None)
        return Operation([result], lambda target: [Lookup(x.view, target, table[None])])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        table = draw.array([256], draw.pick(["bool", "int32", *_BYTES, *_FLOATS]))
        return {"x": draw.array(dtype=draw.pick(_BYTES)), "table": table}


@dataclass
class DequantizeOp(UnaryOp):
    """Give ``(x - zero_point) * scale`` for 8-bit ``x``: one of each, or one per channel."""

    scale: float | ArrayLike
    zero_point: int | ArrayLike = 0
    _: KW_ONLY
    axis: int = 1
    dtype: DTypeLike = np.float16

    def describe(self, x: Operand) -> Operation:
        arguments = self.scale, self.zero_point, self.axis, self.dtype
        mapping = dequantization(x.shape, x.dtype, *arguments)

        def emit(target: View) -> list[Node]:
            every_byte = np.arange(256, dtype=np.uint8).view(x.dtype)
            return [Lookup(x.view, target, mapping.of(every_byte[:, None]).T, mapping.axis)]

        symmetric = x.dtype == np.int8 and mapping.axis is None and not mapping.zero_points.any()
        scale = _pair(mapping.scales[0]) if symmetric else None
        return Operation([_elementwise(x, mapping.dtype, scale)], emit)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(dtype=draw.pick(_BYTES))
        axis = draw.axis(x.ndim)
        scales, zero_points = (draw.pick([1, x.shape[axis]]) for _ in range(2))
        return {
            "x": x,
            "scale": draw.rng.standard_normal(scales) * 2.0 ** draw.number(-26, 10),
            "zero_point": draw.array([zero_points], x.dtype),
            "axis": axis,
            "dtype": draw.pick(_FLOATS),
        }


@dataclass
class QuantizeOp(UnaryOp):
    """Give ``round(x / scale) + zero_point`` as int8 or uint8, for a power-of-two ``scale``."""

    scale: float
    zero_point: int = 0
    _: KW_ONLY
    dtype: DTypeLike = np.int8
    rounding: str = "half_even"

    def describe(self, x: Operand) -> Operation:
        arguments = self.scale, self.zero_point, self.dtype, self.rounding
        dtype, exponent, zero_point = quantization(x.dtype, *arguments)
        rule = Quantization(exponent, zero_point, self.rounding)
        result = _elementwise(x, dtype, None if zero_point else _pair(2.0**exponent))
        return Operation([result], lambda target: [Copy((Move(x.view, target),), rule)])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x: Array = draw.array(dtype=draw.pick(_FLOATS))
        dtype, scale = draw.pick(_BYTES), 2.0 ** draw.number(-26, 6)
        # Few random floats lie within range, and fewer on a tie.
        near = draw.rng.random(x.shape) < 0.6
        x[near] = draw.rng.integers(-1100, 1100, near.sum()) * scale / 4
        return {
            "x": x,
            "scale": scale,
            "zero_point": draw.pick([0, draw.array([1], dtype).item()]),
            "dtype": dtype,
            "rounding": draw.pick(ROUNDINGS),
        }


def _elementwise(x: Operand, dtype: np.dtype[Any], scale: Scale | None) -> Result:
    return Result(x.form_for(x.shape, dtype), x.lod, scale)


def _pair(step: float) -> Scale | None:
    """Return the scale of a tensor whose values are whole multiples of ``step``."""
    return (float(step), 1 / float(step)) if step > 0 else None
