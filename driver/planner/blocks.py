"""A move reduced to two addresses and a list of axes, which is what every way starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil, prod
from typing import NamedTuple

from ...abi import Word
from ...abi.descriptors import Loop, Operator, Pattern, Read, Step, Write
from ..operators.nodes import Move, Pick
from ..operators.picks import pick_length, reversed_pick
from ..operators.view import View
from .context import Context
from .costs import Port


class Axis(NamedTuple):
    """``extent`` positions, with strides in bytes.

    An axis with a ``pick`` is *irregular*: the pick lists the source position for each of them.
    """

    extent: int
    source_stride: int
    target_stride: int
    pick: Pick | None = None


@dataclass(frozen=True)
class Transfer:
    """What some blocks share: an element's bytes on each side, the conversion and the fill."""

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
        """Return a step that applies this transfer's conversion, if it has one."""
        first, *others = writes
        step = Step(operator, tuple(reads), first, joined=tuple(others))
        if self.conversion is None:
            return step
        nbytes = sum(write.pattern.nbytes for write in step.writes)
        return replace(step, conversion=self.conversion, result_words=ceil(nbytes / self.word))


class Block(NamedTuple):
    """A strided copy from the address ``source`` to ``target``. ``axes`` are innermost first.

    With no ``source``, it writes the fill value. A block is *regular* if no axis has a pick.
    """

    source: int | None
    target: int
    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, move: Move, address: Callable[[View], int]) -> Block:
        """Return ``move`` simplified, given the address of a view's first element."""
        source, target = move.source, move.target
        picks = map(_without_empty_spans, move.picks or [None] * target.ndim)
        axes = tuple(map(Axis, target.shape, source.strides, target.strides, picks))
        return cls(address(source) if source.size else None, address(target), axes).simplified()

    @property
    def size(self) -> int:
        return prod(axis.extent for axis in self.axes)

    @property
    def is_regular(self) -> bool:
        return not any(axis.pick for axis in self.axes)

    @property
    def source_address(self) -> int:
        """``source``, for a block that is known to have one."""
        assert self.source is not None
        return self.source

    def simplified(self) -> Block:
        """Return the same move with the fewest axes, whose target strides are positive and rise."""
        source, target, axes = self.source, self.target, []
        for extent, source_stride, target_stride, pick in self.axes:
            if pick is not None and len(pick) == 1:  # A single span is a regular axis.
                start, _, step = pick[0]
                source = advanced(source, start, source_stride)
                source_stride, pick = source_stride * step, None
            if target_stride < 0:  # Walk both sides from the other end.
                target += (extent - 1) * target_stride
                target_stride = -target_stride
                if pick is None:
                    source = advanced(source, extent - 1, source_stride)
                    source_stride = -source_stride
                else:
                    pick = reversed_pick(pick)
            if extent > 1:
                axes.append(Axis(extent, source_stride, target_stride, pick))
        if source is None:
            axes = [Axis(axis.extent, 0, axis.target_stride) for axis in axes]
        axes.sort(key=lambda axis: axis.target_stride)
        return Block(source, target, _merged_axes(axes))

    def swapped(self) -> Block:
        """Return a regular block with its source and its target exchanged."""
        axes = tuple(
            Axis(axis.extent, axis.target_stride, axis.source_stride) for axis in self.axes
        )
        return Block(self.target, self.source_address, axes)

    def cut(self, index: int, start: int, extent: int) -> Block:
        """Return ``extent`` positions of a regular axis, from ``start`` on."""
        axis = self.axes[index]
        source = advanced(self.source, start, axis.source_stride)
        return self._with_axis(index, axis._replace(extent=extent), source, start)

    def pieces(self, index: int, picks: Iterable[Pick]) -> Iterator[Block]:
        """Yield a block for each of ``picks``, the consecutive parts of an irregular axis."""
        start = 0
        for pick in picks:
            extent = pick_length(pick)
            axis = self.axes[index]._replace(extent=extent, pick=pick)
            yield self._with_axis(index, axis, self.source, start)
            start += extent

    def read_pattern(self, size: int) -> Pattern:
        return pattern(
            self.source_address, size, ((axis.extent, axis.source_stride) for axis in self.axes)
        )

    def write_pattern(self, size: int) -> Pattern:
        return pattern(self.target, size, ((axis.extent, axis.target_stride) for axis in self.axes))

    def _with_axis(self, index: int, axis: Axis, source: int | None, start: int) -> Block:
        """Replace an axis by the part of it that begins at the target's position ``start``."""
        axes = (*self.axes[:index], axis, *self.axes[index + 1 :])
        return Block(source, self.target + start * axis.target_stride, axes).simplified()


def advanced(source: int | None, position: int | None, stride: int) -> int | None:
    """Return the address of a source position. None, in and out, stands for the fill value."""
    if source is None or position is None:
        return None
    return source + position * stride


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


def _without_empty_spans(pick: Pick | None) -> Pick | None:
    return None if pick is None else tuple(span for span in pick if span.length)


def _merged_axes(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    merged: list[Axis] = []
    for axis in axes:
        if merged and _continues(merged[-1], axis):
            merged[-1] = merged[-1]._replace(extent=merged[-1].extent * axis.extent)
        else:
            merged.append(axis)
    return tuple(merged)


def _continues(inner: Axis, outer: Axis) -> bool:
    """Return whether a step along ``outer`` lands just where ``inner`` ends, on both sides."""
    strides = inner.extent * inner.source_stride, inner.extent * inner.target_stride
    return (
        inner.pick is None
        and outer.pick is None
        and strides == (outer.source_stride, outer.target_stride)
    )
