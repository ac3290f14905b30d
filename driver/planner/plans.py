"""A node's steps, and how they get their addresses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from ...abi import EngineParameters
from ...abi.descriptors import Pattern, Read, Step, Write
from ..operators.nodes import Copy, Expand, Lookup, Mask, Node
from ..operators.view import Space
from .choice import Choice, sequence
from .context import Context, locate
from .ways.copy import plan_copy
from .ways.expand import plan_expand
from .ways.lookup import plan_lookup
from .ways.mask import plan_mask
from .ways.padding import with_zeros


@dataclass(frozen=True)
class Plan:
    """``steps`` over symbolic addresses in ``spaces``, which take about ``clocks``.

    ``scratch`` are those of the spaces that the plan itself asks for.
    """

    steps: tuple[Step, ...]
    clocks: int
    spaces: tuple[Space, ...]
    scratch: tuple[Space, ...]

    def bind(self, addresses: Mapping[Space, int]) -> list[Step]:
        """Return the steps for spaces that lie at ``addresses``."""

        def place(pattern: Pattern) -> Pattern:
            index, start = locate(pattern.address)
            space = self.spaces[index]
            offset = pattern.address - start - space.misalignment
            return Pattern(addresses[space] + offset, pattern.length, pattern.loops)

        return [_relocated(step, place) for step in self.steps]


def plan(node: Node, engine: EngineParameters, *, scratch: bool = True) -> Plan:
    """Plan ``node``. Without ``scratch`` it may be slower, but asks for no memory.

    Raises ``ValueError`` if ``engine`` lacks a unit that the node cannot do without.
    """
    context = Context(engine, may_stage=scratch)
    choice = with_zeros(_choose(node, context), node.zeros, context)
    choice = sequence([choice])
    spaces = tuple(context.spaces)
    used = {spaces[locate(write.pattern.address)[0]] for write in _writes(choice)}
    needed = tuple(space for space in context.scratch if space in used)
    return Plan(choice.steps, round(choice.clocks), spaces, needed)


def _choose(node: Node, context: Context) -> Choice:
    match node:
        case Copy():
            return plan_copy(node, context)
        case Lookup():
            return plan_lookup(node, context)
        case Mask():
            return plan_mask(node, context)
        case Expand():
            return plan_expand(node, context)


def _writes(choice: Choice) -> Iterator[Write]:
    return (write for step in choice.steps for write in step.writes)


def _relocated(step: Step, place: Callable[[Pattern], Pattern]) -> Step:
    def read(each: Read) -> Read:
        return each if each.stored else replace(each, source=place(each.pattern))

    first, *others = (replace(each, pattern=place(each.pattern)) for each in step.writes)
    return replace(step, reads=tuple(map(read, step.reads)), write=first, joined=tuple(others))
