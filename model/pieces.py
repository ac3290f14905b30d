"""Strided pieces of a tensor that has not been written, and how to cut them.

A piece says where some elements are and where they belong. It is a nest of loops, each of which
advances by ``stride`` bytes in the source and by ``step`` elements in the tensor's C order. If
``b`` holds 3 int8 elements, then in ``concat([a, b, c], axis=1)`` of shape (3, 4) with ``a`` of
two columns, b's piece is ``start=2`` and ``Loop(count=3, step=4, stride=1)``: it fills 2, 6, 10.

Positions do not depend on the shape, so a reshape costs nothing. An operator that treats axes
differently first calls :func:`cut`, after which no loop carries from one axis into the next.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from ..driver.operators.nodes import Move, Pick, Quantization
from ..driver.operators.view import Space, View
from ..golden.rules.arguments import Array


class Unfusable(Exception):
    """Pieces cannot express the result. They can once the operand has been written out."""


class Loop(NamedTuple):
    """``length`` positions. With a ``pick`` they are chosen among ``extent`` in the source."""

    length: int
    step: int
    stride: int
    pick: Pick | None = None
    extent: int = 0


@dataclass(frozen=True, eq=False)
class Table:
    """What each of the 256 bytes becomes, as one row."""

    entries: Array


@dataclass(frozen=True)
class Piece:
    """``loops`` are in order of falling step, and each one's step passes the reach of the rest."""

    space: Space
    offset: int
    dtype: np.dtype[Any]
    start: int
    loops: tuple[Loop, ...]
    fill: bytes = b""
    conversion: Quantization | Table | None = None

    @property
    def has_picks(self) -> bool:
        return any(loop.pick for loop in self.loops)

    def with_loops(self, loops: Iterable[Loop]) -> Piece:
        kept = [loop for loop in loops if loop.length > 1 or loop.pick]
        return replace(self, loops=tuple(sorted(kept, key=lambda loop: -loop.step)))

    def swap(self, old: Loop, *new: Loop, skip: int = 0) -> Piece:
        """Put ``new`` in the place of ``old``, starting at its position ``skip``."""
        if old.pick:
            raise Unfusable
        moved = replace(
            self, offset=self.offset + skip * old.stride, start=self.start + skip * old.step
        )
        return moved.with_loops([*(loop for loop in self.loops if loop is not old), *new])

    def part(self, loop: Loop, first: int, length: int) -> Piece:
        return self.swap(loop, loop._replace(length=length), skip=first)

    def relocated(self, start: int, step: Callable[[int], int]) -> Piece:
        loops = (loop._replace(step=step(loop.step)) for loop in self.loops)
        return replace(self, start=start).with_loops(loops)

    def merged(self) -> Piece:
        """Join the loops that continue one another on both sides."""
        loops: list[Loop] = []
        for loop in self.loops:
            whole = loop.length * loop.step, loop.length * loop.stride, None
            if (
                loops
                and not loop.pick
                and (loops[-1].step, loops[-1].stride, loops[-1].pick) == whole
            ):
                loop = loop._replace(length=loops.pop().length * loop.length)
            loops.append(loop)
        return replace(self, loops=tuple(loops))

    def move(self, target: Space, dtype: np.dtype[Any]) -> Move:
        """Return what writes this piece into the dense tensor in ``target``."""
        loops, size = self.loops or (Loop(1, 1, self.dtype.itemsize),), dtype.itemsize
        lengths, steps, strides, picks, _ = zip(*loops)
        extents = tuple(loop.extent if loop.pick else loop.length for loop in loops)
        return Move(
            View(self.space, self.offset, extents, strides, self.dtype),
            View(target, self.start * size, lengths, tuple(n * size for n in steps), dtype),
            picks if self.has_picks else (),
            self.fill,
        )


def reach(loops: Iterable[Loop]) -> int:
    """Return the distance from the first position to the last."""
    return sum((loop.length - 1) * loop.step for loop in loops)


def cut(piece: Piece, row: int) -> list[Piece]:
    """Split ``piece`` so that each loop steps by whole rows of ``row`` elements, or within one.

    With rows of 4, one loop over positions 3 to 13 becomes a head (3), a body of two loops
    (4 to 11) and a tail (12, 13).
    """
    within = [loop for loop in piece.loops if loop.step % row]
    first = piece.start % row
    if first + reach(within) < row:
        return [piece]
    loop, *inner = within
    if row % loop.step or first % loop.step + reach(inner) >= loop.step:
        raise Unfusable
    per_row = row // loop.step
    head = -(first // loop.step) % per_row
    rows, tail = divmod(loop.length - head, per_row)
    parts = [piece.part(loop, 0, head)] if head else []
    if rows:
        body = Loop(rows, row, per_row * loop.stride), loop._replace(length=per_row)
        parts.append(piece.swap(loop, *body, skip=head))
    return [*parts, piece.part(loop, loop.length - tail, tail)] if tail else parts


@dataclass(frozen=True)
class Axis:
    """``extent`` positions, ``step`` elements apart. It works on pieces cut at both its ends."""

    extent: int
    step: int

    def loops(self, piece: Piece) -> list[Loop]:
        return [loop for loop in piece.loops if self.step <= loop.step < self.extent * self.step]

    def position(self, element: int) -> int:
        return element // self.step % self.extent

    def flip(self, piece: Piece) -> Piece:
        loops = self.loops(piece)
        first = self.position(piece.start)
        mirrored = self.extent - 1 - first - reach(loops) // self.step
        for loop in loops:
            piece = piece.swap(loop, loop._replace(stride=-loop.stride))
        return replace(
            piece,
            offset=piece.offset + sum((loop.length - 1) * loop.stride for loop in loops),
            start=piece.start + (mirrored - first) * self.step,
        )

    def window(self, piece: Piece, low: int, high: int) -> list[Piece]:
        """Return the parts of ``piece`` at positions from ``low`` to ``high``, both included."""
        loops, first = self.loops(piece), self.position(piece.start)
        last = first + reach(loops) // self.step
        if last < low or first > high:
            return []
        if low <= first and last <= high:
            return [piece]
        loop, width = loops[0], reach(loops[1:]) // self.step
        pitch = loop.step // self.step
        # Turns of the outermost loop from `begin` to `end` lie wholly inside.
        begin = max(0, -((first - low) // pitch))
        end = min(loop.length, (high - first - width) // pitch + 1)
        parts = [piece.part(loop, begin, end - begin)] if begin < end else []
        for turn in sorted({begin - 1, end}):
            if 0 <= turn < loop.length:
                parts += self.window(piece.part(loop, turn, 1), low, high)
        return parts

    def sample(self, piece: Piece, low: int, every: int) -> list[Piece]:
        """Return the part of ``piece`` at positions ``low``, ``low + every`` and so on."""
        missing = (low - self.position(piece.start)) % every
        uneven = [loop for loop in self.loops(piece) if loop.step // self.step % every]
        if not uneven:
            return [] if missing else [piece]
        if len(uneven) > 1:
            raise Unfusable
        [loop] = uneven
        common = gcd(loop.step // self.step, every)
        period = every // common
        skip = missing // common * pow(loop.step // self.step // common, -1, period) % period
        length = len(range(skip, loop.length, period))
        if missing % common or not length:
            return []
        return [piece.swap(loop, Loop(length, loop.step * period, loop.stride * period), skip=skip)]

    def resize(self, piece: Piece, extent: int, low: int = 0, every: int = 1) -> Piece:
        """Make the axis ``extent`` long, with position ``low + k * every`` at k."""

        def moved(element: int, origin: int = 0) -> int:
            outer = element // (self.extent * self.step)
            position = (self.position(element) - origin) // every
            return (outer * extent + position) * self.step + element % self.step

        return piece.relocated(moved(piece.start, low), moved)
