"""The operators that make masks: bool, or float16 1.0 and 0.0. Shapes broadcast as in numpy.

Zero is false, -0.0 included; all else is true, NaN and subnormals included.
Comparisons take one type, and follow IEEE 754 for floats. A number as ``y`` is first rounded to a
float type, and is compared exactly with integers.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .rules.arguments import Array, as_array, as_tensor, common_type, require_rank
from .rules.masks import broadcast_shape, comparison, mask_type, threshold

_RELATIONS: dict[str, np.ufunc] = {
    "less_than": np.less,
    "less_equal": np.less_equal,
    "greater_than": np.greater,
    "greater_equal": np.greater_equal,
    "equal": np.equal,
    "not_equal": np.not_equal,
}


def logical_and(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where both are true."""
    return _combine(np.logical_and, x, y, dtype)


def logical_or(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where either is true."""
    return _combine(np.logical_or, x, y, dtype)


def logical_xor(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where exactly one is true."""
    return _combine(np.logical_xor, x, y, dtype)


def logical_not(x: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x`` is zero."""
    x = as_tensor("x", x)
    return np.logical_not(_truth(x)).astype(mask_type(dtype), order="C")


def less_than(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x < y``."""
    return _compare("less_than", x, y, dtype)


def less_equal(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x <= y``."""
    return _compare("less_equal", x, y, dtype)


def greater_than(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x > y``."""
    return _compare("greater_than", x, y, dtype)


def greater_equal(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x >= y``."""
    return _compare("greater_equal", x, y, dtype)


def equal(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x == y``."""
    return _compare("equal", x, y, dtype)


def not_equal(x: ArrayLike, y: ArrayLike, *, dtype: DTypeLike = bool) -> Array:
    """True where ``x != y``, and where either is NaN."""
    return _compare("not_equal", x, y, dtype)


def _truth(x: Array) -> Array:
    # Test bits, not values: some processors treat subnormals as zero.
    bits = x.view(f"u{x.itemsize}")
    if x.dtype.kind == "f":
        all_but_the_sign = bits.dtype.type(np.iinfo(bits.dtype).max >> 1)
        bits = bits & all_but_the_sign
    return np.asarray(bits != 0)


def _combine(operator: np.ufunc, x: ArrayLike, y: ArrayLike, dtype: DTypeLike) -> Array:
    x, y = as_array("x", x), as_array("y", y)
    common_type({"x": x.dtype, "y": y.dtype})
    require_rank("the result", broadcast_shape(x.shape, y.shape))
    return np.ascontiguousarray(operator(_truth(x), _truth(y)), mask_type(dtype))


def _compare(op: str, x: ArrayLike, y: ArrayLike, dtype: DTypeLike) -> Array:
    x = as_array("x", x)
    if threshold(y) is not None:
        op, number = comparison(op, x.dtype, y)
        y = np.array(number, x.dtype)
    y = as_array("y", y)
    common_type({"x": x.dtype, "y": y.dtype})
    require_rank("the result", broadcast_shape(x.shape, y.shape))
    with np.errstate(invalid="ignore"):
        if x.dtype == np.float32:  # Some processors compare its subnormals as zeros.
            x, y = x.astype(np.float64), y.astype(np.float64)
        return np.ascontiguousarray(_RELATIONS[op](x, y), mask_type(dtype))
