"""Make a job of a compiled run: add its buffers' addresses to its descriptors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt

from ...abi import registers
from ...abi.descriptors import BODIES, BODY_BITS, DESCRIPTOR_WORD, WORD_BYTES, Kind
from ...abi.parameters import REGION_BYTES
from ..errors import OutOfDeviceMemory
from ..memory.block import Memory
from ..planner.contents import IMAGE, EngineRun
from ..planner.executable import Executable
from .job import Job
from .pool import Pool

_KIND_MASK = np.uint64(DESCRIPTOR_WORD.mask("kind"))
_RUN_KIND = np.uint64(Kind.RUN << BODY_BITS)
[_ADDRESS_SHIFT] = [at for at, field in BODIES[Kind.RUN] if field.name == "address"]

_SETTINGS = [
    (high.offset, low.offset)
    for high, low in (
        (registers.LIST_HIGH, registers.LIST_LOW),
        (registers.WINDOW_FIRST_HIGH, registers.WINDOW_FIRST_LOW),
        (registers.WINDOW_LAST_HIGH, registers.WINDOW_LAST_LOW),
    )
]


class Relocatable:
    """A run, with the places of its addresses found once."""

    def __init__(self, run: EngineRun) -> None:
        self._run = run
        self._words = np.frombuffer(run.image, "<u8")
        descriptors = self._words[: run.list_bytes // WORD_BYTES]
        self._run_words = np.flatnonzero(descriptors & _KIND_MASK == _RUN_KIND)
        self._used = sorted({*run.pattern_buffers} - {IMAGE})
        self._written = sorted({part.buffer for part in run.writes})
        positions = {buffer: at for at, buffer in enumerate([*self._used, IMAGE])}
        self._positions = np.array([positions[buffer] for buffer in run.pattern_buffers], np.intp)

    def bind(self, pool: Pool, buffers: Sequence[Memory]) -> Job:
        """Write the descriptors for ``buffers`` to new memory, under the runner's lock."""
        descriptors = pool.for_descriptors(len(self._run.image))
        used = [buffers[number] for number in self._used]
        image = self._relocated([memory.start for memory in (*used, descriptors)])
        np.asarray(descriptors.buffer.array)[: len(image)] = image
        descriptors.flush()

        first = min([buffers[number].start + start for number, start, _ in self._run.writes])
        last = max([buffers[number].start + end for number, _, end in self._run.writes]) - 1
        settings = []
        for (high, low), address in zip(_SETTINGS, (descriptors.start, first, last)):
            settings += [(high, address // REGION_BYTES), (low, address % REGION_BYTES)]
        written = [buffers[number] for number in self._written]
        return Job(
            self._run, buffers, descriptors, settings, _with_hosts(used), _with_hosts(written)
        )

    def _relocated(self, starts: list[int]) -> npt.NDArray[np.uint8]:
        """No buffer crosses a multiple of 4 GiB, so nothing carries from the low address bits."""
        words = self._words.copy()
        low = np.array([start % REGION_BYTES << _ADDRESS_SHIFT for start in starts], np.uint64)
        words[self._run_words] += low[self._positions]
        if max(starts) >= REGION_BYTES:
            # The READ or WRITE word before each RUN word begins with the high bits.
            high = np.array([start // REGION_BYTES for start in starts], np.uint64)
            words[self._run_words - 1] += high[self._positions]
        return words.view(np.uint8)


class InPlaceRun:
    """An executable of one run at most, whose first buffers are tensors that exist."""

    def __init__(self, executable: Executable) -> None:
        self.executable = executable
        self._relocatable = Relocatable(*executable.runs) if executable.runs else None

    def bind(self, pool: Pool, given: Sequence[Memory]) -> Job:
        """Allocate the other buffers, and return the job."""
        if self._relocatable is None:
            return Job()
        others = [pool.for_engine(nbytes) for nbytes in self.executable.buffers[len(given) :]]
        return self._relocatable.bind(pool, [*given, *others])


def bind_in_place(
    pool: Pool, given: Sequence[Memory], compiled: Callable[[bool], InPlaceRun]
) -> Job:
    """Bind ``compiled(True)``, which may use scratch memory, or if that is short the slower one."""
    fastest = compiled(True)
    try:
        return fastest.bind(pool, given)
    except OutOfDeviceMemory:
        if len(fastest.executable.buffers) == len(given):
            raise
    return compiled(False).bind(pool, given)


def _with_hosts(memories: list[Memory]) -> list[Memory]:
    hosts = [host for memory in memories for host in memory.hosts]
    return list(dict.fromkeys(memories + hosts)) if hosts else memories
