"""Plan a logical operator or a comparison, with broadcasting."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from ...abi.builders import logical_command
from ...abi.descriptors import Operator, Read, Step
from ...abi.parameters import MAX_TENSOR_BYTES, EngineParameters
from . import cost
from .view import View

_MIRRORED = {
    "less_than": "greater_than",
    "less_equal": "greater_equal",
    "greater_than": "less_than",
    "greater_equal": "less_equal",
}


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
    if "logical" not in engine.operators:
        raise ValueError(f"{op} needs the logical unit, but this engine has {engine.operators}")
    if not output.size:
        return []
    x = x.broadcast(output.shape)
    if isinstance(y, View):
        y = y.broadcast(output.shape)
        if _constant_from(x) < _constant_from(y):
            op, x, y = _MIRRORED.get(op, op), y, x

    if x.size * x.itemsize > MAX_TENSOR_BYTES:
        # Broadcast, an operand is longer than a command can count.
        axis, count = next((axis, n) for axis, n in enumerate(x.shape) if n > 1)
        steps = []
        for half in (0, count // 2), (count // 2, count - count // 2):
            y_half = y.cut(axis, *half) if isinstance(y, View) else y
            parts = x.cut(axis, *half), y_half, output.cut(axis, *half)
            steps += plan_logical(op, *parts, engine, floating=floating)
        return steps

    hold, reads = 1, [Read(x.pattern())]
    if isinstance(y, View):
        # The unit holds each element of y through the innermost dimensions; loops do the rest.
        outer = _constant_from(y)
        hold = prod(y.shape[outer:])
        y_pattern = replace(y, shape=y.shape[:outer], strides=y.strides[:outer]).pattern()
        reads = list(map(Read, (x.pattern(), y_pattern), cost.lookaheads([1, 1 / hold])))
    command = logical_command(
        op,
        output.shape,
        scalar=None if isinstance(y, View) else y,
        hold=hold,
        element_bytes=x.itemsize,
        floating=floating,
        mask=output.itemsize > 1,
        lanes=engine.lanes,
    )
    return [Step(Operator.LOGICAL, tuple(reads), output.write(), command)]


def _constant_from(view: View) -> int:
    """Return the first of the innermost dimensions along which ``view`` does not change."""
    varying = [n for n, count in enumerate(view.shape) if count > 1 and view.strides[n]]
    return varying[-1] + 1 if varying else 0
