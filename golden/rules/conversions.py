"""The arguments of the operators that change the type of elements."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from math import frexp, inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...abi.conversions import EXPONENTS, FLOAT_TYPES, FORMATS, ROUNDINGS, ZERO_POINTS
from .arguments import Array, Shape, as_array, dimension, element_type, integer, is_list, show

FLOATS = tuple(map(np.dtype, FLOAT_TYPES))
INTEGERS = tuple(np.dtype(name) for name in FORMATS if name not in FLOAT_TYPES)
"""The integer types that can become floats."""

BYTES = np.dtype(np.int8), np.dtype(np.uint8)

TABLE_ENTRIES = 256
MAX_CHANNEL_SCALES = 1 << 16
"""Each channel that has a scale of its own needs a table."""


class Dequantization(NamedTuple):
    """A scale and a zero point for each position along ``axis``, or with None one for all."""

    scales: Array
    zero_points: Array
    axis: int | None
    dtype: np.dtype[Any]

    @property
    def exponent(self) -> int | None:
        """e, if this only multiplies every element by ``2 ** e``."""
        if self.axis is not None or self.zero_points.any():
            return None
        fraction, exponent = frexp(self.scales[0])
        return exponent - 1 if fraction == 0.5 and exponent - 1 in EXPONENTS else None

    def tables(self, source: np.dtype[Any]) -> Array:
        """Return a row for each channel, with the result for each byte, read as ``source``."""
        every_byte = np.arange(TABLE_ENTRIES, dtype=np.uint8).view(source)
        # Each step is rounded to float32 but done in float64, where no processor flushes
        # subnormals to zero.
        with np.errstate(all="ignore"):
            difference = (every_byte - self.zero_points[:, None]).astype(np.float32)
            product = difference.astype(np.float64) * self.scales[:, None].astype(np.float64)
            return np.asarray(product.astype(np.float32), self.dtype)


def converted_type(source: np.dtype[Any], dtype: DTypeLike) -> np.dtype[Any]:
    """Return ``dtype``, if a copy can give it from ``source``."""
    target = element_type("dtype", dtype)
    if target != source and (source not in FLOATS + INTEGERS or target not in FLOATS):
        quantizes = source in FLOATS and target.name in ZERO_POINTS
        raise TypeError(
            f"a copy cannot convert {source} to {target}: it makes float16 or float32 from these "
            "and from integers of up to 32 bits"
            + (f"; quantize gives {target}" if quantizes else "")
        )
    return target


def quantization(
    source: np.dtype[Any], scale: Any, zero_point: Any, dtype: DTypeLike, rounding: Any
) -> tuple[np.dtype[Any], int, int]:
    """Check the arguments of ``quantize``; return its type, exponent and zero point."""
    target = element_type("dtype", dtype)
    _require_type("x", source, FLOATS)
    _require_type("dtype", target, [np.dtype(name) for name in ZERO_POINTS])
    if not isinstance(rounding, str) or rounding not in ROUNDINGS:
        raise ValueError(f"rounding must be {_either(map(repr, ROUNDINGS))}, not {show(rounding)}")
    if isinstance(scale, np.ndarray) and scale.size == 1:
        scale = scale.item()
    if not isinstance(scale, Real):
        raise TypeError(f"scale must be one number, a power of two, not {show(scale)}")
    zero_point, allowed = integer("zero_point", zero_point), ZERO_POINTS[target.name]
    if zero_point not in allowed:
        rule = f"lie in {allowed[0]}..{allowed[-1]}" if len(allowed) > 1 else f"be {allowed[0]}"
        raise ValueError(f"zero_point of {target} must {rule}, not {show(zero_point)}")
    return target, scale_exponent(scale if isinstance(scale, int) else float(scale)), zero_point


def scale_exponent(scale: float, name: str = "scale") -> int:
    """Return e for a ``scale`` of ``2 ** e``; refuse any other, naming the two nearest."""
    lowest, highest = EXPONENTS[0], EXPONENTS[-1]
    if not 0 < scale < inf:
        raise ValueError(f"{name} must be a positive power of two, not {show(scale)}")
    if not 2.0**lowest <= scale <= 2.0**highest:
        raise ValueError(f"{name} must lie from 2**{lowest} to 2**{highest}, not {show(scale)}")
    exponent = frexp(scale)[1] - 1
    if scale != 2.0**exponent:
        raise ValueError(
            f"{name} must be a power of two, not {scale}; "
            f"the nearest are {2.0**exponent} and {2.0 ** (exponent + 1)}"
        )
    return exponent


def dequantization(
    shape: Shape, source: np.dtype[Any], scale: Any, zero_point: Any, axis: Any, dtype: DTypeLike
) -> Dequantization:
    """Check the arguments of ``dequantize``. ``axis`` matters only to several values."""
    target = element_type("dtype", dtype)
    _require_type("x", source, INTEGERS)
    _require_type("dtype", target, FLOATS)
    scales, zero_points = _per_channel("scale", scale), _per_channel("zero_point", zero_point)
    integer("axis", axis)
    if source not in BYTES:
        if len(scales) != 1:
            raise ValueError(f"scale of {source} must be one power of two, not {show(scale)}")
        scale_exponent(scales.item(), f"scale of {source}")
        if zero_points.tolist() != [0]:
            raise ValueError(f"zero_point of {source} must be 0, not {show(zero_point)}")

    at = None
    for name, values in ("scale", scales), ("zero_point", zero_points):
        if len(values) != 1:
            at = dimension("axis", axis, len(shape))
            if len(values) != shape[at]:
                raise ValueError(
                    f"{name} has {len(values)} values, but x has shape {shape}: "
                    f"give one, or one for each position along axis {axis}"
                )
    if zero_points.dtype.kind == "f":
        zero_points = _as_float32("zero_point", zero_points)
    elif not all(-(2**31) <= each < 2**31 for each in zero_points.tolist()):
        raise ValueError(f"zero_point must fit int32, not be {show(zero_point)}")
    return Dequantization(_as_float32("scale", scales), zero_points.astype(np.float64), at, target)


def lookup_tables(
    shape: Shape, source: np.dtype[Any], table: Any, axis: Any
) -> tuple[Array, int | None]:
    """Check the arguments of ``lookup``; return a copy of its tables as rows, and the dimension."""
    _require_type("x", source, BYTES)
    entries = as_array("table", table)
    at = None if axis is None else dimension("axis", axis, len(shape))
    if at is None and entries.shape != (TABLE_ENTRIES,):
        hint = "; give axis for a table per channel" if entries.ndim == 2 else ""
        raise ValueError(f"table must have shape ({TABLE_ENTRIES},), not {entries.shape}{hint}")
    if at is not None and entries.shape != (shape[at], TABLE_ENTRIES):
        raise ValueError(
            f"table must have shape {(shape[at], TABLE_ENTRIES)}, a row for each position along "
            f"axis {axis} of {shape}, not {entries.shape}"
        )
    if entries.itemsize > 4:
        raise TypeError(f"table must have entries of 1, 2 or 4 bytes, not {entries.dtype}")
    return entries.reshape(-1, TABLE_ENTRIES).copy(), at


def _per_channel(name: str, value: Any) -> Array:
    if is_list(value) and len(value) > MAX_CHANNEL_SCALES:
        raise ValueError(f"{name} has {len(value):,} values; the limit is {MAX_CHANNEL_SCALES:,}")
    values = np.atleast_1d(value)
    if (values.dtype.kind not in "iuf" and values.size) or values.ndim > 1:
        raise TypeError(f"{name} must be one number or a list of them, not {show(value)}")
    return values


def _as_float32(name: str, values: Array) -> Array:
    with np.errstate(all="ignore"):
        rounded = values.astype(np.float32)
    if not np.isfinite(rounded).all():
        given = values[0] if len(values) == 1 else values
        raise ValueError(f"{name} must be finite as float32, not {show(given)}")
    return rounded


def _require_type(name: str, dtype: np.dtype[Any], choices: Collection[np.dtype[Any]]) -> None:
    if dtype not in choices:
        raise TypeError(f"{name} must be {_either(map(str, choices))}, not {dtype}")


def _either(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}"
