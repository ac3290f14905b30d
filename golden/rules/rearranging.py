"""What the operators that rearrange one tensor take as arguments, given that tensor's shape."""

from __future__ import annotations

from math import inf, prod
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
    integer_limits,
    is_list,
    listed,
    per_dimension,
    require_rank,
    rounded_to,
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
    fits = (known > 0 and size % known == 0) if -1 in given else known == size
    if not fits:
        raise ValueError(f"shape {list(given)} cannot hold exactly the {size} elements of {source}")
    return tuple(size // known if extent == -1 else extent for extent in given)


def flipped_axes(source: Shape, axis: int | Integers | None) -> list[int]:
    """Return the dimensions that flip reverses. None is all of them."""
    rank = len(source)
    return list(range(rank)) if axis is None else dimensions("axis", listed(axis), rank)


def tile_counts(source: Shape, reps: int | Integers) -> Shape:
    """Return a count for each dimension of the result, whose rank may exceed the input's."""
    counts = per_dimension("reps", listed(reps), len(source))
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


def resized(source: Shape, shape: Integers) -> Shape:
    """Return the shape of a resize."""
    extents = per_dimension("shape", shape)
    if len(extents) != len(source) or min(extents) < 0:
        raise ValueError(
            f"shape must have one extent per dimension of {source}, not {list(extents)}"
        )
    if 0 in source and 0 not in extents:
        raise ValueError(f"x has shape {source}, and so no element to fill {list(extents)} with")
    return extents


def nearest_positions(old: int, new: int) -> Array:
    """Return the position among ``old`` that each of ``new`` positions takes in a resize."""
    return np.arange(new, dtype=np.int64) * old // new


def take_indices(source: Shape, indices: Any, at: int) -> tuple[Array, Shape]:
    """Return the indices along dimension ``at``, which may be negative, and the result's shape."""
    if not is_list(indices):
        integer("indices", indices)
    array, dtype = array_and_type("indices", indices)
    if array.size and dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {show(indices)}")
    shape = (*source[:at], *array.shape, *source[at + 1 :]) or (1,)
    require_rank("the result", shape)
    if not array.size:
        return array, shape
    # Broadcast indices may be many more than the memory that they take.
    distinct = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
    for index in int(distinct.min()), int(distinct.max()):
        if not -source[at] <= index < source[at]:
            raise ValueError(f"indices holds {index}, which is outside dimension {at} of {source}")
    return array, shape


def pad_widths(source: Shape, pad_width: Any, mode: str) -> list[tuple[int, int]]:
    """Return the widths before and after each dimension, from any of numpy's short forms."""
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, PAD_MODES))}, not {show(mode)}")
    # Whatever is longer than this is too long for every form, and is not read to its end.
    rows = listed(pad_width)[: len(source) + 2]
    if not all(map(is_list, rows)):
        rows = [rows]
    pairs = [per_dimension("pad_width", row) for row in rows]
    if len(pairs) not in (1, len(source)) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(
            "pad_width must be a width, a pair (before, after), or a pair per dimension of "
            f"{source}, not {show(pad_width)}"
        )
    if len(pairs) == 1:
        pairs *= len(source)
    widths = [(pair[0], pair[-1]) for pair in pairs]
    for at, pair in enumerate(widths):
        if min(pair) < 0:
            raise ValueError(f"pad_width must not be negative: {show(pad_width)}")
        if mode != "constant" and not source[at] and max(pair):
            raise ValueError(f"mode {mode!r} cannot extend the empty dimension {at} of {source}")
    return widths


def pad_value(value: Any, dtype: np.dtype[Any]) -> Array:
    """Return ``value`` as one element, if the type can hold it.

    A float type rounds it, but not to infinity. The other types must hold it exactly.
    """
    number: Any = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real | np.bool_):
        raise TypeError(f"value must be a number, not {show(value)}")
    plain: Any = number.item() if isinstance(number, np.generic) else number
    if dtype.kind == "f":
        infinite = abs(plain) == inf
        if not infinite and np.isinf(rounded_to(plain, dtype)):
            raise ValueError(
                f"value {show(value)} does not fit the type {dtype}, whose greatest finite number "
                f"is {float(np.finfo(dtype).max):g}; for infinity, give inf"
            )
        # Made from the number as it was given, a NaN keeps its payload.
        return np.array(number, dtype)
    lowest, highest = integer_limits(dtype)
    if not lowest <= plain <= highest or plain != int(plain):
        raise ValueError(
            f"value {show(value)} does not fit the type {dtype}, "
            f"which holds the whole numbers {lowest}..{highest}"
        )
    return np.array(int(plain), dtype)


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
