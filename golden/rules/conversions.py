"""The arguments of the operators that change the type of elements."""

from __future__ import annotations

from math import frexp, inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .arguments import (
    Array,
    Shape,
    as_array,
    dimension,
    element_type,
    integer,
    is_list,
    show,
)

FLOATS = np.dtype(np.float16), np.dtype(np.float32)
BYTES = np.dtype(np.int8), np.dtype(np.uint8)

MAX_CHANNEL_SCALES = 1 << 16
"""Each channel that has a scale of its own needs a table of 256 entries."""


class Dequantization(NamedTuple):
    """A scale and a zero point for each position along ``axis``, or with None one for all."""

    scales: Array
    zero_points: Array
    axis: int | None
    dtype: np.dtype[Any]

    def of(self, x: Array) -> Array:
        """Return the values of the integers ``x``, whose last axis meets the channels."""
        steps = (x - self.zero_points).astype(np.float32)
        # The product is exact in float64, where no processor treats a subnormal as zero.
        exact = steps.astype(np.float64) * self.scales.astype(np.float64)
        with np.errstate(all="ignore"):
            return np.asarray(exact.astype(np.float32), self.dtype)


def converted_type(source: np.dtype[Any], dtype: DTypeLike) -> np.dtype[Any]:
    """Return ``dtype``, if a copy can give it from ``source``."""
    target = element_type("dtype", dtype)
    if target != source and (source not in FLOATS + BYTES or target not in FLOATS):
        hint = "; quantize gives 8-bit types" if source in FLOATS and target in BYTES else ""
        raise TypeError(
            f"a copy cannot convert {source} to {target}: "
            f"it makes float16 or float32 from these and from int8 and uint8{hint}"
        )
    return target


def quantization(
    source: np.dtype[Any], scale: Any, zero_point: Any, dtype: DTypeLike, rounding: Any
) -> tuple[np.dtype[Any], int, int]:
    """Check the arguments of ``quantize``; return its type, exponent and zero point."""
    _require_type("x", source, FLOATS)
    target = _require_type("dtype", element_type("dtype", dtype), BYTES)
    if not isinstance(rounding, str) or rounding not in ("half_even", "half_up"):
        raise ValueError(f"rounding must be 'half_even' or 'half_up', not {show(rounding)}")
    if isinstance(scale, np.ndarray) and scale.size == 1:
        scale = scale.item()
    if not isinstance(scale, Real):
        raise TypeError(f"scale must be one number, a power of two, not {show(scale)}")
    zero_point, limits = integer("zero_point", zero_point), np.iinfo(target)
    if not limits.min <= zero_point <= limits.max:
        raise ValueError(
            f"zero_point of {target} must lie in {limits.min}..{limits.max}, not {show(zero_point)}"
        )
    return target, scale_exponent(scale if isinstance(scale, int) else float(scale)), zero_point


def scale_exponent(scale: float) -> int:
    """Return e for a ``scale`` of ``2 ** e``; refuse any other, naming the two nearest."""
    if not 0 < scale < inf:
        raise ValueError(f"scale must be a positive power of two, not {show(scale)}")
    if not 2.0**-126 <= scale <= 2.0**127:
        raise ValueError(f"scale must lie from 2**-126 to 2**127, not {show(scale)}")
    exponent = frexp(scale)[1] - 1
    if scale != 2.0**exponent:
        raise ValueError(
            f"scale must be a power of two, not {scale}; "
            f"the nearest are {2.0**exponent} and {2.0 ** (exponent + 1)}"
        )
    return exponent


def dequantization(
    shape: Shape, source: np.dtype[Any], scale: Any, zero_point: Any, axis: Any, dtype: DTypeLike
) -> Dequantization:
    """Check the arguments of ``dequantize``. ``axis`` matters only to several values."""
    _require_type("x", source, BYTES)
    target = _require_type("dtype", element_type("dtype", dtype), FLOATS)
    scales = _per_channel("scale", scale, "iuf")
    zero_points = _per_channel("zero_point", zero_point, "iu")
    at: int | None = integer("axis", axis)
    for name, values in ("scale", scales), ("zero_point", zero_points):
        if len(values) != 1 and len(values) != shape[at := dimension("axis", axis, len(shape))]:
            raise ValueError(
                f"{name} has {len(values)} values, but x has shape {shape}: "
                f"give one, or one for each position along axis {axis}"
            )
    with np.errstate(all="ignore"):
        scales = scales.astype(np.float32)
    if not np.isfinite(scales).all():
        raise ValueError(f"scale must be finite as float32, not {show(scale)}")
    if not all(-(2**31) <= each < 2**31 for each in zero_points.tolist()):
        raise ValueError(f"zero_point must fit int32, not be {show(zero_point)}")
    at = None if len(scales) == len(zero_points) == 1 else at
    return Dequantization(scales, zero_points.astype(np.int64), at, target)


def lookup_table(source: np.dtype[Any], table: Any) -> Array:
    """Return a copy of ``table``, if elements of type ``source`` can be looked up in it."""
    _require_type("x", source, BYTES)
    entries = as_array("table", table)
    if entries.shape != (256,):
        raise ValueError(f"table must have shape (256,), not {entries.shape}")
    if entries.itemsize > 4:
        raise TypeError(f"table must have entries of 1, 2 or 4 bytes, not {entries.dtype}")
    return entries.copy()


def _per_channel(name: str, value: Any, kinds: str) -> Array:
    if is_list(value) and len(value) > MAX_CHANNEL_SCALES:
        raise ValueError(f"{name} has {len(value):,} values; the limit is {MAX_CHANNEL_SCALES:,}")
    values = np.atleast_1d(value)
    if (values.dtype.kind not in kinds and values.size) or values.ndim > 1:
        one = "number" if "f" in kinds else "integer"
        raise TypeError(f"{name} must be one {one} or a list of them, not {show(value)}")
    return values


def _require_type(
    name: str, dtype: np.dtype[Any], choices: tuple[np.dtype[Any], ...]
) -> np.dtype[Any]:
    if dtype not in choices:
        raise TypeError(f"{name} must be {' or '.join(map(str, choices))}, not {dtype}")
    return dtype
