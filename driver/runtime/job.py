"""A run that is ready for the doorbell, and what the engine counts while it runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..errors import DeviceError
from ..memory.block import Memory
from ..memory.ranges import Extent, Ranges
from ..planner.contents import ByteRange, EngineRun

_EMPTY_RUN = EngineRun(
    image=b"", list_bytes=0, pattern_buffers=(), names=(), writes=(), needs=(), fills=(), cycles=0
)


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

    run: EngineRun = _EMPTY_RUN
    buffers: Sequence[Memory] = ()
    descriptors: Memory | None = None
    register_values: Sequence[tuple[int, int]] = ()
    """The registers to set before the doorbell, as (offset, value)."""
    used: Sequence[Memory] = ()
    """The memory that the run reads or writes, and the allocations that any of it lies in."""
    written: Sequence[Memory] = ()
    """Likewise, for the memory that it writes."""

    keeps_stats: bool = False
    """Whether each run leaves its counters in ``stats``, before another can replace them."""
    stats: Stats | None = None
    failure: DeviceError | None = None
    """Why the last run failed, until that has been raised."""

    @cached_property
    def lines_used(self) -> Ranges:
        """The addresses of ``used``, rounded out to whole cache lines."""
        return Ranges(memory.lines for memory in self.used)

    @cached_property
    def lines_written(self) -> Ranges:
        return Ranges(memory.lines for memory in self.written)

    def addresses(self, parts: Iterable[ByteRange]) -> list[Extent]:
        """Return where parts of the buffers lie on the bus."""
        return [
            (self.buffers[buffer].start + start, self.buffers[buffer].start + end)
            for buffer, start, end in parts
        ]
