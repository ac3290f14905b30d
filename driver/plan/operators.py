"""Each function makes the operator's node, and binds what the planner makes of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from ...abi.descriptors import Step
from ...abi.parameters import EngineParameters
from .. import view as symbolic
from ..nodes import Copy, Counts, Expand, Mask, Move, Node
from ..planner import plan
from .view import View


def plan_concat(
    inputs: Sequence[View], output: View, axis: int, engine: EngineParameters
) -> list[Step]:
    """Join ``inputs`` along ``axis``."""
    places, moves = _Places(output), []
    axis %= len(output.shape)
    for view, start in zip(inputs, accumulate((x.shape[axis] for x in inputs), initial=0)):
        moves.append(
            Move(places.of(view), places.of(output, output.cut(axis, start, view.shape[axis])))
        )
    return places.steps(Copy(tuple(moves)), engine)


def plan_select(
    source: View, ranges: Sequence[range], output: View, engine: EngineParameters
) -> list[Step]:
    """Copy the positions ``ranges`` of ``source`` to ``output``, which has their shape."""
    places, wanted = _Places(output), source
    for axis, positions in enumerate(ranges):
        wanted = wanted.cut(axis, positions.start, len(positions), positions.step)
    return places.steps(Copy((Move(places.of(source, wanted), places.of(output)),)), engine)


def plan_logical(
    op: str,
    x: View,
    y: View | float | None,
    output: View,
    engine: EngineParameters,
    *,
    floating: bool,
) -> list[Step]:
    """Apply ``op``. Views have the output's rank, and extent 1 where they are broadcast."""
    places, kind = _Places(output), "f" if floating and x.itemsize > 1 else "u"
    first = places.of(x, x.broadcast(output.shape), kind)
    second = places.of(y, y.broadcast(output.shape), kind) if isinstance(y, View) else y
    return places.steps(Mask(op, first, second, places.of(output)), engine)


def plan_sequence_expand(
    x: View,
    lengths: Sequence[int] | Counts,
    repeats: Sequence[int] | Counts,
    output: View,
    engine: EngineParameters,
) -> list[Step]:
    """Write sequence n of ``x``, which has ``lengths[n]`` rows, ``repeats[n]`` times."""
    places, counts = _Places(output), (np.asarray(each, np.int64) for each in (lengths, repeats))
    return places.steps(Expand(places.of(x), places.of(output), next(counts), next(counts)), engine)


class _Places:
    """Gives each tensor a space, and remembers its address."""

    def __init__(self, output: View) -> None:
        self._output = output
        self._spaces: dict[View, symbolic.Space] = {}

    def of(self, whole: View, part: View | None = None, kind: str = "u") -> symbolic.View:
        part, span = part or whole, whole.pattern()
        space = symbolic.Space(span.end + whole.padding - span.start, span.start % 64)
        space, dtype = self._spaces.setdefault(whole, space), np.dtype(f"{kind}{part.itemsize}")
        return symbolic.View(space, part.address - span.start, part.shape, part.strides, dtype)

    def steps(self, node: Node, engine: EngineParameters) -> list[Step]:
        if (output := self._output).padding and output.size:
            row = replace(output, shape=output.shape[-2:], strides=output.strides[-2:])
            shape, strides = (*output.shape[:-2], output.padding), (*output.strides[:-2], 1)
            zeros = self.of(output, View(row.pattern().end, shape, strides, 1))
            node = replace(node, zeros=(zeros,))
        starts = {space: view.pattern().start for view, space in self._spaces.items()}
        return plan(node, engine, scratch=False).bind(starts)
