"""Which source position each result of a nearest Resize or Upsample takes.

Coordinates are computed in float32, as onnxruntime computes them, so that ties fall the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..golden.rules.arguments import Array, Shape, dimension
from .graph import Operation

_FIRST_OPSET_WITH_MODES = 11
_HALF = np.float32(0.5)
_TIE = 1e-6
"""A coordinate this close to a half is one that float32 has missed."""


@dataclass(frozen=True)
class _Axis:
    old: np.float32
    new: np.float32
    scale: np.float32
    region: tuple[np.float32, np.float32]


def _half_pixel(x: Array, axis: _Axis) -> Array:
    return (x + _HALF) / axis.scale - _HALF


def _half_pixel_symmetric(x: Array, axis: _Axis) -> Array:
    lost = np.float32(1) - axis.new / (axis.scale * axis.old)
    return (np.float64(axis.old * _HALF * lost) + (x + np.float64(0.5)) / axis.scale - 0.5).astype(
        np.float32
    )


def _crop_and_resize(x: Array, axis: _Axis) -> Array:
    (start, end), last = axis.region, axis.old - np.float32(1)
    if axis.new == 1:
        return x + _HALF * (start + end) * last
    return start * last + x * (end - start) * last / (axis.new - np.float32(1))


_COORDINATES: dict[str, Callable[[Array, _Axis], Array]] = {
    "asymmetric": lambda x, axis: x / axis.scale,
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": lambda x, axis: _half_pixel(x, axis) if axis.new > 1 else x,
    "tf_half_pixel_for_nn": lambda x, axis: (x + _HALF) / axis.scale,
    "align_corners": lambda x, axis: x * np.float32(axis.old - 1) / np.float32(axis.new - 1 or 1),
    "tf_crop_and_resize": _crop_and_resize,
}

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5 - _TIE),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


def nearest_indices(operation: Operation, old: Shape, new: Shape) -> Iterator[tuple[int, Array]]:
    """Yield each axis that changes, with its positions; -1 stands for the extrapolation value."""
    has_modes = operation.opset >= _FIRST_OPSET_WITH_MODES
    coordinates = operation.choice("coordinate_transformation_mode", _COORDINATES, "half_pixel")
    rounding = operation.choice("nearest_mode", _ROUNDINGS, "round_prefer_floor")
    crops = coordinates == "tf_crop_and_resize"
    axes = [dimension("axes", k, len(old)) for k in operation.argument("axes", ())]
    axes = axes or list(range(len(old)))
    whole = [0] * len(axes) + [1] * len(axes)
    region = np.array(operation.argument("roi", whole, index=1) if crops else whole, np.float32)
    scales = _scales(operation, [old[k] for k in axes], 2 if has_modes else 1)
    for k, scale, start, end in zip(axes, scales, *region.reshape(2, -1), strict=True):
        if scale == 1 and (start, end) == (0, 1):
            continue
        if not has_modes:
            coordinates, rounding = "asymmetric", "ceil" if scale < 1 else "floor"
        axis = _Axis(np.float32(old[k]), np.float32(new[k]), scale, (start, end))
        places = _COORDINATES[coordinates](np.arange(new[k], dtype=np.float32), axis)
        indices = _ROUNDINGS[rounding](places.astype(np.float64)).clip(0, old[k] - 1)
        outside = crops & ((places < 0) | (places > old[k] - 1))
        yield k, np.where(outside, -1, indices.astype(np.int64))


def _scales(operation: Operation, old: list[int], index: int) -> Array:
    scales = operation.argument("scales", index=index)
    if scales is not None:
        return np.array(scales, np.float32)
    ratios = operation.argument("sizes", index=3).astype(np.float32) / np.array(old, np.float32)
    policies = {"stretch": ratios, "not_larger": ratios.min(), "not_smaller": ratios.max()}
    policy = operation.choice("keep_aspect_ratio_policy", policies, "stretch")
    return np.broadcast_to(policies[policy], ratios.shape)
