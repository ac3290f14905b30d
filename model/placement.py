"""Cut the graph into stages.

Stages alternate: even ones are the engine's, odd ones the host's. Every group runs in the earliest
stage that it can, which makes the fewest stages.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..driver.planner import Planner
from .graph import Graph, OnnxNode, Value
from .groups import IN_A_QUANTISED_LAYER, Group, form_groups
from .operators import VIEWS
from .propagation import propagate_quantisers

TOO_SMALL = "it is too small to cut the host's part for (min_bytes)"


def is_host_stage(number: int) -> bool:
    return number % 2 == 1


class Placement:
    """The groups of each of the ``stages``. A node that no output depends on is in no stage."""

    def __init__(
        self, graph: Graph, planner: Planner, min_bytes: int, on_host: Collection[str]
    ) -> None:
        groups = form_groups(graph, planner, on_host)
        if propagate_quantisers(graph, groups):
            groups = form_groups(graph, planner, on_host)
        needed = _needed(list(groups.values()), [value for _, value in graph.outputs])
        self.stages = _stages(needed)
        if min_bytes:
            _leave_small_cuts_to_the_host(self.stages, min_bytes)
            self.stages = _stages(needed)

        self.in_logic = {node for group in needed if not group.host_reason for node in group.nodes}
        self.reasons: dict[OnnxNode, str] = {
            node: group.host_reason for node, group in groups.items() if group.host_reason
        }
        """Why the host runs each of its nodes."""
        for group in needed:
            if not group.host_reason:
                continue
            # The nodes before a group's last are on the host for that one's sake.
            reason = TOO_SMALL if group.host_reason == TOO_SMALL else IN_A_QUANTISED_LAYER
            for node in group.nodes:
                if node not in self.in_logic:
                    self.reasons.setdefault(node, reason)


def _needed(groups: Sequence[Group], outputs: Sequence[Value]) -> list[Group]:
    """Return the groups on which ``outputs`` depend, in order."""
    wanted, needed = set(outputs), []
    for group in reversed(groups):
        if not wanted.isdisjoint(group.outputs):
            needed.append(group)
            wanted.update(group.inputs)
    return needed[::-1]


def _stages(groups: Sequence[Group]) -> list[list[Group]]:
    stages: list[list[Group]] = [[]]
    made_in: dict[Value, int] = {}
    for group in groups:
        number = max((made_in.get(x, 0) for x in group.inputs), default=0)
        if is_host_stage(number) != bool(group.host_reason):
            number += 1
        if number == len(stages):
            stages.append([])
        stages[number].append(group)
        made_in.update(dict.fromkeys(group.outputs, number))
    return stages


def _leave_small_cuts_to_the_host(stages: Sequence[list[Group]], min_bytes: int) -> None:
    """Join two parts of the host where the second waits for fewer than ``min_bytes`` of moves.

    What else the engine would have done between them waits for its next stage.
    """
    waiting: list[Group] = []
    # Stage 2 is the engine's first that lies between two of the host's.
    for engine_stage, host_stage in zip(stages[2::2], stages[3::2]):
        waiting += engine_stage
        cut = _needed(waiting, [x for group in host_stage for x in group.inputs])
        if sum(map(_moved_bytes, cut)) < min_bytes:
            for group in cut:
                group.host_reason = TOO_SMALL
            waiting = [group for group in waiting if not group.host_reason]
        else:
            waiting = []


def _moved_bytes(group: Group) -> int:
    moves = group.nodes
    if len(moves) > 1:  # Leave out the dequantisers, and the quantiser at the end.
        moves = [node for node in moves[:-1] if node.operator != "DequantizeLinear"]
    is_view = all(node.operator in VIEWS for node in moves)
    return 0 if is_view else sum(y.nbytes for y in group.outputs)
