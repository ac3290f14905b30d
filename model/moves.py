"""What ONNX's data-moving operators mean, as operations on mosaics.

onnx has checked the arguments and inferred each result's shape. No result here is empty.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..driver.operators import ChannelShuffleOp, DepthToSpaceOp, Form, Op, Operand, SpaceToDepthOp
from ..driver.operators.picking import padding
from ..golden.rules.arguments import Array, Integers, dimension
from ..golden.rules.rearranging import PAD_MODES
from .graph import Operation
from .mosaic import Mosaic
from .resize import nearest_indices


def reshape(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    shape = operation.outputs[0].shape
    if operation.outputs[0].nbytes != x.size * x.dtype.itemsize:
        raise ValueError(f"shape {list(x.shape)} cannot become {list(shape)}")
    yield x.reshape(shape)


def concat(operation: Operation, *parts: Mosaic) -> Iterator[Mosaic]:
    yield Mosaic.concat(parts, _axis(operation, parts[0]))


def split(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    axis = _axis(operation, x)
    for start, end in pairwise(accumulate((y.shape[axis] for y in operation.outputs), initial=0)):
        yield x.slice(axis, range(start, end))


def slice_(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    starts, shape = operation.argument("starts", (), index=1), operation.outputs[0].shape
    axes = operation.argument("axes", range(len(starts)), index=3)
    steps = operation.argument("steps", [1] * len(starts), index=4)
    for axis, start, step in zip(_axes(axes, x), map(int, starts), map(int, steps)):
        extent = x.shape[axis]
        first = min(max(start + extent if start < 0 else start, 0), extent - 1)
        x = x.slice(axis, range(first, first + shape[axis] * step, step))
    yield x


def transpose(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    axes = operation.argument("perm", range(len(x.shape))[::-1])
    if sorted(axes) != list(range(len(x.shape))):
        raise ValueError(f"perm {list(axes)} does not order the axes of shape {list(x.shape)}")
    yield x.transpose(axes)


def pad(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    mode = operation.choice("mode", PAD_MODES, "constant")
    befores, afters = np.reshape(operation.argument("pads", (), index=1), (2, -1)).tolist()
    axes = _axes(operation.argument("axes", range(len(x.shape)), index=3), x)
    fill = element(operation.argument("value", 0, index=2), x.dtype).tobytes()
    for axis, before, after in zip(axes, befores, afters):
        x = x.slice(axis, range(max(-before, 0), x.shape[axis] + min(after, 0)))
    for axis, before, after in zip(axes, befores, afters):
        if pick := padding(x.shape[axis], max(before, 0), max(after, 0), mode):
            x = x.pick(axis, pick, fill)
    yield x


def resize(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    fill = element(operation.argument("extrapolation_value", 0), x.dtype).tobytes()
    for axis, indices in nearest_indices(operation, x.shape, operation.outputs[0].shape):
        x = x.take(axis, indices, fill)
    yield x


def tile(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    shape = operation.outputs[0].shape
    single = x.reshape(n for extent in x.shape for n in (1, extent))
    tiled = tuple(n for old, new in zip(x.shape, shape) for n in (new // old, old))
    yield single.broadcast_to(tiled).reshape(shape)


def expand(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    yield x.broadcast_to(operation.outputs[0].shape)


def gather(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    axis, indices = _axis(operation, x), operation.argument("indices", index=1).astype(np.int64)
    extent = x.shape[axis]
    for index in indices.min(), indices.max():
        if not -extent <= index < extent:
            raise ValueError(f"index {index} is outside axis {axis} of shape {list(x.shape)}")
    yield x.take(axis, indices.ravel() % extent).reshape(operation.outputs[0].shape)


def depth_to_space(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    block, mode = operation.argument("blocksize"), operation.argument("mode", "DCR")
    yield _as_declared(DepthToSpaceOp, x, block, mode)


def space_to_depth(operation: Operation, x: Mosaic) -> Iterator[Mosaic]:
    block = operation.argument("blocksize")
    y = _as_declared(SpaceToDepthOp, x, block)
    if operation.choice("mode", ("DCR", "CRD"), "DCR") == "CRD":
        y = _as_declared(ChannelShuffleOp, y, block * block)
    yield y


def _as_declared(operator: Callable[..., Op[Any]], x: Mosaic, *arguments: object) -> Mosaic:
    """Apply one of the driver's operators that only reorder elements."""
    [result] = operator(Operand.of(Form(x.shape, x.dtype)), *arguments).trace().results
    assert result.source is not None
    return x.rearrange(result.source).reshape(result.form.shape)


def _axis(operation: Operation, x: Mosaic) -> int:
    return dimension("axis", operation.argument("axis", 0), len(x.shape))


def _axes(axes: Integers, x: Mosaic) -> list[int]:
    return [dimension("axes", axis, len(x.shape)) for axis in axes]


def element(value: object, dtype: np.dtype[Any]) -> Array:
    return np.ravel(np.asarray(value))[:1].astype(dtype).reshape(())
