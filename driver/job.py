"""A planned run: descriptors in device memory, and everything that dispatch needs beside them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..abi import registers
from ..abi.descriptors import Step, assemble, image_bytes, list_bytes
from ..abi.parameters import REGION_BYTES
from .errors import DeviceError
from .memory import Memory

if TYPE_CHECKING:
    from .pool import Pool


class Job:
    """Holds all the memory that its steps touch. ``names[k]`` tells users what step k is for."""

    def __init__(
        self,
        pool: Pool,
        steps: Sequence[Step],
        names: Sequence[str],
        reads: Sequence[Memory],
        writes: Sequence[Memory],
    ) -> None:
        self.names = names
        self.writes = _with_hosts(writes)
        self.memories = _with_hosts([*writes, *reads])
        self.inputs = self.memories[len(self.writes) :]
        """What is read and never written."""
        self.list_bytes = list_bytes(steps)
        self.settings: tuple[tuple[int, int], ...] = ()
        """The registers to set before the doorbell, as (offset, value)."""
        self.failure: DeviceError | None = None
        """Why the last run failed, until somebody has been told."""
        if not steps:
            return

        with pool.runner.lock:
            self._descriptors = descriptors = pool.allocate(image_bytes(steps))
            descriptors.bytes()[:] = np.frombuffer(assemble(steps, descriptors.start), np.uint8)
            descriptors.flush()
        first, end = min(m.start for m in writes), max(m.end for m in writes)
        self.settings = tuple(
            (register.offset, value)
            for pair, address in (
                ((registers.LIST_HIGH, registers.LIST_LOW), descriptors.start),
                ((registers.WINDOW_FIRST_HIGH, registers.WINDOW_FIRST_LOW), first),
                ((registers.WINDOW_LAST_HIGH, registers.WINDOW_LAST_LOW), end - 1),
            )
            for register, value in zip(pair, divmod(address, REGION_BYTES))
        )

    def fail(self, failure: DeviceError) -> None:
        self.failure = failure
        for memory in self.writes:
            memory.failure = failure

    def forget_failure(self) -> None:
        for memory in self.writes:
            if memory.failure is self.failure:
                memory.failure = None
        self.failure = None

    def report_failure(self) -> None:
        """Raise the last run's failure, once."""
        if (failure := self.failure) is not None:
            self.forget_failure()
            raise failure


def _with_hosts(memories: Iterable[Memory]) -> tuple[Memory, ...]:
    return tuple(dict.fromkeys(each for memory in memories for each in (memory, *memory.hosts)))
