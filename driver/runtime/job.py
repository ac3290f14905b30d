"""A run that is ready for the doorbell, and what the engine counts while it runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..errors import DeviceError
from ..memory.block import Memory
from ..memory.ranges import Extent, Ranges
from ..planner.contents import ByteRange, EngineRun

_NOTHING = EngineRun(b"", 0, (), (), (), (), (), 0)


@dataclass(frozen=True)
class Stats:
    """The engine's counters for one run. If ``wrapped``, they are modulo 2^32."""

    cycles: int = 0
    read_beats: int = 0
    write_beats: int = 0
    wrapped: bool = False


@dataclass(eq=False)
class Job:
    """``run`` on ``buffers``, with its ``descriptors`` in device memory. It keeps them allocated.

    By default there is nothing to do.
    """

    run: EngineRun = _NOTHING
    buffers: Sequence[Memory] = ()
    descriptors: Memory | None = None
    settings: Sequence[tuple[int, int]] = ()
    """The registers to set before the doorbell, as (offset, value)."""
    memories: Sequence[Memory] = ()
    writes: Sequence[Memory] = ()
    """What the run touches and writes, with the allocations that borrowed memory lies in."""

    counted: bool = False
    """Whether each run leaves its counters in ``stats``, before another can replace them."""
    stats: Stats | None = None
    failure: DeviceError | None = None
    """Why the last run failed, until somebody has been told."""

    @cached_property
    def lines_used(self) -> Ranges:
        return Ranges(memory.lines for memory in self.memories)

    @cached_property
    def lines_written(self) -> Ranges:
        return Ranges(memory.lines for memory in self.writes)

    def addresses(self, parts: Iterable[ByteRange]) -> list[Extent]:
        """Return where parts of the buffers lie on the bus."""
        return [
            (self.buffers[buffer].start + start, self.buffers[buffer].start + end)
            for buffer, start, end in parts
        ]
