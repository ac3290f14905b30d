"""The operators that rearrange one tensor. Every bit arrives unchanged, in a new array."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .conversions import convert
from .rules.arguments import Array, Integers, as_tensor, dimension
from .rules.rearranging import (
    depth_shape,
    flipped_axes,
    group_shape,
    nearest_positions,
    pad_value,
    pad_widths,
    permutation,
    reshaped,
    resized,
    space_shape,
    take_indices,
    tile_counts,
    upsample_factors,
)


def copy(
    x: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    channels_last: bool | None = None,
    aligned: bool | None = None,
) -> Array:
    """Return the elements, as ``dtype`` if given. An array is in logical order in any layout."""
    x = as_tensor("x", x)
    return x.copy() if dtype is None else convert(x, dtype)


def transpose(x: ArrayLike, axes: Integers | None = None) -> Array:
    """Make dimension ``axes[k]`` dimension k. None reverses the dimensions."""
    x = as_tensor("x", x)
    return x.transpose(permutation(x.shape, axes)).copy()


def reshape(x: ArrayLike, shape: int | Integers) -> Array:
    """Give the elements, in logical order, another shape. One extent may be -1."""
    x = as_tensor("x", x)
    return x.reshape(reshaped(x.shape, shape)).copy()


def flip(x: ArrayLike, axis: int | Integers | None = None) -> Array:
    """Reverse the order along one axis, several, or with None all."""
    x = as_tensor("x", x)
    return np.flip(x, tuple(flipped_axes(x.shape, axis))).copy()


def tile(x: ArrayLike, reps: int | Integers) -> Array:
    """Repeat the whole of ``x``, ``reps`` times along each of the last dimensions."""
    x = as_tensor("x", x)
    return np.tile(x, tile_counts(x.shape, reps)).copy()


def take(x: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Array:
    """Keep the positions ``indices`` along ``axis``, or with None of the flattened ``x``."""
    x = as_tensor("x", x)
    if axis is None:
        x, axis = x.ravel(), 0
    at = dimension("axis", axis, x.ndim)
    positions, shape = take_indices(x.shape, indices, at)
    return x.take(positions.astype(np.intp).ravel(), at).reshape(shape)


def pad(x: ArrayLike, pad_width: ArrayLike, mode: str = "constant", value: float = 0) -> Array:
    """Extend each dimension with ``value``, or by mode "edge", "reflect" or "wrap"."""
    x = as_tensor("x", x)
    widths = pad_widths(x.shape, pad_width, mode)
    fill = pad_value(value, x.dtype)
    if mode == "constant":
        padded = [before + size + after for size, (before, after) in zip(x.shape, widths)]
        inside = tuple(slice(before, before + size) for size, (before, _) in zip(x.shape, widths))
        result = np.full(padded, fill)
        result[inside] = x
        return result
    for at, (before, after) in enumerate(widths):
        if before or after:
            x = x.take(_extended(x.shape[at], before, after, mode), at)
    return x.copy()


def upsample(x: ArrayLike, factors: Integers) -> Array:
    """Repeat each element, a whole number of times along each dimension."""
    x = as_tensor("x", x)
    for at, factor in enumerate(upsample_factors(x.shape, factors)):
        x = x.repeat(factor, at)
    return x


def resize(x: ArrayLike, shape: Integers) -> Array:
    """Stretch or shrink ``x`` to ``shape``, by the nearest element.

    Along each dimension, position i comes from ``i * old // new``.
    """
    x = as_tensor("x", x)
    shape = resized(x.shape, shape)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    return x[np.ix_(*map(nearest_positions, x.shape, shape))].copy()


def depth_to_space(x: ArrayLike, block: int, mode: str = "DCR") -> Array:
    """Spread channels over squares of ``block`` pixels a side. "CRD" is PyTorch's pixel_shuffle."""
    x = as_tensor("x", x)
    result = np.empty(depth_shape(x.shape, block, mode), x.dtype)
    if not x.size:
        return result
    side, depth = int(block), result.shape[1]
    for k, (row, column) in enumerate(np.ndindex(side, side)):
        channels = slice(k * depth, (k + 1) * depth) if mode == "DCR" else slice(k, None, side**2)
        result[:, :, row::side, column::side] = x[:, channels]
    return result


def space_to_depth(x: ArrayLike, block: int) -> Array:
    """Gather squares of ``block`` pixels a side into channels: the inverse of mode "DCR"."""
    x = as_tensor("x", x)
    result = np.empty(space_shape(x.shape, block), x.dtype)
    if not x.size:
        return result
    side, depth = int(block), x.shape[1]
    for k, (row, column) in enumerate(np.ndindex(side, side)):
        result[:, k * depth : (k + 1) * depth] = x[:, :, row::side, column::side]
    return result


def channel_shuffle(x: ArrayLike, groups: int) -> Array:
    """Take a channel from each of ``groups`` in turn, as ShuffleNet does."""
    x = as_tensor("x", x)
    grouped = x.reshape(group_shape(x.shape, groups))
    return grouped.swapaxes(1, 2).reshape(x.shape).copy()


def _extended(size: int, before: int, after: int, mode: str) -> Array:
    """Return the position that each one of a padded dimension repeats."""
    positions = np.arange(-before, size + after)
    if mode == "edge" or size == 1:
        return positions.clip(0, size - 1)
    if mode == "wrap":
        return positions % size
    # Reflection walks up to the last position and down again, over and over.
    period = 2 * (size - 1)
    return np.asarray(np.minimum(positions % period, -positions % period))
