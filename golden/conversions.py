"""The operators that change the type of elements."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .rules.arguments import Array, as_array, require_rank
from .rules.conversions import FLOATS, converted_type, dequantization, lookup_table, quantization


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
        bits: Array = x[nan].view(f"u{x.itemsize}").astype(np.uint32)
        if target == np.float32:
            bits = bits >> 15 << 31 | 0x7F800000 | (bits & 0x3FF) << 13
        else:
            bits = bits >> 31 << 15 | 0x7C00 | np.maximum(bits >> 13 & 0x3FF, 1)
        result.view(f"u{target.itemsize}")[nan] = bits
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
    x = as_array("x", x)
    require_rank("x", x.shape)
    target, exponent, zero_point = quantization(x.dtype, scale, zero_point, dtype, rounding)
    # float64 holds every quotient exactly.
    with np.errstate(invalid="ignore"):
        ratio = np.ldexp(np.where(np.isnan(x), 0, x.astype(np.float64)), -exponent)
    rounded = np.rint(ratio) if rounding == "half_even" else np.floor(ratio + 0.5)
    limits = np.iinfo(target)
    return np.asarray(np.clip(rounded + zero_point, limits.min, limits.max), target, order="C")


def dequantize(
    x: ArrayLike,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    *,
    axis: int = 1,
    dtype: DTypeLike = np.float16,
) -> Array:
    """Return ``float32(x - zero_point) * scale``, rounded to ``dtype``."""
    x = as_array("x", x)
    require_rank("x", x.shape)
    mapping = dequantization(x.shape, x.dtype, scale, zero_point, axis, dtype)
    if mapping.axis is None:
        return mapping.of(x[..., None])[..., 0].copy()
    return np.moveaxis(mapping.of(np.moveaxis(x, mapping.axis, -1)), -1, mapping.axis).copy()


def lookup(x: ArrayLike, table: ArrayLike) -> Array:
    """Return ``table[x]``. As in numpy, a negative int8 counts from the table's end."""
    x = as_array("x", x)
    require_rank("x", x.shape)
    return np.ascontiguousarray(lookup_table(x.dtype, table)[x])
