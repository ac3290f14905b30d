"""The operators that move elements. Every bit arrives unchanged, in a new array."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from .rules import lod
from .rules.arguments import (
    Array,
    Integers,
    as_array,
    common_type,
    require_parts,
    require_rank,
    show,
)
from .rules.concat import concat_shape
from .rules.lod import Lod, LodLike
from .rules.windows import (
    Bounds,
    Window,
    crop_window,
    decreased_shape,
    slice_window,
    split_windows,
    window_slices,
)


def concat(inputs: Sequence[npt.ArrayLike], axis: int = 0) -> Array:
    """Join ``inputs``, which agree in type and in every other dimension, along ``axis``."""
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"inputs must be a list of arrays, not {show(inputs)}")
    require_parts("inputs", inputs)
    arrays = [as_array(f"inputs[{k}]", x) for k, x in enumerate(inputs)]
    if arrays:
        require_rank("inputs[0]", arrays[0].shape)
    concat_shape([x.shape for x in arrays], axis)
    common_type({f"inputs[{k}]": x.dtype for k, x in enumerate(arrays)})
    return np.ascontiguousarray(np.concatenate(arrays, axis))


def crop(x: npt.ArrayLike, offsets: Integers, shape: Integers) -> Array:
    """Keep ``shape`` elements from ``offsets`` on. An extent of -1 keeps the rest."""
    x = _input(x)
    return _select(x, crop_window(x.shape, offsets, shape))


def slice_(
    x: npt.ArrayLike,
    axes: Integers,
    starts: Bounds,
    ends: Bounds,
    steps: Integers | None = None,
    decrease_axis: Integers | None = None,
) -> Array:
    """Keep ``start:end:step`` along each of ``axes``, then drop the ``decrease_axis``."""
    x = _input(x)
    kept = _select(x, slice_window(x.shape, axes, starts, ends, steps))
    return kept.reshape(decreased_shape(kept.shape, decrease_axis))


def split(x: npt.ArrayLike, num_or_sections: int | Integers, axis: int = 0) -> list[Array]:
    """Cut ``x`` into a number of equal parts, or into sections, of which one may be -1."""
    x = _input(x)
    return [_select(x, window) for window in split_windows(x.shape, num_or_sections, axis)]


def sequence_expand(
    x: npt.ArrayLike, y_lod: LodLike, ref_level: int = -1, x_lod: LodLike | None = None
) -> tuple[Array, Lod]:
    """Write each sequence of ``x`` as often as level ``ref_level`` of ``y_lod`` says.

    Without ``x_lod`` each row is a sequence. Returns the array and its LoD.
    """
    x = as_array("x", x)
    expansion = lod.expansion(x.shape, y_lod, ref_level, x_lod)
    # The empty first part gives the shape and type where nothing is repeated.
    copies, start = [x[:0]], 0
    for length, repeats in zip(expansion.lengths.tolist(), expansion.repeats.tolist()):
        copies += [x[start : start + length]] * repeats
        start += length
    return np.ascontiguousarray(np.concatenate(copies)), expansion.lod()


def _input(x: npt.ArrayLike) -> Array:
    array = as_array("x", x)
    require_rank("the input", array.shape)
    return array


def _select(x: Array, window: Window) -> Array:
    return x[window_slices(window)].copy()
