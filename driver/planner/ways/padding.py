"""Zero the padding of aligned tensors, where possible as part of the writes of their rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....abi.descriptors import BODIES, Kind, Loop, Pattern, Write
from ...operators.view import View
from ..blocks import Axis, Block, Transfer
from ..choice import Choice, sequence
from ..context import Context
from .plain import filled
from .staging import walk

MAX_FILL = BODIES[Kind.WRITE].unpack(-1)["fill"]
"""The most zero bytes that a write can append: its ``fill`` field with every bit set."""

_Gaps = dict[tuple[int, tuple[Loop, ...]], Pattern]
"""Patterns of padding, by their address and loops."""


def with_zeros(choice: Choice, zeros: Sequence[View], context: Context) -> Choice:
    """Return ``choice``, made to clear ``zeros`` too. What no write can append gets a step."""
    wanted = [walk(view, context) for view in zeros if view.size]
    if not wanted:
        return choice
    pending = {(gaps.address, gaps.loops): gaps for gaps in wanted}
    clocks, steps = choice.clocks, []
    for step in choice.steps:
        writes = []
        for write in step.writes:
            write, zero_bytes = _with_fill(write, pending)
            clocks += zero_bytes / context.engine.word_bytes
            writes.append(write)
        steps.append(replace(step, write=writes[0], joined=tuple(writes[1:])))

    transfer = Transfer(context, source_size=1, target_size=1, fill=b"\0")
    rest = (filled(_block(gaps), transfer) for gaps in pending.values())
    return sequence([Choice(clocks, tuple(steps)), *rest])


def _with_fill(write: Write, pending: _Gaps) -> tuple[Write, int]:
    """Let ``write`` append the gaps that follow its rows, and remove those from ``pending``.

    A row is one run, or all runs of the innermost loop. Also return the zero bytes written.
    """
    runs = write.pattern
    for row_loops in (0, 1) if runs.loops else (0,):
        row = Pattern(runs.address, runs.length, runs.loops[:row_loops])
        gaps = pending.get((row.end, runs.loops[row_loops:]))
        runs_forwards = row.start == row.address
        if gaps and gaps.length <= MAX_FILL and runs_forwards:
            del pending[gaps.address, gaps.loops]
            return replace(write, fill=gaps.length, fill_rows=row_loops == 1), gaps.nbytes
    return write, 0


def _block(gaps: Pattern) -> Block:
    axes = Axis(gaps.length, 0, 1), *(Axis(loop.count, 0, loop.stride) for loop in gaps.loops)
    return Block(None, gaps.address, axes).simplified()
