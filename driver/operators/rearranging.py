"""Operators whose result is nothing but a view of their input."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ...golden.rules.arguments import Integers, Shape
from ...golden.rules.rearranging import (
    depth_shape,
    flipped_axes,
    group_shape,
    permutation,
    reshaped,
    space_shape,
    tile_counts,
    upsample_factors,
)
from .declaration import UnaryOp
from .draw import Draw
from .labels import NO_LOD
from .operation import Operand, Operation, Result, rearranged, selection
from .view import View


@dataclass
class TransposeOp(UnaryOp):
    """Make dimension ``axes[k]`` dimension k, in plain storage. None reverses the dimensions."""

    axes: Integers | None = None

    def describe(self, x: Operand) -> Operation:
        return _plain(x, x.view.transpose(permutation(x.shape, self.axes)))

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(draw.shape(range(2, 7)))
        return {"x": x, "axes": draw.permutation(x.ndim)}


@dataclass
class ReshapeOp(UnaryOp):
    """Give the elements, in logical order, another shape, in plain storage. An extent may be -1."""

    shape: int | Integers

    def describe(self, x: Operand) -> Operation:
        return _plain(x, x.view, reshaped(x.shape, self.shape))

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        shape = [x.shape[at] for at in draw.permutation(x.ndim)]
        if x.size:
            shape = [*shape[: draw.number(0, x.ndim - 1)], -1]
        return {"x": x, "shape": shape}


@dataclass
class FlipOp(UnaryOp):
    """Reverse the order along one axis, several, or with None all."""

    axis: int | Integers | None = None

    def describe(self, x: Operand) -> Operation:
        axes = flipped_axes(x.shape, self.axis)
        steps = (-1 if at in axes else 1 for at in range(x.ndim))
        return rearranged(x, x.view[tuple(slice(None, None, step) for step in steps)])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array()
        return {"x": x, "axis": draw.pick([draw.axis(x.ndim), draw.permutation(x.ndim)[:2], None])}


@dataclass
class TileOp(UnaryOp):
    """Repeat the whole of ``x``, ``reps`` times along each of the last dimensions."""

    reps: int | Integers

    def describe(self, x: Operand) -> Operation:
        return _repeated(x, tile_counts(x.shape, self.reps), each_element=False)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(draw.shape(growth=4))
        return {"x": x, "reps": draw.factors([1, *x.shape])[-draw.number(1, 6) :]}


@dataclass
class UpsampleOp(UnaryOp):
    """Repeat each element, a whole number of times along each dimension."""

    factors: Integers

    def describe(self, x: Operand) -> Operation:
        return _repeated(x, upsample_factors(x.shape, self.factors), each_element=True)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        x = draw.array(draw.shape(growth=4))
        return {"x": x, "factors": draw.factors(x.shape)}


@dataclass
class DepthToSpaceOp(UnaryOp):
    """Spread channels over squares of ``block`` pixels a side. "CRD" is PyTorch's pixel_shuffle."""

    block: int
    mode: str = "DCR"

    def describe(self, x: Operand) -> Operation:
        shape, side = depth_shape(x.shape, self.block, self.mode), int(self.block)
        n, _, h, w = x.shape
        if self.mode == "DCR":
            view = x.view.reshape((n, side, side, shape[1], h, w)).transpose((0, 3, 4, 1, 5, 2))
        else:
            view = x.view.reshape((n, shape[1], side, side, h, w)).transpose((0, 1, 4, 2, 5, 3))
        return rearranged(x, view, shape)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        block = draw.pick([1, 2, 2, 3, 4])
        n, c, h, w = draw.shape(range(4, 5), block**2)
        x = draw.array([n, c * block**2, h, w])
        return {"x": x, "block": block, "mode": draw.pick(["DCR", "CRD"])}


@dataclass
class SpaceToDepthOp(UnaryOp):
    """Gather squares of ``block`` pixels a side into channels: the inverse of mode "DCR"."""

    block: int

    def describe(self, x: Operand) -> Operation:
        shape, side = space_shape(x.shape, self.block), int(self.block)
        squares = x.view.reshape((*x.shape[:2], shape[2], side, shape[3], side))
        return rearranged(x, squares.transpose((0, 3, 5, 1, 2, 4)), shape)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        block = draw.pick([1, 2, 2, 3, 4])
        n, c, h, w = draw.shape(range(4, 5), block**2)
        return {"x": draw.array([n, c, h * block, w * block]), "block": block}


@dataclass
class ChannelShuffleOp(UnaryOp):
    """Take a channel from each of ``groups`` in turn, as ShuffleNet does."""

    groups: int

    def describe(self, x: Operand) -> Operation:
        grouped = x.view.reshape(group_shape(x.shape, self.groups))
        return rearranged(x, grouped.transpose((0, 2, 1, *range(3, grouped.ndim))), x.shape)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        groups = draw.pick([1, 2, 2, 3, 4, 8])
        n, c, *rest = draw.shape(range(2, 7), groups)
        return {"x": draw.array([n, c * groups, *rest]), "groups": groups}


def _plain(x: Operand, view: View, shape: Shape | None = None) -> Operation:
    """Like ``rearranged``, but a new result is plain, and a given one may have any layout."""
    result = selection(replace(x, form=None), view, shape)
    return Operation([replace(result, any_layout=True)])


def _repeated(x: Operand, counts: Shape, each_element: bool) -> Operation:
    """Add a dimension of stride 0 beside each: inside it to repeat each element, else outside.

    To repeat each of 5 elements 3 times, (5, 1) is broadcast to (5, 3). To repeat the whole,
    (1, 5) is broadcast to (3, 5).
    """
    view = x.view[(None,) * (len(counts) - x.ndim)]
    key: list[slice | None] = []
    extents: list[int] = []
    for size, count in zip(view.shape, counts):
        key += [slice(None), None] if each_element else [None, slice(None)]
        extents += [size, count] if each_element else [count, size]
    source = view[tuple(key)].broadcast_to(extents)
    shape = tuple(size * count for size, count in zip(view.shape, counts))
    keeps_rows = counts[0] == 1 and view.ndim == x.ndim
    return Operation([Result(x.form_for(shape), x.lod if keeps_rows else NO_LOD, x.scale, source)])
