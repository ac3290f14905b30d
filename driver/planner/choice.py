"""One way to do some work, with its price."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf
from typing import NamedTuple

from ...abi import Word
from ...abi.descriptors import WORD_BYTES, Operator, Pattern, Step
from ...abi.registers import MAX_LIST_BYTES
from ...abi.shuffle import SHUFFLE_COMMAND
from . import costs

PatternMap = Callable[[Pattern], Pattern]

MAX_STEPS = MAX_LIST_BYTES // (5 * WORD_BYTES)
"""The shortest descriptor has five words."""


class Choice(NamedTuple):
    """``steps`` take about ``clocks``, of which ``table_clocks`` load the first Shuffle table."""

    clocks: float
    steps: tuple[Step, ...] = ()
    table_clocks: float = 0


NOTHING = Choice(0)
IMPOSSIBLE = Choice(inf)


def cheapest(*choices: Choice) -> Choice:
    """Return the first of the choices that take the fewest clocks."""
    return min(choices, key=lambda choice: choice.clocks)


def sequence(choices: Iterable[Choice], budget: float = inf) -> Choice:
    """Return the choices done one after another, or ``IMPOSSIBLE`` if that exceeds ``budget``.

    A step that needs the table which Shuffle already holds does not load it again.
    """
    steps: list[Step] = []
    clocks, loaded_table, first_table_clocks = 0.0, b"", 0.0
    for choice in choices:
        clocks += choice.clocks
        table_clocks = choice.table_clocks
        for step in choice.steps:
            if step.header and step.header == loaded_table and _can_reuse_table(step):
                step = _without_table(step)
                clocks -= table_clocks
            elif step.header:
                if not loaded_table:
                    first_table_clocks = table_clocks
                loaded_table = step.header
            if step.header or step.operator == Operator.SHUFFLE:
                table_clocks = 0  # It is the price of the choice's first table only.
            steps.append(step)
        if clocks > budget:
            return IMPOSSIBLE
        require_steps(len(steps))
    return Choice(clocks, tuple(steps), first_table_clocks)


def fenced(choice: Choice) -> Choice:
    """Return ``choice``, made to wait for all that was written before it."""
    if not choice.steps:
        return choice
    steps = replace(choice.steps[0], fence=True), *choice.steps[1:]
    return choice._replace(clocks=choice.clocks + costs.FENCE_CLOCKS, steps=steps)


def with_patterns(step: Step, source: PatternMap, target: PatternMap) -> Step:
    """Return ``step`` with the functions applied to what it reads and writes, but not to tables."""
    reads = (
        read if read.stored else replace(read, source=source(read.pattern)) for read in step.reads
    )
    first, *others = (replace(each, pattern=target(each.pattern)) for each in step.writes)
    return replace(step, reads=tuple(reads), write=first, joined=tuple(others))


def require_steps(count: int) -> None:
    if count > MAX_STEPS:
        raise ValueError(f"this takes more than {MAX_STEPS:,} descriptors, the limit of a list")


def _can_reuse_table(step: Step) -> bool:
    """A look-up cannot: its header also holds the values, which go into the ring."""
    return step.command is not None and not step.command.get("lookup")


def _without_table(step: Step) -> Step:
    fields = dict(step.command or {})
    fields |= {"load": False, "elements": fields["elements"] - len(step.header)}
    return replace(step, header=b"", command=Word(SHUFFLE_COMMAND, **fields))
