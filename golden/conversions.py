"""The operators that change the type of elements."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .rules.arguments import Array, as_array, as_tensor
from .rules.conversions import (
    BYTES,
    FLOATS,
    converted_type,
    dequantization,
    lookup_tables,
    quantization,
)


def convert(x: ArrayLike, dtype: DTypeLike) -> Array:
    """Return ``x`` as float16 or float32, rounded to the nearest, ties to even.

    A NaN keeps its sign and the top of its payload, or gets the payload 1 if nothing else is left.
    """
    x = as_array("x", x)
    target = converted_type(x.dtype, dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        result = x.astype(target, order="C")
    if x.dtype in FLOATS and x.dtype != target:
        # Some processors make every NaN quiet, so these are made from their bits.
        nan = np.isnan(x)
        if target == np.float32:
            result.view(np.uint32)[nan] = _widened_nan(x[nan].view(np.uint16))
        else:
            result.view(np.uint16)[nan] = _narrowed_nan(x[nan].view(np.uint32))
    return result


def quantize(
    x: ArrayLike,
    scale: float,
    zero_point: int = 0,
    *,
    dtype: DTypeLike = np.int8,
    rounding: str = "half_even",
) -> Array:
    """Return ``round(x / scale) + zero_point``, saturated. NaN gives ``zero_point``."""
    x = as_tensor("x", x)
    target, exponent, zero_point = quantization(x.dtype, scale, zero_point, dtype, rounding)
    # float64 holds every quotient exactly.
    with np.errstate(invalid="ignore"):
        ratio = np.where(np.isnan(x), 0, x.astype(np.float64)) / 2.0**exponent
    if rounding == "half_even":
        rounded = np.rint(ratio)
    elif rounding == "half_up":
        rounded = np.floor(ratio + 0.5)
    else:
        rounded = np.floor(ratio)
    limits = np.iinfo(target)
    return np.ascontiguousarray(np.clip(rounded + zero_point, limits.min, limits.max), target)


def dequantize(
    x: ArrayLike,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    *,
    axis: int = 1,
    dtype: DTypeLike = np.float16,
) -> Array:
    """Return ``(x - zero_point) * scale`` as ``dtype``.

    8-bit data is computed in float32. Wider integers take one power of two and no zero point,
    and the exact product is rounded once.
    """
    x = as_tensor("x", x)
    mapping = dequantization(x.shape, x.dtype, scale, zero_point, axis, dtype)
    if x.dtype in BYTES:
        return _looked_up(x, mapping.tables(x.dtype), mapping.axis)
    exact = x.astype(np.float64) * float(mapping.scales[0])
    with np.errstate(over="ignore", under="ignore"):
        return exact.astype(mapping.dtype, order="C")


def lookup(x: ArrayLike, table: ArrayLike, *, axis: int | None = None) -> Array:
    """Return ``table[x]``; with ``axis``, ``table[k, x]`` at position k along it.

    As in numpy, a negative int8 counts from the table's end.
    """
    x = as_tensor("x", x)
    return _looked_up(x, *lookup_tables(x.shape, x.dtype, table, axis))


def _looked_up(x: Array, tables: Array, axis: int | None) -> Array:
    if axis is None:
        return np.ascontiguousarray(tables[0][x])
    along_axis = [extent if at == axis else 1 for at, extent in enumerate(x.shape)]
    channel = np.arange(len(tables)).reshape(along_axis)
    return np.ascontiguousarray(tables[channel, x])


def _widened_nan(half: Array) -> Array:
    bits = half.astype(np.uint32)
    sign, payload = bits >> 15, bits & 0x3FF
    return np.asarray((sign << 31) | 0x7F800000 | (payload << 13))


def _narrowed_nan(single: Array) -> Array:
    sign, payload = single >> 31, (single >> 13) & 0x3FF
    return np.asarray((sign << 15) | 0x7C00 | np.maximum(payload, 1))
