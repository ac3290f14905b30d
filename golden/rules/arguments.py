"""Turn what callers pass into plain integers and types, or say what is wrong with it."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
import numpy.typing as npt

from ...abi.parameters import MAX_RANK

Array = npt.NDArray[Any]
Integers = Sequence[int] | Array
Shape = tuple[int, ...]

MAX_LIST = 1 << 28
"""The most values in a list of indices or offsets: one for each edge of the longest axis."""

MAX_PARTS = 1_677_721
"""The most inputs, outputs or pieces of one operator: as many copies as a descriptor list holds."""


def show(value: object) -> str:
    """Return ``value`` on one short line, for a message."""
    if isinstance(value, np.ndarray) and value.size > 8:
        return f"an array of {value.dtype} and shape {value.shape}"
    plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return " ".join(reprlib.repr(plain).split())


def is_list(value: object) -> bool:
    """Return whether ``value`` is one of the sequences that parameters may be."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and value.dtype != object
    return isinstance(value, list | tuple | range)


def integer(name: str, value: Any) -> int:
    """Return ``value`` as a Python integer, which cannot overflow. Floats and bools are refused."""
    plain = value[()] if isinstance(value, np.ndarray) else value
    if isinstance(plain, bool) or not isinstance(plain, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {show(value)}")
    return int(plain)


def integers(name: str, values: Any) -> tuple[int, ...]:
    """Return a list, tuple, range or array of integers as a tuple."""
    if not is_list(values):
        raise TypeError(f"{name} must be a list of integers, not {show(values)}")
    _require_short(name, values)
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if set(map(type, items)) <= {int}:
        return tuple(items)
    return tuple(integer(f"{name}[{k}]", item) for k, item in enumerate(items))


def per_dimension(name: str, values: Any, rank: int = MAX_RANK) -> tuple[int, ...]:
    """Like :func:`integers`, for a list that has at most a value for each dimension.

    Inside a model, a value's ``rank`` may exceed that of a tensor.
    """
    longest = max(rank, MAX_RANK)
    if is_list(values) and len(values[: longest + 1]) > longest:
        raise ValueError(f"{name} is too long: {show(values)}; the limit is rank 1 to {MAX_RANK}")
    return integers(name, values)


def listed(value: Any) -> Any:
    """Return a list as it is, and anything else as a list of one."""
    return value if is_list(value) else [value]


def require_parts(name: str, parts: int | Sequence[object] | Array) -> None:
    """Refuse too many ``parts``, counted or listed, before anything is done for each."""
    count = parts if isinstance(parts, int) else len(parts[: MAX_PARTS + 1])
    if count > MAX_PARTS:
        raise ValueError(f"{name} makes too many parts; the limit of an operator is {MAX_PARTS:,}")


def dimensions(name: str, axes: Any, rank: int) -> list[int]:
    """Return the dimensions that ``axes`` name, each at most once."""
    given = per_dimension(name, axes, rank)
    positions = [dimension(f"each of {name}", axis, rank) for axis in given]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{name} must not name a dimension twice: {show(axes)}")
    return positions


def dimension(name: str, axis: object, rank: int) -> int:
    """Return the dimension that ``axis`` names; negative axes count from the end."""
    position = integer(name, axis)
    if not -rank <= position < rank:
        raise ValueError(f"{name} must lie in [{-rank}, {rank}) at rank {rank}, not {position}")
    return position % rank


def require_rank(name: str, shape: Shape) -> None:
    if not 1 <= len(shape) <= MAX_RANK:
        raise ValueError(
            f"{name} has shape {shape}, of rank {len(shape)}; the limit is rank 1 to {MAX_RANK}"
        )


def element_type(name: str, dtype: Any) -> np.dtype[Any]:
    """Return ``dtype`` in native byte order, if the operators take it."""
    try:
        found: np.dtype[Any] | None = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        found = None
    if found is None or found.kind not in "biuf" or found.itemsize not in (1, 2, 4, 8):
        raise TypeError(
            f"{name} must be bool, an integer or a float of 1, 2, 4 or 8 bytes, "
            f"not {show(dtype) if found is None else found}"
        )
    return np.dtype(f"{found.kind}{found.itemsize}")


def integer_limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Return the lowest and the highest value of an integer type or of bool."""
    if dtype.kind == "b":
        return 0, 1
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def rounded_to(number: Any, dtype: npt.DTypeLike) -> float:
    """Return ``number`` as a float type holds it. One that is too great becomes infinite."""
    try:
        as_float = float(number)
    except OverflowError:
        return -inf if number < 0 else inf
    with np.errstate(all="ignore"):
        return float(np.array(as_float, dtype))


def common_type(operands: dict[str, np.dtype[Any]]) -> np.dtype[Any]:
    """Return the type that the named operands must share."""
    (first, dtype), *others = operands.items()
    for name, other in others:
        if other != dtype:
            raise TypeError(f"{name} has type {other}, but {first} has type {dtype}")
    return dtype


def as_array(name: str, value: npt.ArrayLike) -> Array:
    """Return ``value`` as an array of a type that the operators take, in native byte order."""
    array, dtype = array_and_type(name, value)
    return array.astype(dtype, copy=False)


def as_tensor(name: str, value: npt.ArrayLike) -> Array:
    """Like :func:`as_array`, and refuse a rank that no tensor has."""
    array = as_array(name, value)
    require_rank(name, array.shape)
    return array


def array_and_type(name: str, value: npt.ArrayLike) -> tuple[Array, np.dtype[Any]]:
    """Like :func:`as_array`, but leave the byte order, so that no array is copied."""
    if isinstance(value, range):
        _require_short(name, value)
    if _is_masked(value):
        raise ValueError(f"{name} has masked elements, which a tensor cannot; use filled()")
    array = np.asarray(value)
    if array.dtype == object:
        raise TypeError(f"{name} must be an array of numbers, not {show(value)}")
    return array, element_type(f"the type of {name}", array.dtype)


def _require_short(name: str, values: Sequence[int] | Array) -> None:
    # A slice tells even for a range that is too long for len().
    if len(values[MAX_LIST : MAX_LIST + 1]):
        raise ValueError(f"{name} is too long: {show(values)}; the limit of a list is {MAX_LIST:,}")


def _is_masked(value: object, depth: int = MAX_RANK) -> bool:
    """Tell whether ``value``, or an array within its nested lists, has masked elements."""
    if isinstance(value, list | tuple):
        only_numbers = set(map(type, value)) <= {bool, int, float}
        if only_numbers or depth == 0:
            return False
        return any(_is_masked(item, depth - 1) for item in value)
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.ma.is_masked(value))
