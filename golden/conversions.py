"""The operators that change the type of elements, and the rules for their arguments."""

from __future__ import annotations

from math import frexp, inf
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .arguments import Array, as_array, element_type, integer, show

FLOATS = np.dtype(np.float16), np.dtype(np.float32)
BYTES = np.dtype(np.int8), np.dtype(np.uint8)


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
    target, exponent, zero_point = quantization(x.dtype, scale, zero_point, dtype, rounding)
    # float64 holds every quotient exactly.
    with np.errstate(invalid="ignore"):
        ratio = np.ldexp(np.where(np.isnan(x), 0, x.astype(np.float64)), -exponent)
    rounded = np.rint(ratio) if rounding == "half_even" else np.floor(ratio + 0.5)
    limits = np.iinfo(target)
    return np.asarray(np.clip(rounded + zero_point, limits.min, limits.max), target, order="C")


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
    """Check the arguments of :func:`quantize`; return its type, exponent and zero point."""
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


def _require_type(
    name: str, dtype: np.dtype[Any], choices: tuple[np.dtype[Any], ...]
) -> np.dtype[Any]:
    if dtype not in choices:
        raise TypeError(f"{name} must be {' or '.join(map(str, choices))}, not {dtype}")
    return dtype
