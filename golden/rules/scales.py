"""The scale that labels a tensor, as in Paddle Lite."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import numpy.typing as npt

from .arguments import is_list, show

Scale = tuple[float, float]

INT8_RANGE = 127


def check_scale(scale: Any) -> Scale | None:
    """Return ``scale`` as a pair of floats. A tensor of zeros has the scale (0, inf)."""
    if scale is None:
        return None
    if not is_list(scale) or len(scale) != 2 or not all(isinstance(v, Real) for v in scale):
        raise TypeError(f"scale must be a pair of numbers or None, not {show(scale)}")
    if not all(value >= 0 for value in scale):
        raise ValueError(f"scale must hold no negative number or NaN: {show(scale)}")
    return float(scale[0]), float(scale[1])


def concat_scale(scales: Sequence[Scale | None], dtype: npt.DTypeLike = float) -> Scale | None:
    """Return the pair with the largest first value, or None if any is unknown.

    An integer means a multiple of its scale, so integers of different scales have none in common.
    """
    known = [scale for scale in scales if scale is not None]
    if len(known) < len(scales):
        return None
    if np.dtype(dtype).kind in "iu" and len({step for step, _ in known}) > 1:
        return None
    return max(known, key=lambda scale: scale[0])


def scale_with(scale: Scale | None, element: npt.NDArray[Any]) -> Scale | None:
    """Return the scale of a tensor once it holds ``element`` too.

    An integer is a multiple of the scale, whatever its value. A float may exceed the range.
    """
    if scale is None or element.dtype.kind != "f":
        return scale
    needed = abs(float(element)) / INT8_RANGE
    if needed <= scale[0]:
        return scale
    return (needed, 1 / needed) if isfinite(needed) else None
