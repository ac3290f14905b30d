"""Choose how far to fuse connected operations, and join their writes into passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from ..driver.operators.nodes import Copy, Node
from .costs import Costs
from .drafts import Assignment, Draft, Setting, Turn, Write
from .graph import Operation
from .homes import sources, targets

_GOOD_ENOUGH = 1.15
"""A draft within this factor of its writes' bound is not compared with others."""


@dataclass(frozen=True, eq=False)
class Pass:
    """A node, with its estimated cycles and the bytes that it writes for each operation."""

    node: Node
    turn: Turn
    cycles: int
    shares: Counter[Operation]


def fuse(jobs: Sequence[Assignment], setting: Setting, costs: Costs) -> tuple[Draft, list[Pass]]:
    """Return the cheapest of three drafts, by the planner's estimate.

    The first writes only what it must. That can be slow: a tensor may be gathered from ever more
    sources, or transposed anew for each reader. So the second also writes what a later stage
    reads, and the third fuses nothing.
    """
    draft = Draft(jobs, setting)
    passes = _passes(draft.writes, costs)
    if _cycles(passes) <= _GOOD_ENOUGH * sum(costs.bound(each.node) for each in passes):
        return draft, passes
    stages = {y: job.stage for job in jobs for y in job.operation.outputs}
    carried = {
        x for job in jobs for x in job.meaning.operands if stages.get(x, job.stage) < job.stage
    }
    moved = {y for job in jobs if not job.meaning.is_view for y in job.operation.outputs}
    choices = [frozenset(x for x in kept if x not in setting.homes) for kept in (carried, moved)]
    for kept in filter(None, dict.fromkeys(choices)):
        other = Draft(jobs, setting, kept)
        others = _passes(other.writes, costs)
        if _cycles(others) < _cycles(passes):
            draft, passes = other, others
    return draft, passes


def _cycles(passes: Iterable[Pass]) -> int:
    return sum(each.cycles for each in passes)


def _passes(writes: Iterable[Write], costs: Costs) -> list[Pass]:
    """Join the copies of one turn that share a source, so that the planner may read it once."""
    groups: list[list[Write]] = []
    readers: dict[Hashable, list[Write]] = {}
    for write in writes:
        node = write.node
        keys = (
            [(write.turn, node.quantization, x.space) for x in sources(node)]
            if isinstance(node, Copy)
            else []
        )
        group = next((readers[key] for key in keys if key in readers), [])
        if not group:
            groups.append(group)
        group.append(write)
        readers.update(dict.fromkeys(keys, group))
    return [_pass(group, costs) for group in groups]


def _pass(writes: Sequence[Write], costs: Costs) -> Pass:
    node, shares = writes[0].node, Counter[Operation]()
    copies = [write.node for write in writes if isinstance(write.node, Copy)]
    if copies:
        node = Copy(tuple(move for copy in copies for move in copy.moves), copies[0].quantization)
    for write in writes:
        shares[write.operation] += sum(y.size * y.dtype.itemsize for y in targets(write.node))
    return Pass(node, writes[0].turn, costs.cycles(node), shares)
