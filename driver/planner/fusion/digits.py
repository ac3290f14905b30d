"""Find the elements of one block that another has written, and where they came from.

A writer's target address is a number whose digits are its positions. This writer puts rows of 3
bytes from address 100 on into bytes 5 to 7 of rows of 8:

    Block(source=100, target=5, axes=[Axis(3, 1, 1), Axis(4, 3, 8)])

A reader takes all 32 bytes as one axis. To make its digit at stride 8 a linear function of its
positions, that axis is split into 4 x 8. The next digit, at stride 1, must lie in 5 to 7, which
cuts the 8 to 3. Each digit, times the writer's source stride, then adds to the true source address.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from ...operators.nodes import Pick, Span
from ...operators.picks import from_lowest, picked_again
from ..blocks import Axis, Block


class Unfusable(Exception):
    """The operand must be written out."""


class PickInTheWay(Exception):
    """An irregular axis, of the reader or else of the writer, must first be cut into its spans."""

    def __init__(self, index: int, *, of_reader: bool) -> None:
        self.index, self.of_reader = index, of_reader


class Budget:
    """Bounds the cuts of one composition, so that fusing a chain takes linear time."""

    def __init__(self, cuts: int) -> None:
        self._left = cuts

    def spend(self, cuts: int = 1) -> None:
        self._left -= cuts
        if self._left < 0:
            raise Unfusable


class _Loop(NamedTuple):
    """An axis of the reader. ``rest`` is the part of its stride that no digit has taken yet.

    With a pick, ``positions`` counts those from the lowest picked to the highest, and ``axis``
    says which of the reader's axes it is.
    """

    positions: int
    rest: int
    source: int
    target: int
    pick: Pick | None = None
    axis: int = 0


class _Piece(NamedTuple):
    """Some of the reader's elements. ``rest``, ``source`` and ``target`` are the first one's."""

    rest: int
    source: int | None
    target: int
    loops: tuple[_Loop, ...]

    def cut(self, at: int, start: int, stop: int) -> _Piece:
        loop = self.loops[at]
        if loop.pick is not None:
            raise PickInTheWay(loop.axis, of_reader=True)
        return _Piece(
            self.rest + start * loop.rest,
            None if self.source is None else self.source + start * loop.source,
            self.target + start * loop.target,
            (*self.loops[:at], loop._replace(positions=stop - start), *self.loops[at + 1 :]),
        )

    def cut_at(self, at: int, *edges: int) -> list[_Piece]:
        bounds = sorted({0, *edges, self.loops[at].positions})
        return [self.cut(at, start, stop) for start, stop in pairwise(bounds)]

    def folded(self, at: int, period: int) -> _Piece:
        """Make two loops of one whose positions are a multiple of ``period``."""
        positions, rest, source, target, _, _ = loop = self.loops[at]
        outer = _Loop(positions // period, rest * period, source * period, target * period)
        inner = loop._replace(positions=period)
        return self._replace(loops=(*self.loops[:at], inner, *self.loops[at + 1 :], outer))

    def block(self) -> Block:
        axes = []
        for positions, _, source, target, pick, _ in self.loops:
            extent = positions if pick is None else sum(span.length for span in pick)
            axes.append(Axis(extent, source, target, pick))
        return Block(self.source, self.target, tuple(axes)).tidy()


def read_through(reader: Block, writer: Block, budget: Budget) -> list[Block]:
    """Return blocks from the writer's source to the reader's target, for the elements they share.

    Both are tidy, and the reader's source is the writer's target.
    """
    pieces, first = [_whole(reader, writer.source)], writer.target
    for index in reversed(range(len(writer.axes))):
        axis = writer.axes[index]
        reach = sum((inner.extent - 1) * inner.target for inner in writer.axes[:index])
        if reach >= axis.target:
            raise Unfusable  # The writer's axes interleave, so they are no digits.
        # Rows start at multiples of the stride, unless the writer's own would then span two.
        shift = 0 if first % axis.target + reach < axis.target else first % axis.target
        lowest, first = divmod(first - shift, axis.target)
        shifted = (
            piece._replace(rest=piece.rest - shift - lowest * axis.target) for piece in pieces
        )
        linear = [part for piece in shifted for part in _without_carry(piece, axis.target, budget)]
        inside = [
            part for piece in linear for part in _within(piece, axis.target, axis.extent, budget)
        ]
        pieces = [_take_digit(piece, axis, index) for piece in inside]
    # What is left of the address must be what is left of the writer's.
    pieces = [piece._replace(rest=piece.rest - first) for piece in pieces]
    return [part.block() for piece in pieces for part in _within(piece, 1, 1, budget)]


def _whole(reader: Block, source: int | None) -> _Piece:
    rest, loops = reader.origin, []
    for index, (extent, stride, pitch, pick) in enumerate(reader.axes):
        if pick is not None:
            lowest, extent, pick = from_lowest(pick)
            rest += lowest * stride
        loops.append(_Loop(extent, stride, 0, pitch, pick, index))
    return _Piece(rest, source, reader.target, tuple(loops))


def _residue(piece: _Piece, loop: _Loop, stride: int) -> int:
    """Return what a step of ``loop`` adds within a row: forwards if the first stays in its row."""
    forwards = loop.rest % stride if loop.positions > 1 else 0
    return forwards if piece.rest % stride + forwards < stride else forwards - stride


def _bounds(first: int, steps: list[int], loops: tuple[_Loop, ...]) -> tuple[int, int]:
    reaches = [step * (loop.positions - 1) for step, loop in zip(steps, loops)]
    return first + sum(min(n, 0) for n in reaches), first + sum(max(n, 0) for n in reaches)


def _without_carry(piece: _Piece, stride: int, budget: Budget) -> Iterator[_Piece]:
    """Cut ``piece`` until the address within a row of ``stride`` bytes never wraps around."""
    first = piece.rest % stride
    residues = [_residue(piece, loop, stride) for loop in piece.loops]
    low, high = _bounds(first, residues, piece.loops)
    if low >= 0 and high < stride:
        yield piece
        return
    budget.spend()
    at = max(range(len(residues)), key=lambda k: abs(residues[k]) * (piece.loops[k].positions - 1))
    positions, residue = piece.loops[at].positions, residues[at]
    period = stride // gcd(stride, residue)
    room = stride - 1 - first if residue > 0 else first
    head = room // abs(residue) + 1  # So many positions lie in the first row.
    start = head % period if period * abs(residue) == stride else 0
    whole = (positions - start) // period * period
    if whole > period:
        parts = piece.cut_at(at, start, start + whole)
        body = 1 if start else 0
        parts[body] = parts[body].folded(at, period)
    else:
        parts = piece.cut_at(at, head if head < positions else positions // 2)
    for part in parts:
        yield from _without_carry(part, stride, budget)


def _digit_steps(piece: _Piece, stride: int) -> list[int]:
    return [
        (loop.rest - _residue(piece, loop, stride)) // stride if loop.positions > 1 else 0
        for loop in piece.loops
    ]


def _within(piece: _Piece, stride: int, extent: int, budget: Budget) -> Iterator[_Piece]:
    """Yield the parts of ``piece`` whose digit at ``stride`` lies in ``range(extent)``."""
    steps = _digit_steps(piece, stride)
    low, high = _bounds(piece.rest // stride, steps, piece.loops)
    if high < 0 or low >= extent:
        return
    if low >= 0 and high < extent:
        yield piece
        return
    budget.spend()
    # Along the loop with the largest step, find where the others begin and cease to fit.
    at = max(range(len(steps)), key=lambda k: abs(steps[k]))
    positions, step = piece.loops[at].positions, abs(steps[at])
    others = high - low - step * (positions - 1)
    crossings = [-((low + reach - edge) // step) for edge in (0, extent) for reach in (0, others)]
    edges = [edge if steps[at] > 0 else positions - edge for edge in crossings]
    edges = [edge for edge in edges if 0 < edge < positions]
    for part in piece.cut_at(at, *(edges or [positions // 2])):
        yield from _within(part, stride, extent, budget)


def _take_digit(piece: _Piece, axis: Axis, index: int) -> _Piece:
    """Move the digit of the writer's ``axis`` from the address that is left to the source's."""
    digit, rest = divmod(piece.rest, axis.target)
    steps = _digit_steps(piece, axis.target)
    loops = [loop._replace(rest=loop.rest - n * axis.target) for loop, n in zip(piece.loops, steps)]
    if axis.pick is None:
        loops = [
            loop._replace(source=loop.source + n * axis.source) for loop, n in zip(loops, steps)
        ]
        source = None if piece.source is None else piece.source + digit * axis.source
        return _Piece(rest, source, piece.target, tuple(loops))

    moving = [at for at, step in enumerate(steps) if step]
    if not moving:
        [(position, _, _)] = picked_again(axis.pick, [Span(digit, 1)])
        source = (
            None
            if piece.source is None or position is None
            else piece.source + position * axis.source
        )
        return _Piece(rest, source, piece.target, tuple(loops))
    at, loop = moving[0], loops[moving[0]]
    if len(moving) > 1 or loop.rest or loop.source:
        raise PickInTheWay(index, of_reader=False)
    wanted = [
        Span(None if start is None else digit + start * steps[at], length, step * steps[at])
        for start, length, step in loop.pick or [Span(0, loop.positions)]
    ]
    loops[at] = _Loop(1, 0, axis.source, loop.target, picked_again(axis.pick, wanted))
    return _Piece(rest, piece.source, piece.target, tuple(loops))
