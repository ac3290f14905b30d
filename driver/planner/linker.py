"""Join plans into one run: place their spaces in buffers, and fence what depends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from ...abi import UNITS, EngineParameters
from ...abi.descriptors import Step, assemble, list_bytes
from ...abi.parameters import REGION_BYTES
from ..backend import BUFFER_ALIGNMENT
from ..memory.ranges import Extent, Ranges
from ..operators.nodes import Node, Stream
from ..operators.view import Space, View
from . import costs
from .contents import IMAGE, ByteRange, EngineRun, Requirements
from .executable import Executable
from .plans import Plan, plan


class PlannedNode(NamedTuple):
    """A node with its plan, and the ``name`` by which errors speak of it."""

    name: str
    node: Node
    plan: Plan


class Place(NamedTuple):
    """Where a space starts."""

    buffer: int
    offset: int = 0


class Hazards:
    """What the nodes since the last fence read and write."""

    def __init__(self) -> None:
        self._read, self._written = Ranges(), Ranges()

    def needs_fence(self, reads: Sequence[Extent], writes: Sequence[Extent]) -> bool:
        """Add the next node, and return whether it must wait for those before it."""
        touches_written = any(map(self._written.overlaps, (*reads, *writes)))
        fence = touches_written or any(map(self._read.overlaps, writes))
        if fence:
            self._read, self._written = Ranges(), Ranges()
        for extent in sorted(reads):
            self._read.add(extent)
        for extent in sorted(writes):
            self._written.add(extent)
        return fence


class Linker:
    """Makes runs over the buffers of ``sizes``, and adds one that all plans use for scratch.

    ``addresses`` are those of the first buffers, which may overlap. The others overlap nothing.
    """

    def __init__(
        self,
        engine: EngineParameters,
        sizes: Sequence[int],
        places: Mapping[Space, Place],
        addresses: Sequence[int] = (),
    ) -> None:
        self._engine, self._sizes, self._places = engine, sizes, places
        self._addresses = addresses
        self._scratch_bytes = 0
        self._units: set[str] = set()
        self._cores: dict[str, int] = {}

    @property
    def buffers(self) -> tuple[int, ...]:
        scratch = [self._scratch_bytes] if self._scratch_bytes else []
        return (*self._sizes, *scratch)

    @property
    def requirements(self) -> Requirements:
        """What the runs so far need."""
        return Requirements(
            self._engine.data_width,
            tuple(unit for unit in UNITS if unit in self._units),
            self._engine.inputs if "concat" in self._units else 0,
            tuple(sorted(self._cores.items())),
        )

    def run(self, work: Iterable[PlannedNode]) -> EngineRun:
        """Return the run that does ``work`` as if one node after another."""
        hazards, filled = Hazards(), Ranges()
        steps: list[Step] = []
        names: list[str] = []
        pattern_buffers: list[int] = []
        writes: list[ByteRange] = []
        needs: list[ByteRange] = []
        fills: list[ByteRange] = []
        cycles = costs.RUN_CLOCKS
        for name, node, planned in work:
            places, scratch = self._place_spaces(planned)
            sources = [self._range(view) for view in node.sources]
            targets = [self._range(view) for view in node.targets]
            needs += [each for each in sources if not filled.covers(self._extent(each))]
            for each in _fully_written(targets, [view.nbytes for view in node.targets]):
                filled.add(self._extent(each))
                fills.append(each)
            writes += targets + scratch

            node_steps = planned.bind({space: place.offset for space, place in places.items()})
            read = [self._extent(each) for each in sources]
            written = [self._extent(each) for each in targets + scratch]
            if hazards.needs_fence(read, written):
                node_steps[0] = replace(node_steps[0], fence=True)
                cycles += costs.FENCE_CLOCKS
            steps += node_steps
            names += [name] * len(node_steps)
            for space in planned.pattern_spaces():
                pattern_buffers.append(IMAGE if space is None else places[space].buffer)
            cycles += planned.clocks
            self._units |= planned.units
            if isinstance(node, Stream):
                self._cores[node.core.name] = node.core.digest
        return EngineRun(
            assemble(steps, 0),
            list_bytes(steps),
            tuple(pattern_buffers),
            tuple(names),
            _merged(writes),
            _merged(needs),
            _merged(fills),
            cycles,
        )

    def _place_spaces(self, planned: Plan) -> tuple[dict[Space, Place], list[ByteRange]]:
        """Return where each space of a plan lies, and the scratch memory that it takes, if any."""
        places = {space: self._places[space] for space in planned.spaces if space in self._places}
        scratch_buffer, end = len(self._sizes), 0
        for space in planned.scratch:
            places[space] = Place(scratch_buffer, end)
            end += ceil(space.nbytes / BUFFER_ALIGNMENT) * BUFFER_ALIGNMENT
        self._scratch_bytes = max(self._scratch_bytes, end)
        return places, [ByteRange(scratch_buffer, 0, end)] if end else []

    def _range(self, view: View) -> ByteRange:
        (buffer, offset), (low, high) = self._places[view.space], view.extent
        return ByteRange(buffer, offset + low, offset + high)

    def _extent(self, part: ByteRange) -> Extent:
        """Return addresses for ``part`` by which overlaps can be found."""
        if part.buffer < len(self._addresses):
            start = self._addresses[part.buffer]
        else:  # A region of its own below zero, where no real buffer lies.
            start = -(part.buffer + 1) * REGION_BYTES
        return start + part.start, start + part.end


def compile_in_place(
    nodes: Iterable[tuple[str, Node]],
    spaces: Sequence[Space],
    engine: EngineParameters,
    *,
    scratch: bool = True,
    addresses: Sequence[int] = (),
) -> Executable:
    """Compile named nodes without fusion, for a call or for PEs, whose results all stay visible.

    ``spaces``, none of which is empty, become the first buffers.
    """
    work = [
        PlannedNode(name, node, plan(node, engine, scratch=scratch))
        for name, node in nodes
        if node.targets
    ]
    temporaries = (view.space for each in work for view in each.node.targets)
    ordered = list(dict.fromkeys([*spaces, *temporaries]))
    places = {space: Place(number) for number, space in enumerate(ordered)}
    linker = Linker(engine, [space.nbytes for space in ordered], places, addresses)
    stages = (linker.run(work),) if work else ()
    return Executable(linker.requirements, linker.buffers, stages)


def _fully_written(targets: list[ByteRange], sizes: list[int]) -> list[ByteRange]:
    """Return the ranges in which one node's targets, of ``sizes`` bytes, write every byte.

    Targets may interleave, but never share a byte. So a group of overlapping ranges has no gap
    if its sizes add up to its length.
    """
    groups: list[tuple[ByteRange, int]] = []
    for part, nbytes in sorted(zip(targets, sizes)):
        if groups and groups[-1][0].buffer == part.buffer and part.start < groups[-1][0].end:
            group, total = groups[-1]
            groups[-1] = group._replace(end=max(group.end, part.end)), total + nbytes
        else:
            groups.append((part, nbytes))
    return [group for group, total in groups if group.end - group.start == total]


def _merged(parts: list[ByteRange]) -> tuple[ByteRange, ...]:
    """Return ``parts`` sorted, with those of one buffer joined where they overlap or touch."""
    merged: list[ByteRange] = []
    for part in sorted(parts):
        if merged and merged[-1].buffer == part.buffer and part.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, part.end))
        else:
            merged.append(part)
    return tuple(merged)
