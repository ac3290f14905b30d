"""Plan a concat: runs of neighbouring inputs go through the Concat unit, others are copied."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from math import prod

from ...abi.builders import concat_command
from ...abi.descriptors import Operator, Read, Step
from ...abi.parameters import LANE_BYTES, EngineParameters
from . import cost
from .view import View


def plan_concat(
    inputs: Sequence[View], output: View, axis: int, engine: EngineParameters
) -> list[Step]:
    """Join ``inputs`` along ``axis``, in the groups that take the fewest clocks."""
    axis %= len(output.shape)
    inputs = [view for view in inputs if view.size]
    edges = [0, *accumulate(view.shape[axis] for view in inputs)]
    widest = engine.inputs if "concat" in engine.operators else 1

    def group(start: int, stop: int) -> tuple[list[View], View, int, EngineParameters]:
        part = output.cut(axis, edges[start], edges[stop] - edges[start])
        return list(inputs[start:stop]), part, axis, engine

    # best[n]: the clocks for the first n inputs, and where their last group starts.
    best = [(0.0, 0)]
    for stop in range(1, len(inputs) + 1):
        starts = range(max(stop - widest, 0), stop)
        best.append(min((best[n][0] + _clocks(*group(n, stop)), n) for n in starts))

    steps, stop = [], len(inputs)
    while stop:
        start = best[stop][1]
        steps.append(_step(*group(start, stop)))
        stop = start
    return steps[::-1]


def _segments(inputs: list[View], axis: int) -> list[int]:
    """Return the bytes that each input adds to a row of the output."""
    return [prod(view.shape[axis:]) * view.itemsize for view in inputs]


def _clocks(inputs: list[View], output: View, axis: int, engine: EngineParameters) -> float:
    reading = sum(cost.pattern_clocks(view.pattern(), engine) for view in inputs)
    bus = max(reading, cost.write_clocks(output.write(), engine))
    if len(inputs) == 1:
        return cost.COPY_STEP_CLOCKS + bus
    segments = _segments(inputs, axis)
    beats = output.size * output.itemsize / cost.lane_bytes(*segments) / engine.lanes
    lookaheads = cost.lookaheads([length / engine.word_bytes for length in segments])
    read_early = min(sum(lookaheads) - cost.WORDS_IN_FLIGHT, reading)
    return cost.UNIT_STEP_CLOCKS + max(bus + read_early, beats)


def _step(inputs: list[View], output: View, axis: int, engine: EngineParameters) -> Step:
    if len(inputs) == 1:
        return Step(Operator.COPY, (Read(inputs[0].pattern()),), output.write())
    segments, rows = _segments(inputs, axis), prod(output.shape[:axis])
    lane = cost.lane_bytes(*segments)
    widen = lane < LANE_BYTES
    lookaheads = cost.lookaheads([length / engine.word_bytes for length in segments])
    return Step(
        Operator.CONCAT,
        tuple(Read(view.pattern(), ahead, widen) for view, ahead in zip(inputs, lookaheads)),
        output.write(),
        concat_command(
            [(rows, length // lane) for length in segments],
            axis=1,
            inputs=engine.inputs,
            lanes=engine.lanes,
        ),
        narrow=widen,
    )
