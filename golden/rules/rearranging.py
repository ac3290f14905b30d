"""What the operators that rearrange one tensor take as arguments, given that tensor's shape."""

from __future__ import annotations

from math import inf, isfinite, prod
from numbers import Real
from typing import Any

import numpy as np

from .arguments import (
    Array,
    Integers,
    Shape,
    array_and_type,
    dimensions,
    integer,
    is_list,
    listed,
    per_dimension,
    require_rank,
    show,
)

PAD_MODES = ("constant", "edge", "reflect", "wrap")


def permutation(source: Shape, axes: Integers | None) -> list[int]:
    """Return the input's dimension for each of a transpose's. None reverses them."""
    if axes is None:
        return list(reversed(range(len(source))))
    order = dimensions("axes", axes, len(source))
    if len(order) != len(source):
        raise ValueError(f"axes must name every dimension of {source}, not {show(axes)}")
    return order


def reshaped(source: Shape, shape: int | Integers) -> Shape:
    """Return ``shape`` with its -1, if any, worked out."""
    given, size = per_dimension("shape", listed(shape)), prod(source)
    require_rank("the result", given)
    if min(given) < -1 or given.count(-1) > 1:
        raise ValueError(f"shape must list extents, with at most one -1, not {list(given)}")
    known = prod(extent for extent in given if extent != -1)
    if (not known or size % known) if -1 in given else known != size:
        raise ValueError(f"shape {list(given)} cannot hold exactly the {size} elements of {source}")
    return tuple(size // known if extent == -1 else extent for extent in given)


def flipped_axes(source: Shape, axis: int | Integers | None) -> list[int]:
    """Return the dimensions that flip reverses. None is all of them."""
    rank = len(source)
    return list(range(rank)) if axis is None else dimensions("axis", listed(axis), rank)


def tile_counts(source: Shape, reps: int | Integers) -> Shape:
    """Return a count for each dimension of the result, whose rank may exceed the input's."""
    counts = per_dimension("reps", listed(reps))
    if min(counts, default=0) < 0:
        raise ValueError(f"reps must not be negative: {list(counts)}")
    return (1,) * (len(source) - len(counts)) + counts


def upsample_factors(source: Shape, factors: Integers) -> Shape:
    counts = per_dimension("factors", factors)
    if len(counts) != len(source) or min(counts) < 1:
        raise ValueError(
            f"factors must have one positive value per dimension of {source}, not {list(counts)}"
        )
    return counts


def take_indices(source: Shape, indices: Any, at: int) -> tuple[Array, Shape]:
    """Return the indices along dimension ``at``, which may be negative, and the result's shape."""
    if not is_list(indices):
        integer("indices", indices)
    array, dtype = array_and_type("indices", indices)
    if array.size and dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {show(indices)}")
    shape = (*source[:at], *array.shape, *source[at + 1 :]) or (1,)
    require_rank("the result", shape)
    # Broadcast indices may be many more than the memory that they take.
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    for index in (int(distinct.min()), int(distinct.max())) if array.size else ():
        if not -source[at] <= index < source[at]:
            raise ValueError(f"indices holds {index}, which is outside dimension {at} of {source}")
    return array, shape


def pad_widths(source: Shape, pad_width: Any, mode: str) -> list[tuple[int, int]]:
    """Return the widths before and after each dimension, from any of numpy's short forms."""
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, PAD_MODES))}, not {show(mode)}")
    rows = listed(pad_width)[: len(source) + 2]
    nested = all(map(is_list, rows))
    pairs = [per_dimension("pad_width", row) for row in (rows if nested else [rows])]
    if len(pairs) not in (1, len(source)) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(
            "pad_width must be a width, a pair (before, after), or a pair per dimension of "
            f"{source}, not {show(pad_width)}"
        )
    widths = [(pair[0], pair[-1]) for pair in pairs] * (len(source) // len(pairs))
    for at, pair in enumerate(widths):
        if min(pair) < 0:
            raise ValueError(f"pad_width must not be negative: {show(pad_width)}")
        if mode != "constant" and not source[at] and max(pair):
            raise ValueError(f"mode {mode!r} cannot extend the empty dimension {at} of {source}")
    return widths


def pad_value(value: Any, dtype: np.dtype[Any]) -> Array:
    """Return ``value`` as one element. As in numpy, a float rounds and an integer truncates."""
    number: Any = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real | np.bool_):
        raise TypeError(f"value must be a number, not {show(value)}")
    plain: Any = number.item() if isinstance(number, np.generic) else number
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        finite = isinstance(plain, int) or isfinite(plain)
        if not finite or not limits.min <= int(plain) <= limits.max:
            raise ValueError(f"value {show(value)} does not fit the type {dtype}")
        return np.array(int(plain), dtype)
    with np.errstate(over="ignore"):
        try:
            return np.array(number, dtype)
        except OverflowError:
            return np.array(inf if plain > 0 else -inf, dtype)


def depth_shape(source: Shape, block: int, mode: str) -> Shape:
    """Return the shape of a depth_to_space."""
    if not isinstance(mode, str) or mode not in ("DCR", "CRD"):
        raise ValueError(f"mode must be 'DCR' or 'CRD', not {show(mode)}")
    (n, c, h, w), side = _image(source), integer("block", block)
    if side < 1 or c % side**2:
        raise ValueError(
            f"block must be positive, and its square divide the {c} channels, not {side}"
        )
    return n, c // side**2, h * side, w * side


def space_shape(source: Shape, block: int) -> Shape:
    """Return the shape of a space_to_depth."""
    (n, c, h, w), side = _image(source), integer("block", block)
    if side < 1 or h % side or w % side:
        raise ValueError(
            f"block must be a positive divisor of the height {h} and the width {w}, not {side}"
        )
    return n, c * side**2, h // side, w // side


def group_shape(source: Shape, groups: int) -> Shape:
    """Return ``source`` with its channels, dimension 1, as (groups, channels in a group)."""
    if len(source) < 2:
        raise ValueError(f"x must have rank 2 or more (N, C, ...), not shape {source}")
    count = integer("groups", groups)
    if count < 1 or source[1] % count:
        raise ValueError(
            f"groups must be a positive divisor of the {source[1]} channels, not {count}"
        )
    return source[0], count, source[1] // count, *source[2:]


def _image(source: Shape) -> Shape:
    if len(source) != 4:
        raise ValueError(f"x must have rank 4 (N, C, H, W), not shape {source}")
    return source
