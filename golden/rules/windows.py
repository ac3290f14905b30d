"""Crop, slice and split all select a *window*: one ``range`` of positions per dimension."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from .arguments import (
    Array,
    Integers,
    Shape,
    dimension,
    dimensions,
    integer,
    integers,
    is_list,
    listed,
    per_dimension,
    require_parts,
    show,
)

Window = tuple[range, ...]
Bounds = Sequence[int | None] | Array
"""Where slices start or end. None is as far as they can."""


def window_shape(window: Window) -> Shape:
    return tuple(map(len, window))


def window_slices(window: Window) -> tuple[slice, ...]:
    """Return the index that selects ``window``. A slice would count a stop of -1 from the end."""
    return tuple(slice(at.start, None if at.stop < 0 else at.stop, at.step) for at in window)


def crop_window(source: Shape, offsets: Integers, shape: Integers) -> Window:
    """Return what crop keeps, from one offset and one extent (-1: the rest) per dimension."""
    starts, extents = per_dimension("offsets", offsets), per_dimension("shape", shape)
    for name, values in ("offsets", starts), ("shape", extents):
        if len(values) != len(source):
            raise ValueError(
                f"{name} must have one value per dimension of {source}, not {list(values)}"
            )
    window = []
    for k, (size, start, extent) in enumerate(zip(source, starts, extents)):
        if start < 0:
            raise ValueError(f"offsets must not be negative: {list(starts)}")
        if extent < -1:
            raise ValueError(f"shape must hold extents, or -1 for the rest: {list(extents)}")
        stop = size if extent == -1 else start + extent
        if not start <= stop <= size:
            raise ValueError(
                f"offsets {list(starts)} with shape {list(extents)} "
                f"overrun dimension {k} of {source}"
            )
        window.append(range(start, stop))
    return tuple(window)


def caffe_window(source: Shape, axis: int, offsets: int | Integers, shape: Integers) -> Window:
    """Like :func:`crop_window`, but ``offsets`` and ``shape`` may start at dimension ``axis``.

    A single offset serves every cropped dimension.
    """
    rank, extents = len(source), per_dimension("shape", shape)
    starts = per_dimension("offsets", listed(offsets))
    if len(starts) == len(extents) == rank:
        return crop_window(source, starts, extents)

    first = dimension("axis", axis, rank)
    cropped = rank - first
    if len(starts) not in (1, cropped, rank):
        raise ValueError(
            f"offsets must have one value, one per dimension of {source}, "
            f"or one per dimension from axis {axis}, not {list(starts)}"
        )
    if len(extents) not in (cropped, rank):
        raise ValueError(
            f"shape must have one value per dimension of {source}, "
            f"or one per dimension from axis {axis}, not {list(extents)}"
        )
    if len(starts) == 1:
        starts *= cropped
    # The dimensions before ``axis`` are kept whole.
    starts = (0,) * (rank - len(starts)) + starts
    extents = (-1,) * (rank - len(extents)) + extents
    return crop_window(source, starts, extents)


def slice_window(
    source: Shape, axes: Integers, starts: Bounds, ends: Bounds, steps: Integers | None = None
) -> Window:
    """Return what ``x[start:end:step]`` keeps along each of ``axes``, by numpy's rules."""
    positions = dimensions("axes", axes, len(source))
    given_steps = () if steps is None else per_dimension("steps", steps, len(source))
    bounds = {
        "starts": _bounds("starts", starts, len(source)),
        "ends": _bounds("ends", ends, len(source)),
        "steps": given_steps or (1,) * len(positions),
    }
    for name, values in bounds.items():
        if len(values) != len(positions):
            raise ValueError(
                f"{name} must have one value for each of axes {show(axes)}, not {list(values)}"
            )
    if 0 in given_steps:
        raise ValueError(f"steps must not be zero: {list(given_steps)}")
    window = [range(size) for size in source]
    for at, start, end, step in zip(positions, *bounds.values()):
        kept = window[at][start:end:step]
        if len(kept) <= 1:
            # The step is never taken and may be of any size, so it is dropped.
            first = max(kept.start, 0)
            kept = range(first, first + len(kept))
        window[at] = kept
    return tuple(window)


def decreased_shape(shape: Shape, decrease_axis: Integers | None) -> Shape:
    """Return ``shape`` without the listed dimensions, each of extent 1. One is always left."""
    axes = () if decrease_axis is None else decrease_axis
    dropped = dimensions("decrease_axis", axes, len(shape))
    for at in dropped:
        if shape[at] != 1:
            raise ValueError(
                f"decrease_axis {show(axes)} must name dimensions of extent 1, "
                f"but the slice has shape {shape}"
            )
    return tuple(size for at, size in enumerate(shape) if at not in dropped) or (1,)


def split_windows(source: Shape, num_or_sections: int | Integers, axis: int) -> list[Window]:
    """Return each part of a split into equal parts, or into sections of which one may be -1."""
    at = dimension("axis", axis, len(source))
    size, whole = source[at], tuple(map(range, source))
    if is_list(num_or_sections):
        require_parts("sections", listed(num_or_sections))
        given = list(integers("sections", num_or_sections))
        if not given or min(given) < -1 or given.count(-1) > 1:
            raise ValueError(f"sections must list extents, with at most one -1, not {show(given)}")
        rest = size - sum(extent for extent in given if extent != -1)
        if rest < 0 or (rest and -1 not in given):
            raise ValueError(
                f"sections {show(given)} must add up to {size}, dimension {at} of {source}"
            )
        sections = [rest if extent == -1 else extent for extent in given]
    else:
        num = integer("num", num_or_sections)
        if num < 1 or size % num:
            raise ValueError(
                f"num must be a positive divisor of {size}, dimension {at} of {source}, not {num}"
            )
        require_parts(f"num, {num},", num)
        sections = [size // num] * num
    edges = pairwise(accumulate(sections, initial=0))
    return [(*whole[:at], range(start, stop), *whole[at + 1 :]) for start, stop in edges]


def _bounds(name: str, values: Any, rank: int) -> tuple[int | None, ...]:
    """Like :func:`per_dimension`, but None may stand for a value."""
    if not isinstance(values, list | tuple):
        return per_dimension(name, values, rank)
    numbers = per_dimension(name, [0 if value is None else value for value in values], rank)
    return tuple(None if value is None else number for value, number in zip(values, numbers))
