"""Zero the padding of aligned tensors: with the rows' own writes, where there are such."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....abi.descriptors import BODIES, Kind, Pattern, Write
from ...operators.view import View
from ..blocks import Axis, Block, Transfer
from ..choice import Choice, sequence
from ..context import Context
from .plain import filled
from .staging import walk

MAX_FILL = BODIES[Kind.WRITE].unpack(-1)["fill"]


def with_zeros(choice: Choice, zeros: Sequence[View], context: Context) -> Choice:
    wanted = [walk(view, context) for view in zeros if view.size]
    if not wanted:
        return choice
    pending = {(gaps.address, gaps.loops): gaps for gaps in wanted}
    clocks, steps = choice.clocks, []
    for step in choice.steps:
        writes = []
        for write in step.writes:
            # A gap may follow each run, or the last run of the innermost loop.
            runs = write.pattern
            for depth in range(min(len(runs.loops), 1) + 1):
                row = Pattern(runs.address, runs.length, runs.loops[:depth])
                gaps = pending.get((row.end, runs.loops[depth:]))
                if gaps and gaps.length <= MAX_FILL and row.start == row.address:
                    del pending[gaps.address, gaps.loops]
                    write = Write(runs, gaps.length, bool(depth), write.turn)
                    clocks += gaps.nbytes / context.engine.word_bytes
                    break
            writes.append(write)
        steps.append(replace(step, write=writes[0], joined=tuple(writes[1:])))

    transfer = Transfer(context, 1, 1, fill=b"\0")
    rest = (filled(_block(gaps), transfer) for gaps in pending.values())
    return sequence([Choice(clocks, tuple(steps)), *rest])


def _block(gaps: Pattern) -> Block:
    axes = Axis(gaps.length, 0, 1), *(Axis(loop.count, 0, loop.stride) for loop in gaps.loops)
    return Block(None, gaps.address, axes).tidy()
