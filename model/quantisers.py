"""The scales of quantised tensors, and the tables that lead from one scale to another."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx

from ..driver.operators.picks import FILL_POSITION
from ..golden.rules.arguments import Array, dimension
from ..golden.rules.conversions import BYTES, FLOATS, Dequantization
from . import runtime, trials
from .graph import OnnxNode, Value

_UNREAD = -1
"""In place of a channel, for an element that no result is a copy of."""


class ForHost(Exception):
    """The engine cannot run the node. The message is the reason that the user sees."""


class Quantiser(NamedTuple):
    """A scale and a zero point for each position along ``axis``, or with None one for all.

    The zero points have the type of the quantised elements.
    """

    scales: Array
    zero_points: Array
    axis: int | None

    @classmethod
    def of(cls, scales: Any, zero_points: Any, dtype: np.dtype[Any], axis: int | None) -> Quantiser:
        """Return a quantiser with one scale, if all channels have the same."""
        scales, zero_points = np.broadcast_arrays(
            np.ravel(scales).astype(np.float32), np.ravel(zero_points).astype(dtype)
        )
        if not np.isfinite(scales).all():
            raise ForHost("a scale is not finite")
        if (scales == scales[0]).all() and (zero_points == zero_points[0]).all():
            return cls(scales[:1], zero_points[:1], None)
        return cls(scales, zero_points, axis)

    def equals(self, other: Quantiser) -> bool:
        return (
            self.axis == other.axis
            and np.array_equal(self.scales, other.scales)
            and np.array_equal(self.zero_points, other.zero_points)
        )

    def quantise(self, x: Array, axis: int | None) -> Array:
        """Return what QuantizeLinear gives for ``x``, whose channels lie along ``axis``."""
        shape = [-1 if at == axis else 1 for at in range(x.ndim)]
        limits = np.iinfo(self.zero_points.dtype)
        with np.errstate(all="ignore"):
            steps = np.rint(x.astype(np.float32) / self.scales.reshape(shape))
        if np.isnan(steps).any():
            raise ForHost("it would quantise a NaN, which each processor does in its own way")
        shifted = steps + self.zero_points.reshape(shape)
        return np.asarray(shifted.clip(limits.min, limits.max), self.zero_points.dtype)

    def quantise_fill(self, fill: Array) -> Array:
        """Return the one element that stands for ``fill`` in every channel."""
        each = self.quantise(fill.reshape(1), 0)
        if (each != each[0]).any():
            raise ForHost("its fill value is another integer in each channel")
        return each[:1]


def quantiser_of(node: OnnxNode) -> Quantiser:
    """Return the scales and zero points of a QuantizeLinear."""
    x, y = node.reads[0], node.outputs[0]
    if x.dtype not in FLOATS or y.dtype not in BYTES:
        raise ForHost(f"the engine does not quantise {x.dtype} to {y.dtype}")
    precision = node.argument("precision")
    scale_type = node.argument("scale", index=1).dtype
    divides_in = onnx.helper.tensor_dtype_to_np_dtype(precision) if precision else scale_type
    if divides_in not in (x.dtype, np.float32):
        raise ForHost(f"it first rounds {x.dtype} to {divides_in}")
    return _from_arguments(node, y.dtype)


def dequantiser_of(node: OnnxNode) -> Quantiser:
    """Return the scales and zero points of a DequantizeLinear."""
    x, y = node.reads[0], node.outputs[0]
    if x.dtype not in BYTES or y.dtype not in FLOATS:
        raise ForHost(f"the engine does not dequantise {x.dtype} to {y.dtype}")
    return _from_arguments(node, x.dtype)


def _from_arguments(node: OnnxNode, dtype: np.dtype[Any]) -> Quantiser:
    if node.argument("block_size"):
        raise ForHost("it has a scale for each block")
    scales, zero_points = node.argument("scale", index=1), node.argument("zero_point", 0, index=2)
    axis, count = None, max(np.size(scales), np.size(zero_points))
    if count > 1:
        axis = dimension("axis", node.argument("axis", 1), len(node.shape))
        if count != node.shape[axis]:
            raise ValueError(f"it has {count} scales for axis {axis} of shape {list(node.shape)}")
    return Quantiser.of(scales, zero_points, dtype, axis)


def tables(
    old: Quantiser, floats: np.dtype[Any], new: Quantiser
) -> tuple[Array, int | None] | None:
    """Return what dequantising to ``floats`` and quantising make of each byte, and the axis.

    With an axis there is a table for each position along it. None means that no byte changes.
    """
    axes = {old.axis, new.axis} - {None}
    if len(axes) > 1:
        raise ForHost("its channels lie along another axis than its operand's")
    source = old.zero_points.dtype
    mapping = Dequantization(old.scales, old.zero_points.astype(np.float64), old.axis, floats)
    entries = new.quantise(mapping.tables(source), 0)
    if entries.dtype == source and (entries.view(np.uint8) == np.arange(256)).all():
        return None
    return (entries, axes.pop()) if axes else (entries[0], None)


def quantisers_before_moves(
    moves: Mapping[OnnxNode, list[Value]], y: Value, after: Quantiser
) -> dict[Value, Quantiser]:
    """Return how to quantise the values from which ``moves`` make ``y``, so that it has ``after``.

    ``moves`` are in order, each with its operands. If ``y`` is the concat of a and b, of two
    channels each, and ``after`` has the scales 1, 2, 3, 4, then a gets 1, 2 and b gets 3, 4.
    """
    made = {each for node in moves for each in node.outputs}
    starts = [x for values in ([y], *moves.values()) for x in values if x not in made]
    if after.axis is None:
        return dict.fromkeys(starts, after)
    # Follow each element's channel back. Channels of equal scale and zero point count as one.
    pairs = np.stack([after.scales, after.zero_points], axis=1)
    _, first_with_pair, pair_of = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    first_equal_channel = first_with_pair[pair_of]
    shape = [-1 if at == after.axis else 1 for at in range(len(y.shape))]
    channels = {y: np.broadcast_to(first_equal_channel.reshape(shape), y.shape).ravel()}
    for node, operands in reversed(list(moves.items())):
        _follow_back(node, operands, channels)
    return {x: _along_some_axis(x, channels[x], after) for x in starts}


def _follow_back(node: OnnxNode, operands: list[Value], channels: dict[Value, Array]) -> None:
    """Give each element of the operands the channel of those that are copies of it."""
    sizes = {x: prod(x.shape) for x in operands}
    try:
        results = trials.source_positions(
            node.model, node.origin, {x.origin: x.shape for x in sizes}
        )
    except runtime.OnnxRuntimeError:
        raise ForHost("it has a scale for each channel") from None
    known = np.concatenate([channels.get(x, np.full(size, _UNREAD)) for x, size in sizes.items()])
    for y, positions in zip(node.outputs, results):
        if y in channels:
            is_copy = (positions.ravel() != FILL_POSITION) & (channels[y] != _UNREAD)
            sources, wanted = positions.ravel()[is_copy], channels[y][is_copy]
            is_new = known[sources] == _UNREAD
            known[sources[is_new]] = wanted[is_new]
            if (known[sources] != wanted).any():
                raise ForHost("it needs one element at two scales")
    ends = list(accumulate(sizes.values()))
    channels.update(zip(sizes, np.split(known, ends)))


def _along_some_axis(x: Value, channels: Array, after: Quantiser) -> Quantiser:
    """Return a quantiser that gives each element of ``x`` the scale of its channel in ``after``."""
    scales, zero_points, _ = after
    if not channels.size:
        return Quantiser(scales[:1], zero_points[:1], None)
    shape = x.shape or (1,)
    for axis, extent in enumerate(shape):
        # The axis will do if, at each position on it, all elements that are read share a channel.
        rows = np.moveaxis(channels.reshape(shape), axis, 0).reshape(extent, -1)
        chosen = rows.max(axis=1)
        if ((rows == chosen[:, None]) | (rows == _UNREAD)).all():
            return Quantiser.of(scales[chosen], zero_points[chosen], zero_points.dtype, axis)
    raise ForHost("its channels lie along no one axis of what is moved")
