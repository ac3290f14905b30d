"""Tensors made of pieces of others. Operators on them fuse, because none moves an element."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import gcd, prod
from typing import Any

import numpy as np

from ..driver.operators.nodes import Copy, Lookup, Move, Node, Pick, Quantization, Span
from ..driver.operators.picking import spans
from ..driver.operators.view import Space, View
from ..golden.rules.arguments import Array, Shape
from .pieces import Axis, Loop, Piece, Table, Unfusable, cut


@dataclass(frozen=True)
class Mosaic:
    """A tensor of any rank, each of whose elements lies in one of ``pieces``.

    Its methods are numpy's where they share a name. They may raise ``Unfusable``, but not for the
    mosaic of a dense tensor.
    """

    shape: Shape
    dtype: np.dtype[Any]
    pieces: tuple[Piece, ...] = ()

    @classmethod
    def dense(cls, space: Space, shape: Shape, dtype: np.dtype[Any]) -> Mosaic:
        whole = Piece(space, 0, dtype, 0, ()).with_loops([Loop(prod(shape), 1, dtype.itemsize)])
        return cls(shape, dtype, (whole,) if prod(shape) else ())

    @classmethod
    def concat(cls, parts: Sequence[Mosaic], axis: int) -> Mosaic:
        first = parts[0]
        result = cls(first._resized(axis, sum(part.shape[axis] for part in parts)), first.dtype)
        steps, start, pieces = _steps(result.shape), 0, []
        for part in parts:
            pieces += part._arranged(steps, start)
            start += part.shape[axis] * steps[axis]
        return result._with(pieces)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def reshape(self, shape: Iterable[int]) -> Mosaic:
        return replace(self, shape=tuple(shape))

    def transpose(self, axes: Sequence[int]) -> Mosaic:
        shape = tuple(self.shape[axis] for axis in axes)
        steps = dict(zip(axes, _steps(shape)))
        return self._with(self._arranged([steps[axis] for axis in range(len(axes))]), shape)

    def broadcast_to(self, shape: Shape) -> Mosaic:
        padded = self.reshape((1,) * (len(shape) - len(self.shape)) + self.shape)
        steps = _steps(shape)
        repeats = [Loop(n, step, 0) for n, old, step in zip(shape, padded.shape, steps) if n != old]
        pieces = padded._arranged(steps)
        return self._with((piece.with_loops([*piece.loops, *repeats]) for piece in pieces), shape)

    def repeat(self, times: int, axis: int) -> Mosaic:
        before, after = self.shape[: axis + 1], self.shape[axis + 1 :]
        spread = self.reshape((*before, 1, *after)).broadcast_to((*before, times, *after))
        return spread.reshape(self._resized(axis, self.shape[axis] * times))

    def rearrange(self, view: View) -> Mosaic:
        """Do what ``view`` does to a dense tensor, whose axes it splits and reorders."""
        order = sorted(range(view.ndim), key=lambda axis: -view.strides[axis])
        split = self.reshape(view.shape[axis] for axis in order)
        return split.transpose([order.index(axis) for axis in range(view.ndim)])

    def slice(self, axis: int, kept: range) -> Mosaic:
        """Keep the positions ``kept`` of ``axis``."""
        if kept == range(self.shape[axis]):
            return self
        shape = self._resized(axis, len(kept))
        if not kept or not self.pieces:
            return self._with([], shape)
        along, pieces = self._along(axis)
        low, high, every = kept[0], kept[-1], abs(kept.step) if len(kept) > 1 else 1
        if low > high:
            pieces = [along.flip(piece) for piece in pieces]
            low, high = along.extent - 1 - low, along.extent - 1 - high
        pieces = [part for piece in pieces for part in along.window(piece, low, high)]
        pieces = [part for piece in pieces for part in along.sample(piece, low, every)]
        return self._with((along.resize(piece, len(kept), low, every) for piece in pieces), shape)

    def take(self, axis: int, indices: Array, fill: bytes = b"") -> Mosaic:
        """Take ``indices`` of ``axis``. Regular ones become strides; -1 at an end is ``fill``."""
        first, count, extent = int(indices[0]), len(indices), self.shape[axis]
        step = int(indices[1]) - first if count > 1 else 1
        if indices.min() >= 0:
            if (np.diff(indices) == step).all():
                kept = range(first, first + count * step, step) if step else range(first, first + 1)
                return self.slice(axis, kept).repeat(count // len(kept), axis)
            # Resizing by 3/2 takes 0, 0, 1 of every two positions.
            periods = gcd(count, extent)
            rows = indices.reshape(periods, -1)
            if periods > 1 and (np.diff(rows, axis=0) == extent // periods).all():
                split = (*self.shape[:axis], periods, extent // periods, *self.shape[axis + 1 :])
                return (
                    self.reshape(split).take(axis + 1, rows[0]).reshape(self._resized(axis, count))
                )
        inside = indices[indices >= 0]
        before = int(np.argmax(indices >= 0))
        after = len(indices) - before - len(inside)
        pick = Span(None, before), *spans(inside), Span(None, after)
        return self.pick(axis, tuple(span for span in pick if span.length), fill)

    def pick(self, axis: int, pick: Pick, fill: bytes = b"") -> Mosaic:
        """Take any positions of ``axis``, as a ``Move`` does."""
        length = sum(span.length for span in pick)
        fills = any(span.start is None for span in pick)
        along, pieces = self._along(axis)
        picked = []
        for piece in pieces:
            loops = along.loops(piece) or [Loop(1, along.step, 0)]
            whole = loops[0].length == along.extent and not loops[0].pick
            other_fill = self._converts(piece) or piece.fill not in (b"", fill)
            if not whole or isinstance(piece.conversion, Table) or (fills and other_fill):
                raise Unfusable
            rest = along.resize(piece.swap(loops[0]), length)
            rest = replace(rest, fill=fill) if fills else rest
            loop = Loop(length, along.step, loops[0].stride, pick, along.extent)
            picked.append(rest.with_loops([*rest.loops, loop]))
        return self._with(picked, self._resized(axis, length))

    def convert(self, dtype: np.dtype[Any], how: Quantization | Table | None = None) -> Mosaic:
        """Change the type: by a cast, unless ``how`` is given."""
        if dtype == self.dtype and how is None:
            return self
        if any(self._converts(p) or (isinstance(how, Table) and p.has_picks) for p in self.pieces):
            raise Unfusable
        return Mosaic(self.shape, dtype, tuple(replace(p, conversion=how) for p in self.pieces))

    def view(self) -> View:
        """Return the one strided view that holds the elements."""
        pieces = self._cut(_steps(self.shape))
        if len(pieces) > 1 or pieces[0].has_picks or self._converts(pieces[0]):
            raise Unfusable
        [piece] = pieces
        found = [Axis(*axis).loops(piece) for axis in zip(self.shape, _steps(self.shape))]
        if any(len(loops) > 1 for loops in found):
            raise Unfusable
        strides = tuple(loops[0].stride if loops else 0 for loops in found)
        return View(piece.space, piece.offset, self.shape, strides, self.dtype)

    def nodes(self, target: Space) -> list[Node]:
        """Return what writes the elements, dense and in C order, to ``target``."""
        copies: dict[Quantization | None, list[Move]] = {}
        lookups: list[Node] = []
        for piece in self.pieces:
            move = piece.move(target, self.dtype)
            if isinstance(piece.conversion, Table):
                lookups.append(Lookup(move.source, move.target, piece.conversion.entries))
            else:
                copies.setdefault(piece.conversion, []).append(move)
        return [*(Copy(tuple(moves), how) for how, moves in copies.items()), *lookups]

    def _converts(self, piece: Piece) -> bool:
        return piece.dtype != self.dtype or piece.conversion is not None

    def _resized(self, axis: int, extent: int) -> Shape:
        return (*self.shape[:axis], extent, *self.shape[axis + 1 :])

    def _with(self, pieces: Iterable[Piece], shape: Shape | None = None) -> Mosaic:
        merged = tuple(sorted((piece.merged() for piece in pieces), key=lambda piece: piece.start))
        return Mosaic(self.shape if shape is None else shape, self.dtype, merged)

    def _cut(self, rows: Iterable[int]) -> list[Piece]:
        pieces = list(self.pieces)
        for row in sorted(set(rows)):
            pieces = [part for piece in pieces for part in cut(piece, row)]
        return pieces

    def _along(self, axis: int) -> tuple[Axis, list[Piece]]:
        along = Axis(self.shape[axis], prod(self.shape[axis + 1 :]))
        return along, self._cut([along.step, along.step * along.extent])

    def _arranged(self, steps: Sequence[int], start: int = 0) -> list[Piece]:
        """Return the pieces with element (i, j, ...) at ``start + i * steps[0] + ...``."""
        axes = [
            (Axis(extent, old), new)
            for extent, old, new in zip(self.shape, _steps(self.shape), steps)
            if extent > 1
        ]
        # Neighbours that stay together need no cut between them.
        rows = [
            outer.step
            for (outer, outer_step), (inner, inner_step) in pairwise(axes)
            if outer_step != inner.extent * inner_step
        ]

        def moved(element: int) -> int:
            return sum(axis.position(element) * step for axis, step in axes)

        return [piece.relocated(start + moved(piece.start), moved) for piece in self._cut(rows)]


def _steps(shape: Shape) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]
