"""Find the elements of one block that another has written, and where they came from.

A writer's target address is a number whose digits are its positions. This writer puts rows of 3
bytes from address 100 on into bytes 5 to 7 of rows of 8:

    Block(source=100, target=5, axes=[Axis(3, 1, 1), Axis(4, 3, 8)])

A reader takes all 32 bytes as one axis. To make its digit at stride 8 a linear function of its
positions, that axis is split into 4 x 8. The next digit, at stride 1, must lie in 5 to 7, which
cuts the 8 to 3. Each digit, times the writer's source stride, then adds to the true source address.

Digits are taken from the outermost on. A *row* is the bytes that share the digit in hand.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from math import ceil, gcd
from typing import NamedTuple

from ...operators.nodes import Pick, Span
from ...operators.picks import from_lowest, pick_length, picked_again
from ..blocks import Axis, Block, advanced


class Unfusable(Exception):
    """The moves cannot be composed, so the intermediate tensor must be written."""


class PickMustBeCut(Exception):
    """The irregular axis ``index``, the reader's or the writer's, must be cut into its spans."""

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
    """An axis of the reader, or a part of one, with three strides.

    ``rest`` is the part of the reader's source stride that no digit has taken yet. What has been
    taken has become ``source``, a stride in the writer's source. ``target`` is the reader's.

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
    """Some of the reader's elements. The first has an address for each stride of a ``_Loop``."""

    rest: int
    source: int | None
    target: int
    loops: tuple[_Loop, ...]

    def reduced_by(self, nbytes: int) -> _Piece:
        return self._replace(rest=self.rest - nbytes)

    def cut(self, at: int, start: int, stop: int) -> _Piece:
        """Return the positions from ``start`` up to ``stop`` of the loop ``at``."""
        loop = self.loops[at]
        if loop.pick is not None:
            raise PickMustBeCut(loop.axis, of_reader=True)
        return _Piece(
            self.rest + start * loop.rest,
            advanced(self.source, start, loop.source),
            self.target + start * loop.target,
            (*self.loops[:at], loop._replace(positions=stop - start), *self.loops[at + 1 :]),
        )

    def cut_at(self, at: int, *edges: int) -> list[_Piece]:
        bounds = sorted({0, *edges, self.loops[at].positions})
        return [self.cut(at, start, stop) for start, stop in pairwise(bounds)]

    def split_loop(self, at: int, period: int) -> _Piece:
        """Make two nested loops of one whose positions are a multiple of ``period``."""
        loop = self.loops[at]
        inner = loop._replace(positions=period)
        outer = _Loop(
            loop.positions // period, loop.rest * period, loop.source * period, loop.target * period
        )
        return self._replace(loops=(*self.loops[:at], inner, *self.loops[at + 1 :], outer))

    def block(self) -> Block:
        axes = []
        for loop in self.loops:
            extent = loop.positions if loop.pick is None else pick_length(loop.pick)
            axes.append(Axis(extent, loop.source, loop.target, loop.pick))
        return Block(self.source, self.target, tuple(axes)).simplified()


def read_through(reader: Block, writer: Block, budget: Budget) -> list[Block]:
    """Return blocks from the writer's source to the reader's target, for the elements they share.

    Both are simplified, and the reader's source is the writer's target.
    """
    pieces, writer_rest = [_whole(reader, writer.source)], writer.target
    for index in reversed(range(len(writer.axes))):
        axis = writer.axes[index]
        stride = axis.target_stride
        inner_reach = sum((inner.extent - 1) * inner.target_stride for inner in writer.axes[:index])
        if inner_reach >= stride:
            raise Unfusable  # The writer's axes interleave, so they are no digits.
        # Rows start at multiples of the stride, unless the writer's own would then span two.
        offset = writer_rest % stride
        first_row = writer_rest - offset if offset + inner_reach < stride else writer_rest
        writer_rest -= first_row

        pieces = [piece.reduced_by(first_row) for piece in pieces]
        pieces = [part for piece in pieces for part in _without_carry(piece, stride, budget)]
        pieces = [part for piece in pieces for part in _within(piece, stride, axis.extent, budget)]
        pieces = [_take_digit(piece, axis, index) for piece in pieces]
    # Keep the elements for which what is left of the address is what is left of the writer's.
    pieces = [piece.reduced_by(writer_rest) for piece in pieces]
    return [part.block() for piece in pieces for part in _within(piece, 1, 1, budget)]


def _whole(reader: Block, source: int | None) -> _Piece:
    """Return all the reader's elements, with no digit taken."""
    rest, loops = reader.source_address, []
    for index, (positions, source_stride, target_stride, pick) in enumerate(reader.axes):
        if pick is not None:
            lowest, positions, pick = from_lowest(pick)
            rest += lowest * source_stride
        loops.append(_Loop(positions, source_stride, 0, target_stride, pick, index))
    return _Piece(rest, source, reader.target, tuple(loops))


def _step_in_row(piece: _Piece, loop: _Loop, stride: int) -> int:
    """Return what a step of ``loop`` adds to the offset in a row of ``stride`` bytes.

    In rows of 8, a step of 7 adds 7 to offset 0. From any other offset it is -1, and a row on.
    """
    forwards = loop.rest % stride if loop.positions > 1 else 0
    return forwards if piece.rest % stride + forwards < stride else forwards - stride


def _digit_steps(piece: _Piece, stride: int) -> list[int]:
    """Return the rows by which a step of each loop advances."""
    return [
        (loop.rest - _step_in_row(piece, loop, stride)) // stride if loop.positions > 1 else 0
        for loop in piece.loops
    ]


def _bounds(first: int, steps: list[int], loops: tuple[_Loop, ...]) -> tuple[int, int]:
    """Return the lowest and highest of a value that starts at ``first`` and moves by ``steps``."""
    reaches = [step * (loop.positions - 1) for step, loop in zip(steps, loops)]
    return first + sum(min(n, 0) for n in reaches), first + sum(max(n, 0) for n in reaches)


def _without_carry(piece: _Piece, stride: int, budget: Budget) -> Iterator[_Piece]:
    """Cut ``piece`` until the offset in a row of ``stride`` bytes never wraps around.

    In rows of 8, the 27 bytes from offset 3 on become 5 bytes, 2 rows of 8, and 6 bytes.
    """
    offset = piece.rest % stride
    steps = [_step_in_row(piece, loop, stride) for loop in piece.loops]
    low, high = _bounds(offset, steps, piece.loops)
    if low >= 0 and high < stride:
        yield piece
        return
    budget.spend()
    # Cut the loop that moves the offset farthest.
    at = max(range(len(steps)), key=lambda k: abs(steps[k]) * (piece.loops[k].positions - 1))
    positions, step = piece.loops[at].positions, steps[at]
    period = stride // gcd(stride, step)  # After so many positions the offset repeats.
    room = stride - 1 - offset if step > 0 else offset
    in_first_row = room // abs(step) + 1
    period_is_a_row = period * abs(step) == stride
    start = in_first_row % period if period_is_a_row else 0
    periods = (positions - start) // period
    if periods > 1:
        parts = piece.cut_at(at, start, start + periods * period)
        periodic = 1 if start else 0
        parts[periodic] = parts[periodic].split_loop(at, period)
    else:
        parts = piece.cut_at(at, in_first_row if in_first_row < positions else positions // 2)
    for part in parts:
        yield from _without_carry(part, stride, budget)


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
    # Cut the loop with the largest step. At each of its positions the other loops cover a range
    # of digits: cut wherever an end of that range crosses 0 or the extent.
    at = max(range(len(steps)), key=lambda k: abs(steps[k]))
    positions, step = piece.loops[at].positions, abs(steps[at])
    range_ends = low, high - step * (positions - 1)
    edges = [ceil((limit - end) / step) for limit in (0, extent) for end in range_ends]
    if steps[at] < 0:
        edges = [positions - edge for edge in edges]
    edges = [edge for edge in edges if 0 < edge < positions] or [positions // 2]
    for part in piece.cut_at(at, *edges):
        yield from _within(part, stride, extent, budget)


def _take_digit(piece: _Piece, axis: Axis, index: int) -> _Piece:
    """Take the digit of the writer's ``axis``, its number ``index``, out of ``rest``.

    The digit is a position along that axis, and goes into ``source`` as one.
    """
    digit, rest = divmod(piece.rest, axis.target_stride)
    steps = _digit_steps(piece, axis.target_stride)
    loops = [
        loop._replace(rest=loop.rest - n * axis.target_stride)
        for loop, n in zip(piece.loops, steps)
    ]
    if axis.pick is None:
        loops = [
            loop._replace(source=loop.source + n * axis.source_stride)
            for loop, n in zip(loops, steps)
        ]
        return _Piece(
            rest, advanced(piece.source, digit, axis.source_stride), piece.target, tuple(loops)
        )

    moving = [at for at, step in enumerate(steps) if step]
    if not moving:
        [span] = picked_again(axis.pick, [Span(digit, 1)])
        source = advanced(piece.source, span.start, axis.source_stride)
        return _Piece(rest, source, piece.target, tuple(loops))

    # A loop can take over the writer's pick if it alone changes this digit, and changes no other.
    at, loop = moving[0], loops[moving[0]]
    if len(moving) > 1 or loop.rest or loop.source:
        raise PickMustBeCut(index, of_reader=False)
    digits = [
        Span(advanced(digit, start, steps[at]), length, step * steps[at])
        for start, length, step in loop.pick or [Span(0, loop.positions)]
    ]
    loops[at] = _Loop(1, 0, axis.source_stride, loop.target, picked_again(axis.pick, digits))
    return _Piece(rest, piece.source, piece.target, tuple(loops))
