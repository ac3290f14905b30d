"""Make a job of nodes: plan them, give every space an address, and fence what depends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...abi import EngineParameters, registers
from ...abi.descriptors import Step, assemble, image_bytes, list_bytes
from ...abi.parameters import REGION_BYTES
from ..backend import BUFFER_ALIGNMENT
from ..errors import OutOfDeviceMemory
from ..memory.block import Memory
from ..memory.ranges import Extent, Ranges
from ..operators.nodes import Copy, Mask, Node
from ..planner import Plan, plan
from ..operators.view import Space, View
from .job import Job
from .pool import Pool


class Place(NamedTuple):
    """Where a space starts."""

    memory: Memory
    address: int


def accesses(node: Node) -> tuple[list[View], list[View]]:
    """Return the views that ``node`` reads, and those that it writes. None is empty."""
    if isinstance(node, Copy):
        sources, targets = [m.source for m in node.moves], [m.target for m in node.moves]
    elif isinstance(node, Mask):
        sources, targets = [v for v in (node.x, node.y) if isinstance(v, View)], [node.target]
    else:
        sources, targets = [node.source], [node.target]
    return [v for v in sources if v.size], [v for v in (*targets, *node.zeros) if v.size]


class Hazards:
    """What the nodes since the last fence read and write."""

    def __init__(self) -> None:
        self._read, self._written = Ranges(), Ranges()

    def needs_fence(self, reads: Sequence[Extent], writes: Sequence[Extent]) -> bool:
        """Add the next node, and return whether it must wait for those before it."""
        fence = any(map(self._written.overlaps, (*reads, *writes))) or any(
            map(self._read.overlaps, writes)
        )
        if fence:
            self._read, self._written = Ranges(), Ranges()
        for extent in sorted(reads):
            self._read.add(extent)
        for extent in sorted(writes):
            self._written.add(extent)
        return fence


def bind(
    pool: Pool,
    nodes: Iterable[tuple[str, Node]],
    places: Mapping[Space, Place],
    engine: EngineParameters,
) -> Job:
    """Return a job that does the named ``nodes`` as if one after another.

    A space that has no place is given memory of its own. The caller holds the runner's lock.
    """
    work = [(name, node) for name, node in nodes if accesses(node)[1]]
    if not work:
        return Job()

    def job(plans: list[Plan]) -> Job:
        binder = _Binder(pool, places, max(_scratch_offsets(each)[-1] for each in plans))
        for (name, node), planned in zip(work, plans):
            binder.add(name, planned, *accesses(node))
        return binder.job()

    plans = [plan(node, engine) for _, node in work]
    if any(planned.scratch for planned in plans):
        # Scratch memory only buys speed.
        with suppress(OutOfDeviceMemory):
            return job(plans)
        plans = [plan(node, engine, scratch=False) for _, node in work]
    return job(plans)


class _Addresses(dict[Space, int]):
    def __missing__(self, space: Space) -> int:
        """Nothing is read from an empty tensor, which has no memory."""
        if space.nbytes:
            raise KeyError(space)
        return 0


class _Binder:
    def __init__(self, pool: Pool, places: Mapping[Space, Place], scratch_bytes: int) -> None:
        self._pool, self._places = pool, places
        self._addresses = _Addresses({space: place.address for space, place in places.items()})
        self._private: list[Memory] = []
        self._scratch = self._allocate(scratch_bytes) if scratch_bytes else 0
        """The plans take turns in one block."""
        self._hazards, self._filled = Hazards(), Ranges()
        self._steps: list[Step] = []
        self._names: list[str] = []
        self._read: list[Memory] = []
        self._written: list[Memory] = []
        self._needs: list[Extent] = []
        self._targets: list[Extent] = []
        self._fills: list[Extent] = []

    def add(self, name: str, planned: Plan, sources: list[View], targets: list[View]) -> None:
        reads, writes = list(map(self._locate, sources)), list(map(self._locate, targets))
        self._read += self._memories(sources)
        self._written += self._memories(targets)
        self._needs += [extent for extent in reads if not self._filled.covers(extent)]
        for extent in _filled(targets, writes):
            self._filled.add(extent)
            self._fills.append(extent)

        *offsets, end = _scratch_offsets(planned)
        for space, offset in zip(planned.scratch, offsets):
            self._addresses[space] = self._scratch + offset + space.misalignment
        writes += [(self._scratch, self._scratch + end)] * bool(end)
        self._targets += writes

        steps = planned.bind(self._addresses)
        if self._hazards.needs_fence(reads, writes):
            steps = [replace(steps[0], fence=True), *steps[1:]]
        self._steps += steps
        self._names += [name] * len(steps)

    def job(self) -> Job:
        size = list_bytes(self._steps)
        descriptors = self._pool.allocate(image_bytes(self._steps))
        descriptors.bytes()[:] = np.frombuffer(assemble(self._steps, descriptors.start), np.uint8)
        descriptors.flush()

        first, end = min(self._targets)[0], max(end for _, end in self._targets)
        settings = [
            (register.offset, value)
            for pair, address in (
                ((registers.LIST_HIGH, registers.LIST_LOW), descriptors.start),
                ((registers.WINDOW_FIRST_HIGH, registers.WINDOW_FIRST_LOW), first),
                ((registers.WINDOW_LAST_HIGH, registers.WINDOW_LAST_LOW), end - 1),
            )
            for register, value in zip(pair, divmod(address, REGION_BYTES))
        ]
        writes, memories = _with_hosts(self._written), _with_hosts(self._written + self._read)
        return Job(
            list_bytes=size,
            settings=settings,
            names=self._names,
            memories=memories,
            writes=writes,
            private=[descriptors, *self._private],
            lines_used=Ranges(memory.lines for memory in memories),
            lines_written=Ranges(memory.lines for memory in writes),
            needs=self._needs,
            targets=self._targets,
            fills=self._fills,
        )

    def _allocate(self, nbytes: int) -> int:
        memory = self._pool.allocate(nbytes)
        memory.buffer.prepare()
        self._private.append(memory)
        return memory.start

    def _locate(self, view: View) -> Extent:
        space, (low, high) = view.space, view.extent
        if space not in self._addresses:
            start = self._allocate(space.misalignment + space.nbytes)
            self._addresses[space] = start + space.misalignment
        return self._addresses[space] + low, self._addresses[space] + high

    def _memories(self, views: list[View]) -> list[Memory]:
        return [self._places[view.space].memory for view in views if view.space in self._places]


def _filled(targets: list[View], extents: list[Extent]) -> list[Extent]:
    """Return extents that one node's targets leave no gap in, alone or interleaved."""
    groups: list[list[int]] = []
    for (low, high), nbytes in sorted(zip(extents, (v.size * v.dtype.itemsize for v in targets))):
        if not groups or groups[-1][1] <= low:
            groups.append([low, high, 0])
        groups[-1][1:] = max(groups[-1][1], high), groups[-1][2] + nbytes
    return [(low, high) for low, high, nbytes in groups if high - low == nbytes]


def _scratch_offsets(planned: Plan) -> list[int]:
    """Return where the lines of each scratch space start, and where the last one's end."""
    sizes = (space.misalignment + space.nbytes for space in planned.scratch)
    return list(accumulate((size + -size % BUFFER_ALIGNMENT for size in sizes), initial=0))


def _with_hosts(memories: Iterable[Memory]) -> list[Memory]:
    distinct = dict.fromkeys(memories)
    return list(dict.fromkeys(each for memory in distinct for each in (memory, *memory.hosts)))
