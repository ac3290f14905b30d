"""A node's steps, and how they get their addresses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...abi import EngineParameters
from ...abi.commands import COMPARE_COMMAND
from ...abi.conversions import required_unit
from ...abi.descriptors import Operator, Pattern, Read, Step, Write
from ..operators.nodes import Copy, Expand, Mask, Node, Stream, Tables
from ..operators.view import Space, View
from .choice import Choice, sequence, with_patterns
from .context import Context, locate
from .ways.copy import plan_copy
from .ways.expand import plan_expand
from .ways.lookup import plan_lookup
from .ways.mask import plan_mask
from .ways.padding import with_zeros
from .ways.stream import plan_stream


@dataclass(frozen=True)
class Plan:
    """``steps`` over symbolic addresses in ``spaces``, which take about ``clocks``.

    ``scratch`` are those of the spaces that the plan itself asks for.
    """

    steps: tuple[Step, ...]
    clocks: int
    spaces: tuple[Space, ...]
    scratch: tuple[Space, ...]

    @property
    def units(self) -> set[str]:
        """What the engine must have for these steps."""
        return {unit for step in self.steps for unit in _units(step)}

    def pattern_spaces(self) -> Iterator[Space | None]:
        """Yield the space of each pattern in the order of the list, and None for a table."""
        for step in self.steps:
            if step.header:
                yield None
            for read in step.reads:
                yield None if read.stored else _space_of(read.pattern, self.spaces)
            for write in step.writes:
                yield _space_of(write.pattern, self.spaces)

    def bind(self, addresses: Mapping[Space, int]) -> list[Step]:
        """Return the steps for spaces that lie at ``addresses``."""

        def place(pattern: Pattern) -> Pattern:
            index, start = locate(pattern.address)
            space = self.spaces[index]
            offset = pattern.address - start - space.misalignment
            return Pattern(addresses[space] + offset, pattern.length, pattern.loops)

        return [with_patterns(step, place, place) for step in self.steps]


def plan(node: Node, engine: EngineParameters, *, scratch: bool = True) -> Plan:
    """Plan ``node``. Without ``scratch`` it may be slower, but asks for no memory.

    Raises ``ValueError`` if ``engine`` lacks a unit that the node cannot do without.
    """
    context = Context(engine, may_stage=scratch)
    choice = with_zeros(_choose(node, context), node.zeros, context)
    choice = sequence([choice])  # Drops repeated table loads, and checks the number of steps.
    spaces = tuple(context.spaces)
    written = {_space_of(write.pattern, spaces) for step in choice.steps for write in step.writes}
    needed = tuple(space for space in context.scratch if space in written)
    return Plan(choice.steps, round(choice.clocks), spaces, needed)


class Planner:
    """Plans for one engine, and caches the plans.

    A node's key is the node with a stand-in for each space, so nodes that differ in nothing but
    their spaces share a plan.
    """

    def __init__(self, engine: EngineParameters, *, scratch: bool = True) -> None:
        self.engine, self._scratch = engine, scratch
        self._stand_ins: dict[tuple[int, int, int], Space] = {}
        self._plans: dict[Node, Plan] = {}

    def plan(self, node: Node) -> Plan:
        stand_ins: dict[Space, Space] = {}

        def with_stand_in(view: View) -> View:
            space = view.space
            if space not in stand_ins:
                role = len(stand_ins), space.nbytes, space.misalignment
                fresh = Space(space.nbytes, space.misalignment)
                stand_ins[space] = self._stand_ins.setdefault(role, fresh)
            return replace(view, space=stand_ins[space])

        key = node.with_views(with_stand_in, with_stand_in)
        key = replace(key, zeros=tuple(map(with_stand_in, node.zeros)))
        if key not in self._plans:
            self._plans[key] = plan(key, self.engine, scratch=self._scratch)
        cached = self._plans[key]
        real = {stand_in: space for space, stand_in in stand_ins.items()}
        return replace(cached, spaces=tuple(real.get(space, space) for space in cached.spaces))


def _choose(node: Node, context: Context) -> Choice:
    match node:
        case Copy():
            lookups = [move for move in node.moves if isinstance(move.conversion, Tables)]
            others = [move for move in node.moves if not isinstance(move.conversion, Tables)]
            copies = plan_copy(others, context)
            return sequence([copies, *(plan_lookup(move, context) for move in lookups)])
        case Mask():
            return plan_mask(node, context)
        case Expand():
            return plan_expand(node, context)
        case Stream():
            return plan_stream(node, context)
    raise TypeError(f"the planner has no way to do a {type(node).__name__}")


def _units(step: Step) -> Iterator[str]:
    accesses: list[Read | Write] = [*step.reads, *step.writes]
    if step.operator not in (Operator.COPY, Operator.STREAM):
        yield step.operator.name.lower()
    has_joined_patterns = any(access.turn is not None for access in accesses)
    if step.header or has_joined_patterns:
        yield "shuffle"
    if step.conversion is not None:
        yield from ("convert", required_unit(step.conversion))
    if step.command is not None and step.command.layout is COMPARE_COMMAND:
        yield "compare"


def _space_of(pattern: Pattern, spaces: Sequence[Space]) -> Space:
    index, _ = locate(pattern.address)
    return spaces[index]
