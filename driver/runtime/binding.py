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

_ADDRESS_REGISTERS = [
    (registers.LIST_HIGH.offset, registers.LIST_LOW.offset),
    (registers.WINDOW_FIRST_HIGH.offset, registers.WINDOW_FIRST_LOW.offset),
    (registers.WINDOW_LAST_HIGH.offset, registers.WINDOW_LAST_LOW.offset),
]
"""They take the descriptor list's address, and the first and last that the run may write."""


class Relocatable:
    """A run with its relocations: the words to which a buffer's address must be added.

    Those are the RUN words, each of which holds an offset into one buffer. They are found once,
    so that binding the run to other buffers takes only a few numpy operations.
    """

    def __init__(self, run: EngineRun) -> None:
        self._run = run
        self._words = np.frombuffer(run.image, "<u8")
        descriptors = self._words[: run.list_bytes // WORD_BYTES]
        self._run_words = np.flatnonzero((descriptors & _KIND_MASK) == _RUN_KIND)
        self._used = sorted({*run.pattern_buffers} - {IMAGE})
        self._written = sorted({part.buffer for part in run.writes})
        index_of = {buffer: index for index, buffer in enumerate([*self._used, IMAGE])}
        self._base_indices = np.array([index_of[buffer] for buffer in run.pattern_buffers], np.intp)
        """For each RUN word, which of ``_relocated``'s ``bases`` it counts from."""

    def bind(self, pool: Pool, buffers: Sequence[Memory]) -> Job:
        """Write the descriptors for ``buffers`` to new memory, under the runner's lock."""
        descriptors = pool.allocate_untracked(len(self._run.image))
        used = [buffers[number] for number in self._used]
        image = self._relocated([memory.start for memory in (*used, descriptors)])
        np.asarray(descriptors.buffer.array)[: len(image)] = image
        descriptors.flush()

        writes = self._run.writes
        window_first = min([buffers[part.buffer].start + part.start for part in writes])
        window_last = max([buffers[part.buffer].start + part.end for part in writes]) - 1
        addresses = descriptors.start, window_first, window_last
        register_values = []
        for (high, low), address in zip(_ADDRESS_REGISTERS, addresses):
            register_values += [(high, address // REGION_BYTES), (low, address % REGION_BYTES)]
        written = [buffers[number] for number in self._written]
        return Job(
            self._run,
            buffers,
            descriptors,
            register_values,
            used=_with_enclosing_allocations(used),
            written=_with_enclosing_allocations(written),
        )

    def _relocated(self, bases: list[int]) -> npt.NDArray[np.uint8]:
        """Return the image, given the address of each used buffer and then of the image itself.

        No buffer crosses a multiple of 4 GiB, so nothing carries from the low address bits.
        """
        words = self._words.copy()
        low = np.array([(base % REGION_BYTES) << _ADDRESS_SHIFT for base in bases], np.uint64)
        words[self._run_words] += low[self._base_indices]
        if max(bases) >= REGION_BYTES:
            # The READ or WRITE word before each RUN word begins with the high bits.
            high = np.array([base // REGION_BYTES for base in bases], np.uint64)
            words[self._run_words - 1] += high[self._base_indices]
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
    """Bind the fastest plan or, if there is no room for its scratch memory, one that needs none.

    ``compiled`` takes whether the plan may use scratch memory.
    """
    fastest = compiled(True)
    try:
        return fastest.bind(pool, given)
    except OutOfDeviceMemory:
        uses_scratch = len(fastest.executable.buffers) != len(given)
        if not uses_scratch:
            raise
    return compiled(False).bind(pool, given)


def _with_enclosing_allocations(memories: list[Memory]) -> list[Memory]:
    enclosing = [allocation for memory in memories for allocation in memory.enclosing]
    return list(dict.fromkeys(memories + enclosing)) if enclosing else memories
