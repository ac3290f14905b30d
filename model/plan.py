"""Everything about running a model that needs no device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..abi import EngineParameters
from ..driver.operators.view import Space
from ..golden.rules.arguments import Integers, show
from .costs import Costs
from .drafts import Setting
from .files import ModelSource
from .fusion import Pass, fuse
from .graph import Graph, Operation, Value
from .homes import Home, spaces
from .layers import Ledger
from ..driver.planner.layout import Layout, Nesting
from .placement import Placement


@dataclass(frozen=True)
class HostStage:
    """Operations for the host, with the variables that they take from and leave to others."""

    operations: Sequence[Operation]
    inputs: Sequence[Value]
    outputs: Sequence[Value]


@dataclass(frozen=True)
class EngineStage:
    """Passes that share a doorbell."""

    passes: Sequence[Pass]


class Plan:
    """A model's stages in order, its ``layers``, and where each of its tensors lies."""

    def __init__(
        self,
        model: ModelSource,
        engine: EngineParameters,
        input_shapes: Mapping[str, Integers] | None = None,
        channels_last: bool = False,
    ) -> None:
        if not isinstance(channels_last, bool):
            raise TypeError(f"channels_last must be True or False, not {show(channels_last)}")
        self.graph = graph = Graph(model, {} if input_shapes is None else input_shapes)
        costs = Costs(engine)
        placement = Placement(graph, costs)
        stages: dict[int, HostStage | EngineStage] = dict(_host_stages(graph, placement))

        self.constants = list(
            dict.fromkeys(
                x for job in placement.jobs for x in job.meaning.operands if x.is_constant
            )
        )
        """Those that the engine reads."""
        fetched = [value for _, value in graph.outputs if not value.is_constant]
        users = [*graph.inputs.values(), *fetched, *self.constants]
        hosts = [
            value
            for stage in stages.values()
            if isinstance(stage, HostStage)
            for value in (*stage.inputs, *stage.outputs)
        ]
        self.homes = {
            value: Home.new(value, layout)
            for values, layout in ((users, False), (hosts, channels_last))
            for value in values
            if not value.obstacle
        }
        setting = Setting(self.homes, set(self._spaces(users)), channels_last)

        self.passes: list[Pass] = []
        nesting, finished = Nesting(), set[Operation]()
        for jobs in placement.clusters():
            draft, passes = fuse(jobs, setting, costs)
            self.passes += passes
            nesting.parents |= draft.nesting.parents
            finished |= draft.finished
        self.passes.sort(key=lambda each: each.turn)
        runs = defaultdict(list)
        for each in self.passes:
            runs[each.turn.stage].append(each)
        stages |= {number: EngineStage(passes) for number, passes in runs.items()}
        self.stages = [stages[number] for number in sorted(stages)]

        start = self._spaces([*graph.inputs.values(), *self.constants])
        end = self._spaces([*fetched, *self.constants])
        self.layout = Layout([start, *self._uses(), end], nesting)
        self.ledger = Ledger(graph, placement, finished)
        self.layers = self.ledger.layers(self.passes)

    @property
    def engine_runs(self) -> int:
        return sum(isinstance(stage, EngineStage) for stage in self.stages)

    @property
    def bytes_written(self) -> int:
        return sum(each.shares.total() for each in self.passes)

    def _spaces(self, values: Sequence[Value]) -> list[Space]:
        return [self.homes[value].space for value in values if value in self.homes]

    def _uses(self) -> Iterator[list[Space]]:
        """Yield the spaces of each host stage and of each turn.

        Passes of one turn share no buffer, so the engine need not wait between them.
        """
        for stage in self.stages:
            if isinstance(stage, HostStage):
                yield self._spaces([*stage.inputs, *stage.outputs])
                continue
            turns: dict[int, list[Space]] = defaultdict(list)
            for each in stage.passes:
                turns[each.turn.depth] += spaces(each.node)
            yield from turns.values()


def _host_stages(graph: Graph, placement: Placement) -> Iterator[tuple[int, HostStage]]:
    inputs: dict[int, list[Value]] = {}
    for number, operations in placement.host_stages.items():
        made = {y for operation in operations for y in operation.outputs}
        reads = dict.fromkeys(x for operation in operations for x in operation.reads)
        inputs[number] = [x for x in reads if x not in made and not x.is_constant]
    wanted = {
        *(value for _, value in graph.outputs),
        *(x for job in placement.jobs for x in job.meaning.operands),
        *(x for values in inputs.values() for x in values),
    }
    for number, operations in placement.host_stages.items():
        outputs = [y for operation in operations for y in operation.outputs if y in wanted]
        yield number, HostStage(operations, inputs[number], outputs)
