"""A move in the form that every way of doing it starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from ...abi import Word
from ...abi.descriptors import Loop, Operator, Pattern, Read, Step, Write
from ..operators.nodes import Move, Pick
from ..operators.picks import reversed_pick
from ..operators.view import View
from .context import Context
from .costs import Port


class Axis(NamedTuple):
    """``extent`` positions, ``source`` and ``target`` bytes apart, or an irregular pick of them."""

    extent: int
    source: int
    target: int
    pick: Pick | None = None


@dataclass(frozen=True)
class Transfer:
    """What holds for every element of some blocks: its bytes on each side, and their fate."""

    context: Context
    source_size: int
    target_size: int
    conversion: Word | None = None
    fill: bytes = b""

    @property
    def word(self) -> int:
        return self.context.engine.word_bytes

    @property
    def port(self) -> Port:
        return self.context.port

    def step(self, operator: Operator, reads: Iterable[Read], writes: Iterable[Write]) -> Step:
        first, *others = writes
        step = Step(operator, tuple(reads), first, joined=tuple(others))
        if self.conversion is None:
            return step
        nbytes = sum(write.pattern.nbytes for write in step.writes)
        return replace(step, conversion=self.conversion, result_words=-(-nbytes // self.word))


class Block(NamedTuple):
    """Elements that go from address ``source`` on to ``target`` on; with no source, the fill.

    :meth:`tidy` leaves the fewest axes, in the target's order from the innermost on.
    """

    source: int | None
    target: int
    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, move: Move, address: Callable[[View], int]) -> Block:
        """Return ``move`` tidied, given the address of a view's first element."""
        source, target = move.source, move.target
        picks = [pick and tuple(span for span in pick if span.length) for pick in move.picks]
        axes = map(
            Axis, target.shape, source.strides, target.strides, picks or [None] * target.ndim
        )
        return cls(address(source) if source.size else None, address(target), tuple(axes)).tidy()

    @property
    def size(self) -> int:
        return prod(axis.extent for axis in self.axes)

    @property
    def origin(self) -> int:
        """The address of the first source element."""
        assert self.source is not None
        return self.source

    def tidy(self) -> Block:
        source, target, found = self.source, self.target, []
        for extent, stride, pitch, pick in self.axes:
            if pick is not None and len(pick) == 1:
                start, _, step = pick[0]
                source = None if source is None or start is None else source + start * stride
                stride, pick = stride * step, None
            if pitch < 0 and pick is not None:
                target, pitch, pick = target + (extent - 1) * pitch, -pitch, reversed_pick(pick)
            elif pitch < 0:
                source = None if source is None else source + (extent - 1) * stride
                target, stride, pitch = target + (extent - 1) * pitch, -stride, -pitch
            if extent > 1:
                found.append(Axis(extent, stride, pitch, pick))
        if source is None:
            found = [Axis(axis.extent, 0, axis.target) for axis in found]

        axes: list[Axis] = []
        for axis in sorted(found, key=lambda axis: axis.target):
            if axes and _continues(axes[-1], axis):
                axes[-1] = axes[-1]._replace(extent=axes[-1].extent * axis.extent)
            else:
                axes.append(axis)
        return Block(source, target, tuple(axes))

    def swapped(self) -> Block:
        """Return the move in the other direction, which has no picks."""
        axes = tuple(Axis(axis.extent, axis.target, axis.source) for axis in self.axes)
        return Block(self.target, self.origin, axes)

    def cut(self, index: int, start: int, extent: int) -> Block:
        """Return ``extent`` positions of a regular axis, from ``start`` on."""
        axis = self.axes[index]
        source = None if self.source is None else self.source + start * axis.source
        return self._with(index, axis._replace(extent=extent), source, start)

    def pieces(self, index: int, picks: Iterable[Pick]) -> Iterator[Block]:
        """Cut an irregular axis into the consecutive parts of its pick."""
        start = 0
        for pick in picks:
            extent = sum(span.length for span in pick)
            axis = self.axes[index]._replace(extent=extent, pick=pick)
            yield self._with(index, axis, self.source, start)
            start += extent

    def reading(self, size: int) -> Pattern:
        return pattern(self.origin, size, ((axis.extent, axis.source) for axis in self.axes))

    def writing(self, size: int) -> Pattern:
        return pattern(self.target, size, ((axis.extent, axis.target) for axis in self.axes))

    def _with(self, index: int, axis: Axis, source: int | None, start: int) -> Block:
        axes = (*self.axes[:index], axis, *self.axes[index + 1 :])
        return Block(source, self.target + start * axis.target, axes).tidy()


def pattern(address: int, length: int, loops: Iterable[tuple[int, int]]) -> Pattern:
    """Return the pattern with the fewest loops for each (count, stride), innermost first."""
    counts, strides = [length], [1]
    for count, stride in loops:
        if stride == counts[-1] * strides[-1]:
            counts[-1] *= count
        elif count > 1:
            counts.append(count)
            strides.append(stride)
    return Pattern(address, counts[0], tuple(map(Loop, counts[1:], strides[1:])))


def _continues(inner: Axis, outer: Axis) -> bool:
    strides = inner.extent * inner.source, inner.extent * inner.target
    return inner.pick is None and outer.pick is None and strides == (outer.source, outer.target)
