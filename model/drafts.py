"""Follow connected operations as mosaics, and write out only the values that are asked for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..driver.operators.nodes import Node
from ..driver.operators.view import Space, View
from .graph import Operation, Value
from .homes import Home, sources
from ..driver.planner.layout import Nesting
from .mosaic import Mosaic
from .operators import Fusing, Meaning, Writing
from .pieces import Unfusable

_MAX_PIECES = 64
"""An operand of more pieces is written out, so that planning a chain takes linear time."""


@dataclass(frozen=True)
class Assignment:
    """An operation that the engine takes, in the stage numbered ``stage``."""

    operation: Operation
    meaning: Meaning
    stage: int


class Turn(NamedTuple):
    """When a node runs. Nodes of one turn read nothing of each other's."""

    stage: int
    depth: int


class Write(NamedTuple):
    node: Node
    turn: Turn
    operation: Operation


@dataclass(frozen=True)
class Setting:
    """``homes`` has each value that the host or the user touches, and the constants.

    ``pinned`` are the spaces of the model's inputs, outputs and constants.
    """

    homes: Mapping[Value, Home]
    pinned: Collection[Space]
    channels_last: bool


class Draft:
    """One way to do ``jobs``: it writes the values that have homes, and those in ``kept``."""

    def __init__(
        self, jobs: Sequence[Assignment], setting: Setting, kept: Collection[Value] = ()
    ) -> None:
        self.writes: list[Write] = []
        self.nesting = Nesting()
        self.finished: set[Operation] = set()
        """The operations whose results are written, or lie where they are wanted already."""
        self._setting, self._kept = setting, kept
        self._makers = {y: job for job in jobs for y in job.operation.outputs}
        self._unwritten: dict[Value, Mosaic] = {}
        self._moved: set[Value] = set()
        """The unwritten values that are more than a reshape of a written one."""
        self._homes: dict[Value, Home] = {}
        self._readable: dict[Space, Turn] = {}
        for job in jobs:
            try:
                self._add(job.meaning, job.operation.outputs)
            except ValueError as error:
                raise ValueError(f"{job.operation} is not valid: {error}") from None

    def _add(self, meaning: Meaning, outputs: Sequence[Value]) -> None:
        if not any(y.nbytes for y in outputs):
            for y in outputs:
                self._record(self._home(y), [])
        elif isinstance(meaning, Writing):
            home, shape = self._home(outputs[0]), outputs[0].shape or (1,)
            views = [self._view(x, shape) for x in meaning.operands]
            self._record(home, [meaning.node(home.mosaic().reshape(shape).view(), *views)])
        else:
            for y, mosaic in zip(outputs, self._apply(meaning), strict=True):
                self._unwritten[y] = mosaic
                if not meaning.is_view or meaning.operands[0] in self._moved:
                    self._moved.add(y)
                if y in self._setting.homes or y in self._kept:
                    self._write(self._home(y))

    def _apply(self, meaning: Fusing) -> list[Mosaic]:
        for x in meaning.operands:
            if len(self._mosaic(x).pieces) > _MAX_PIECES:
                self._spill(x)
        try:
            return list(meaning.apply(*map(self._mosaic, meaning.operands)))
        except Unfusable:
            for x in meaning.operands:
                self._spill(x)
            return list(meaning.apply(*map(self._mosaic, meaning.operands)))

    def _view(self, value: Value, shape: tuple[int, ...]) -> View:
        try:
            return self._mosaic(value).broadcast_to(shape).view()
        except Unfusable:
            self._spill(value)
            return self._mosaic(value).broadcast_to(shape).view()

    def _mosaic(self, value: Value) -> Mosaic:
        if value in self._unwritten:
            return self._unwritten[value]
        return (self._homes.get(value) or self._setting.homes[value]).mosaic()

    def _home(self, value: Value) -> Home:
        return self._setting.homes.get(value) or Home.new(value, self._setting.channels_last)

    def _spill(self, value: Value) -> None:
        """Write ``value`` in C order, which pieces can always express."""
        if value in self._unwritten:
            self._write(Home.new(value))

    def _write(self, home: Home) -> None:
        try:
            nodes = home.nodes(self._mosaic(home.value))
        except Unfusable:
            self._spill(home.value)
            nodes = home.nodes(self._mosaic(home.value))
        self._record(home, nodes)

    def _record(self, home: Home, nodes: Sequence[Node]) -> None:
        value, job = home.value, self._makers[home.value]
        start = Turn(job.stage, 0)
        waits = [self._readable.get(x.space, start) for node in nodes for x in sources(node)]
        turn = max([start, *waits])
        # What the user feeds or fetches is moved by the engine, unless it is only reshaped.
        pinned = self._setting.pinned if value in self._moved else ()
        for node in nodes:
            if rest := self.nesting.absorb(node, pinned):
                self.writes.append(Write(rest, turn, job.operation))
        self.finished.add(job.operation)
        self._readable[home.space] = Turn(turn.stage, turn.depth + 1)
        self._homes[value] = home
        self._unwritten.pop(value, None)
        self._moved.discard(value)
