"""Operators that change a tensor's type, and the copy that changes its layout too."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...abi import UNITS, EngineParameters
from ...abi.conversions import ROUNDINGS, conversion, required_unit
from ...golden.rules.arguments import Array
from ...golden.rules.conversions import converted_type, dequantization, lookup_tables, quantization
from ...golden.rules.scales import Scale
from .declaration import UnaryOp
from .draw import Draw
from .form import Form, flag
from .nodes import Copy, Move, Scaling, Tables
from .operation import Operand, Operation, Result

_BYTES, _FLOATS = ("int8", "uint8"), ("float16", "float32")
_WIDE_INTEGERS = ("int16", "uint16", "int32", "uint32")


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
        aligned = (kept.aligned and channels_last) if self.aligned is None else self.aligned
        dtype = x.dtype if self.dtype is None else converted_type(x.dtype, self.dtype)
        form = Form(x.shape, dtype, flag("channels_last", channels_last), flag("aligned", aligned))
        result = Result(form, x.lod, x.scale, x.view, any_layout=self.channels_last is None)
        if dtype == x.dtype:
            return Operation([result])
        # A cast leaves an integer's value unscaled, so its scale no longer describes the result.
        result = replace(result, source=None, scale=x.scale if x.dtype.kind == "f" else None)
        return Operation([result], lambda target: [Copy((Move(x.view, target),))])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        converts = x.dtype.name in _BYTES + _WIDE_INTEGERS + _FLOATS and draw.chance(0.6)
        dtype = draw.pick(_FLOATS) if converts else None
        return {"x": x, "dtype": dtype, "channels_last": draw.pick([None, False, x.ndim == 4])}


@dataclass
class LookupOp(UnaryOp):
    """Give ``table[x]`` for 8-bit ``x``: one table of 256, or one per position along ``axis``."""

    table: ArrayLike
    _: KW_ONLY
    axis: int | None = None

    def describe(self, x: Operand) -> Operation:
        entries, axis = lookup_tables(x.shape, x.dtype, self.table, self.axis)
        return _converted(x, entries.dtype, Tables(entries, axis if len(entries) > 1 else None))

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(dtype=draw.pick(_BYTES))
        axis = draw.pick([None, draw.axis(x.ndim)])
        shape = [256] if axis is None else [x.shape[axis], 256]
        table = draw.array(shape, draw.pick(["bool", "int32", *_BYTES, *_FLOATS]))
        return {"x": x, "table": table, "axis": axis}


@dataclass
class DequantizeOp(UnaryOp):
    """Give ``(x - zero_point) * scale``. 8-bit ``x`` takes any, per channel too; wider ones 2^k."""

    scale: float | ArrayLike
    zero_point: float | ArrayLike = 0
    _: KW_ONLY
    axis: int = 1
    dtype: DTypeLike = np.float16

    def describe_for(self, engine: EngineParameters, *operands: Operand) -> Operation:
        return self.describe(*operands, units=engine.operators)

    def describe(self, x: Operand, *, units: Collection[str] = UNITS) -> Operation:
        arguments = self.scale, self.zero_point, self.axis, self.dtype
        mapping = dequantization(x.shape, x.dtype, *arguments)
        symmetric = x.dtype == np.int8 and mapping.axis is None and not mapping.zero_points.any()
        scale = _scale_for(mapping.scales[0]) if symmetric else None
        # The converter fuses with any move. A table does not, but serves every 8-bit mapping.
        if (exponent := mapping.exponent) is not None:
            unit = required_unit(conversion(x.dtype.name, mapping.dtype.name, exponent=exponent))
            if unit in units or x.dtype.itemsize > 1:
                return _converted(x, mapping.dtype, Scaling(exponent), scale)
        return _converted(x, mapping.dtype, Tables(mapping.tables(x.dtype), mapping.axis), scale)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        dtype = draw.pick(_FLOATS)
        if draw.chance(0.4):
            x = draw.array(dtype=draw.pick(_BYTES + _WIDE_INTEGERS))
            return {"x": x, "scale": 2.0 ** draw.number(-34, 10), "dtype": dtype}
        x = draw.array(dtype=draw.pick(_BYTES))
        axis = draw.axis(x.ndim)
        scales, zero_points = (draw.pick([1, x.shape[axis]]) for _ in range(2))
        whole = draw.array([zero_points], x.dtype)
        return {
            "x": x,
            "scale": draw.rng.standard_normal(scales) * 2.0 ** draw.number(-26, 10),
            "zero_point": draw.pick([whole, whole + draw.rng.random(zero_points)]),
            "axis": axis,
            "dtype": dtype,
        }


@dataclass
class QuantizeOp(UnaryOp):
    """Give ``round(x / scale) + zero_point`` in 8 bits or int16. ``scale`` is a power of two."""

    scale: float
    zero_point: int = 0
    _: KW_ONLY
    dtype: DTypeLike = np.int8
    rounding: str = "half_even"

    def describe(self, x: Operand) -> Operation:
        arguments = self.scale, self.zero_point, self.dtype, self.rounding
        dtype, exponent, zero_point = quantization(x.dtype, *arguments)
        symmetric = dtype.itemsize == 1 and not zero_point
        scale = _scale_for(2.0**exponent) if symmetric else None
        return _converted(x, dtype, Scaling(exponent, zero_point, self.rounding), scale)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x: Array = draw.array(dtype=draw.pick(_FLOATS))
        dtype, scale = draw.pick([*_BYTES, "int16"]), 2.0 ** draw.number(-26, 6)
        # Few random floats lie within range, and fewer on a tie.
        near = draw.rng.random(x.shape) < 0.6
        x[near] = draw.rng.integers(-1100, 1100, near.sum()) * scale / 4
        return {
            "x": x,
            "scale": scale,
            "zero_point": draw.pick([0, draw.array([1], dtype).item()]) if dtype in _BYTES else 0,
            "dtype": dtype,
            "rounding": draw.pick(ROUNDINGS),
        }


def _converted(
    x: Operand, dtype: np.dtype[Any], how: Scaling | Tables, scale: Scale | None = None
) -> Operation:
    result = Result(x.form_for(x.shape, dtype), x.lod, scale)
    return Operation([result], lambda target: [Copy((Move(x.view, target, conversion=how),))])


def _scale_for(step: float) -> Scale | None:
    """Return the scale of a tensor whose values are whole multiples of ``step``."""
    return (float(step), 1 / float(step)) if step > 0 else None
