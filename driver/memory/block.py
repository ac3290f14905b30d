"""A buffer, with what is known about the host's cached copy of it."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from ..backend import BUFFER_ALIGNMENT, Buffer
from ..operators.view import Space
from .ranges import Extent


class Memory:
    """Holds ``buffer`` for as long as any tensor, view, plan or run refers to it.

    Cache maintenance is put off until it is needed, so what passes from one run to the next is
    never synced. The caller holds the runner's lock.
    """

    def __init__(self, buffer: Buffer, nbytes: int) -> None:
        self.buffer = buffer
        self.start = int(buffer.address)
        self.end = self.start + nbytes
        self.space = Space(nbytes, self.start % BUFFER_ALIGNMENT)

        self.dirty = False
        """The host may have written since the last flush."""
        self.stale = False
        """The engine has written since the last invalidation."""
        self.viewed = False
        """The user has been given a view."""
        self.borrowed = False
        """Other bus masters may write here at any time."""
        self.wrapped: npt.NDArray[np.generic] | None = None
        """The user's own array, through which the host may read and write at any time."""
        self.enclosing: tuple[Memory, ...] = ()
        """The device's own allocations that this borrowed memory lies in."""

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit a run may still be going, so memory is left to the operating system. The name
        # ``sys`` may be gone by then, hence the default argument.
        if not is_finalizing():
            self.buffer.release()

    @property
    def writable(self) -> bool:
        return self.wrapped is None or self.wrapped.flags.writeable

    @property
    def lines(self) -> Extent:
        """The addresses rounded out to whole cache lines, all of which a sync may disturb."""
        return self.start - self.start % BUFFER_ALIGNMENT, self.end + -self.end % BUFFER_ALIGNMENT

    def flush(self) -> None:
        self.buffer.flush()
        self.dirty = False

    def publish(self) -> None:
        self.buffer.publish()
        self.dirty = False

    def invalidate(self) -> None:
        self.buffer.invalidate()
        self.stale = False

    def refresh(self) -> None:
        """Bring the host's copy up to date, without losing what the host wrote."""
        if self.stale or self.borrowed:
            for memory in (self, *self.enclosing):
                if memory.dirty or memory.wrapped is not None:
                    memory.flush()
            self.invalidate()

    def expose(self) -> None:
        """Note that the user has a view, and may write through it."""
        for memory in (self, *self.enclosing):
            if memory.stale and memory.buffer.copied:
                memory.refresh()
            memory.dirty = memory.viewed = True

    def bytes(self) -> npt.NDArray[np.uint8]:
        """Return the host's copy, as an array that keeps this memory allocated."""
        return np.asarray(_ArrayBase(self))


class _ArrayBase:
    """The base of a memory's arrays. numpy would skip a base that was itself an array."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        array = np.asarray(memory.buffer.array)[: memory.end - memory.start]
        self.__array_interface__ = array.__array_interface__
        read_only = not memory.writable
        self.__array_interface__["data"] = array.ctypes.data, read_only
