"""The arguments of the logical operators and the comparisons."""

from __future__ import annotations

from fractions import Fraction
from itertools import zip_longest
from math import floor, isfinite
from numbers import Real
from typing import Any

import numpy as np
import numpy.typing as npt

from .arguments import Shape, element_type, integer_limits, rounded_to, show


def broadcast_shape(x: Shape, y: Shape = ()) -> Shape:
    """Return the shape of a logical or compare result, by numpy's rules."""
    pairs = list(zip_longest(reversed(x), reversed(y), fillvalue=1))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise ValueError(f"x has shape {x} and y has shape {y}, which do not broadcast")
    return tuple(b if a == 1 else a for a, b in reversed(pairs))


def mask_type(dtype: npt.DTypeLike) -> np.dtype[Any]:
    """Return the type of a logical or compare result."""
    found = element_type("dtype", dtype)
    if found not in (np.dtype(bool), np.dtype(np.float16)):
        raise ValueError(f"dtype must be bool or float16, not {found}")
    return found


def threshold(value: object, dtype: npt.DTypeLike = np.float16) -> float | None:
    """Return a number rounded to ``dtype``, or None if ``value`` is no single number."""
    number = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real | np.bool_):
        return None
    return rounded_to(number, dtype)


def comparison(op: str, dtype: np.dtype[Any], number: Any) -> tuple[str, float]:
    """Return the same comparison as ``op`` with ``number``, but with a value of type ``dtype``.

    A float type rounds the number. For integers it is exact: ``x < 2.5`` is ``x <= 2``.
    """
    rounded = threshold(number, dtype if dtype.kind == "f" else np.float64)
    if rounded is None:
        raise TypeError(f"y must be a number, not {show(number)}")
    if dtype.kind == "f":
        return op, rounded
    plain = number.item() if isinstance(number, np.ndarray | np.generic) else number
    exact = Fraction(*plain.as_integer_ratio()) if isfinite(rounded) else rounded
    return _integer_comparison(op, exact, *integer_limits(dtype))


def _integer_comparison(
    op: str, number: Fraction | float, lowest: int, highest: int
) -> tuple[str, int]:
    always, never = ("greater_equal", lowest), ("less_than", lowest)
    in_range = lowest <= number <= highest
    if in_range and number == floor(number):
        return op, floor(number)
    # No element can equal the number.
    if op in ("less_than", "less_equal"):
        if in_range:
            return "less_equal", floor(number)
        return always if number > highest else never
    if op in ("greater_than", "greater_equal"):
        if in_range:
            return "greater_than", floor(number)
        return always if number < lowest else never
    return always if op == "not_equal" else never
