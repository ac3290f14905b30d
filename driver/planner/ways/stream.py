"""Plan a stream through a user's core: one step, in logical order."""

from __future__ import annotations

from ....abi import Word
from ....abi.commands import STREAM_COMMAND
from ....abi.descriptors import MAX_LOOPS, Operator, Read, Step, Write
from ...operators.nodes import Stream
from ...operators.view import View
from .. import costs
from ..choice import Choice, fenced, sequence
from ..context import Context
from .staging import staged, via_scratch, walk


def plan_stream(node: Stream, context: Context) -> Choice:
    core = node.core
    samples = node.source.size // core.input.elements
    beats = samples * max(core.input.beats, core.output.beats)
    source, before = _walkable(node.source, context, beats, writing=False)
    target, after = _walkable(node.target, context, beats, writing=True)

    read, write = walk(source, context), walk(target, context)
    command = Word(STREAM_COMMAND, samples=samples, digest=core.digest)
    step = Step(Operator.STREAM, (Read(read),), Write(write), command)
    flowing = max(context.port.clocks([read], [write]), beats)
    main = Choice(costs.UNIT_STEP_CLOCKS + (core.latency or 0) + flowing, (step,))
    return sequence([before, fenced(main) if before.steps else main, fenced(after)])


def _walkable(view: View, context: Context, spare: int, *, writing: bool) -> tuple[View, Choice]:
    """Like ``staged``. A batch cannot be cut into steps, so too many loops always mean a copy."""
    if len(walk(view, context).loops) <= MAX_LOOPS:
        return staged(view, context, spare, writing=writing)
    return via_scratch(view, context, writing=writing)
