"""Decide which operations the engine takes, and cut the graph into stages.

Stages alternate: even ones are the engine's, odd ones the host's. Every operation runs in the
earliest stage that it can, which makes the fewest stages.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .costs import Costs
from .drafts import Assignment, Draft, Setting
from .graph import Graph, Operation, Value
from .homes import Home
from .operators import ForHost, Meaning, meaning
from .text import printable


class Placement:
    """An operation that no output depends on gets its place, but no stage."""

    def __init__(self, graph: Graph, costs: Costs) -> None:
        self.meanings: dict[Operation, Meaning] = {}
        self.reasons: dict[Operation, str] = {}
        for operation in graph.operations:
            try:
                self.meanings[operation] = _within_reach(operation, costs)
            except ForHost as reason:
                self.reasons[operation] = printable(reason)

        self.jobs: list[Assignment] = []
        self.host_stages: dict[int, list[Operation]] = defaultdict(list)
        stages: dict[Value, int] = {}
        for operation in self._needed(graph):
            stage = max((stages.get(x, 0) for x in self._reads(operation)), default=0)
            if operation in self.meanings:
                stage += stage % 2
                self.jobs.append(Assignment(operation, self.meanings[operation], stage))
            else:
                stage |= 1
                self.host_stages[stage].append(operation)
            stages.update(dict.fromkeys(operation.outputs, stage))

    def _reads(self, operation: Operation) -> tuple[Value, ...]:
        return self.meanings[operation].operands if operation in self.meanings else operation.reads

    def _needed(self, graph: Graph) -> list[Operation]:
        wanted = {value for _, value in graph.outputs}
        needed = []
        for operation in reversed(graph.operations):
            if not wanted.isdisjoint(operation.outputs):
                needed.append(operation)
                wanted.update(self._reads(operation))
        return needed[::-1]

    def clusters(self) -> Iterable[list[Assignment]]:
        """Group the jobs that are connected by values. No cluster's plan affects another's."""
        leaders: dict[Value, Value] = {}

        def leader(value: Value) -> Value:
            while (above := leaders.setdefault(value, value)) is not value:
                leaders[value] = leaders[above]
                value = above
            return value

        for job in self.jobs:
            first = leader(job.operation.outputs[0])
            for value in (*job.meaning.operands, *job.operation.outputs):
                if not value.is_constant:
                    leaders[leader(value)] = first
        clusters = defaultdict(list)
        for job in self.jobs:
            clusters[leader(job.operation.outputs[0])].append(job)
        return clusters.values()


def _within_reach(operation: Operation, costs: Costs) -> Meaning:
    """Every engine moves elements. Whether this one has the unit to compute, the planner knows."""
    try:
        found = meaning(operation)
    except ValueError as error:
        raise ValueError(f"{operation} is not valid: {error}") from None
    if found.computes:
        homes = {x: Home.new(x) for x in (*found.operands, *operation.outputs)}
        for write in Draft([Assignment(operation, found, 0)], Setting(homes, (), False)).writes:
            try:
                costs.cycles(write.node)
            except ValueError as error:
                raise ForHost(str(error)) from None
    return found
