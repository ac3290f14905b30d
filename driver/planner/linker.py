"""Join plans into one run: place their spaces in buffers, and fence what depends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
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

    Buffers are taken to lie apart, unless ``addresses`` says where the first ones are.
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
            for each in _without_gaps(targets, [view.nbytes for view in node.targets]):
                filled.add(self._extent(each))
                fills.append(each)
            writes += targets + scratch

            new = planned.bind({space: place.offset for space, place in places.items()})
            read, written = ([*map(self._extent, side)] for side in (sources, targets + scratch))
            if hazards.needs_fence(read, written):
                new[0] = replace(new[0], fence=True)
                cycles += costs.FENCE_CLOCKS
            steps += new
            names += [name] * len(new)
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
        sizes = (space.nbytes + -space.nbytes % BUFFER_ALIGNMENT for space in planned.scratch)
        *offsets, end = accumulate(sizes, initial=0)
        scratch = len(self._sizes)
        for space, offset in zip(planned.scratch, offsets):
            places[space] = Place(scratch, offset)
        self._scratch_bytes = max(self._scratch_bytes, end)
        return places, [ByteRange(scratch, 0, end)] if end else []

    def _range(self, view: View) -> ByteRange:
        (buffer, offset), (low, high) = self._places[view.space], view.extent
        return ByteRange(buffer, offset + low, offset + high)

    def _extent(self, part: ByteRange) -> Extent:
        """Return real addresses if they are known, and else negative ones that no buffer shares."""
        is_known = part.buffer < len(self._addresses)
        start = self._addresses[part.buffer] if is_known else -(part.buffer + 1) * REGION_BYTES
        return start + part.start, start + part.end


def compile_in_place(
    nodes: Iterable[tuple[str, Node]],
    spaces: Sequence[Space],
    engine: EngineParameters,
    *,
    scratch: bool = True,
    addresses: Sequence[int] = (),
) -> Executable:
    """Compile named nodes as they are, for a call or for PEs, whose every result stays visible.

    The first buffers are ``spaces``, which are not empty.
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


def _without_gaps(targets: list[ByteRange], sizes: list[int]) -> list[ByteRange]:
    """Return what one node's targets, of ``sizes`` bytes, fill whole: alone or interleaved."""
    groups: list[tuple[ByteRange, int]] = []
    for part, nbytes in sorted(zip(targets, sizes)):
        if groups and groups[-1][0].buffer == part.buffer and part.start < groups[-1][0].end:
            hull, before = groups.pop()
            part, nbytes = hull._replace(end=max(hull.end, part.end)), before + nbytes
        groups.append((part, nbytes))
    return [hull for hull, nbytes in groups if hull.end - hull.start == nbytes]


def _merged(parts: list[ByteRange]) -> tuple[ByteRange, ...]:
    merged: list[ByteRange] = []
    for part in sorted(parts):
        if merged and merged[-1].buffer == part.buffer and part.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, part.end))
        else:
            merged.append(part)
    return tuple(merged)
