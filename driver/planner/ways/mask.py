"""Plan a logical operator or a comparison, with broadcasting."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from ....abi.builders import logical_command
from ....abi.commands import COMPARE_TABLES
from ....abi.descriptors import MAX_LOOPS, Operator, Read, Step, Write
from ....abi.parameters import MAX_TENSOR_BYTES
from ...operators.nodes import Mask
from ...operators.view import View
from .. import costs
from ..choice import NOTHING, Choice, cheapest, fenced, sequence
from ..context import Context
from .staging import Part, halves, staged, storage_order, walk

_MIRRORED = {
    "less_than": "greater_than",
    "less_equal": "greater_equal",
    "greater_than": "less_than",
    "greater_equal": "less_equal",
}


def plan_mask(node: Mask, context: Context) -> Choice:
    context.engine.require("logical", node.op)
    if node.op in COMPARE_TABLES and node.x.dtype.name != "float16":
        context.engine.require("compare", f"{node.op} of {node.x.dtype}")
    if not node.target.size:
        return NOTHING
    order = storage_order(node.target)
    x, target = node.x.transpose(order), node.target.transpose(order)
    y = node.y.transpose(order) if isinstance(node.y, View) else node.y
    direct = _streamed(Mask(node.op, x, y, target), context)

    # An operand that is slow to read in this order may be copied to scratch memory first.
    x, before_x = staged(x, context, 0, writing=False)
    y, before_y = staged(y, context, 0, writing=False) if isinstance(y, View) else (y, NOTHING)
    if not before_x.steps and not before_y.steps:
        return direct
    after = fenced(_streamed(Mask(node.op, x, y, target), context))
    return cheapest(direct, sequence([before_x, before_y, after]))


def _streamed(node: Mask, context: Context) -> Choice:
    """Send the elements through Logical in the order of the views' axes."""
    op, x, y, target = node.op, node.x, node.y, node.target
    if isinstance(y, View) and _constant_from(x) < _constant_from(y):
        op, x, y = _MIRRORED.get(op, op), y, x  # Only y can be held.

    hold, write = 1, walk(target, context)
    reads = [Read(walk(x, context))]
    if isinstance(y, View):
        # The unit holds each element of y through the innermost dimensions; loops do the rest.
        outer = _constant_from(y)
        hold = prod(y.shape[outer:])
        held = walk(replace(y, shape=y.shape[:outer], strides=y.strides[:outer]), context)
        x_ahead, y_ahead = costs.lookaheads([1, 1 / hold])
        reads = [Read(reads[0].pattern, x_ahead), Read(held, y_ahead)]

    patterns = [write, *(read.pattern for read in reads)]
    if any(each.nbytes > MAX_TENSOR_BYTES or len(each.loops) > MAX_LOOPS for each in patterns):
        return sequence(_streamed(_part(node, at), context) for at in halves(x.shape))

    word, size = context.engine.word_bytes, x.dtype.itemsize
    command = logical_command(
        op,
        target.shape,
        scalar=None if isinstance(y, View) else y,
        hold=hold,
        element_bytes=size,
        floating=x.dtype.kind == "f",
        signed=x.dtype.kind == "i",
        mask=target.dtype.itemsize > 1,
        lanes=context.engine.lanes,
    )
    memory = context.port.clocks([read.pattern for read in reads], [write])
    beats = x.nbytes / word
    if hold > 1 and hold * size % word:
        beats += x.size / hold  # A word that two held elements share takes a clock for each.
    clocks = costs.UNIT_STEP_CLOCKS + max(memory, beats)
    return Choice(clocks, (Step(Operator.LOGICAL, tuple(reads), Write(write), command),))


def _part(node: Mask, at: Part) -> Mask:
    y = node.y[at] if isinstance(node.y, View) else node.y
    return Mask(node.op, node.x[at], y, node.target[at])


def _constant_from(view: View) -> int:
    """Return the first of the innermost dimensions along which ``view`` does not change."""
    varying = [n for n, extent in enumerate(view.shape) if extent > 1 and view.strides[n]]
    return varying[-1] + 1 if varying else 0
