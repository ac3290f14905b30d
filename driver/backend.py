"""What a back end provides: registers, memory, cache maintenance and waiting."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import numpy.typing as npt

from ..abi.cores import CoreParameters

__all__ = ["BUFFER_ALIGNMENT", "Backend", "Buffer", "contiguous", "host_span"]

BUFFER_ALIGNMENT = 64
"""Allocations start and end on a multiple of this, so no two share a cache line."""


def contiguous(buffer: Any) -> npt.NDArray[Any]:
    """Return a buffer as an array over the same memory; refuse one that has gaps."""
    try:
        # A subclass must be held itself: a PYNQ buffer frees its memory when it is collected.
        array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    except TypeError:
        raise TypeError(f"buffer must be an array, not {type(buffer).__name__}") from None
    if not array.flags.c_contiguous:
        raise ValueError(
            f"buffer must be contiguous in C order, but has shape {array.shape} and "
            f"strides {array.strides}; device.tensor() makes a copy"
        )
    return array


def host_span(buffer: Any) -> tuple[int, int]:
    """Return the host's address of a contiguous buffer, and its size."""
    array = contiguous(buffer)
    return array.__array_interface__["data"][0], array.nbytes


class Buffer(ABC):
    """Physically contiguous memory that both the host and the engine reach."""

    address: int
    """The bus address of the first byte."""

    array: npt.NDArray[np.uint8]
    """The host's view, which may be stale until :meth:`invalidate`."""

    copied: bool = False
    """Whether ``array`` is a copy rather than a cache: :meth:`flush` sends it all, stale or not."""

    @abstractmethod
    def flush(self) -> None:
        """Make what the host wrote to ``array`` visible to the engine."""

    @abstractmethod
    def invalidate(self) -> None:
        """Make what the engine wrote visible in ``array``."""

    @abstractmethod
    def release(self) -> None:
        """Give the memory back if it was allocated; borrowed memory is left alone."""

    def prepare(self) -> None:
        """Flush new memory, so that no dirty cache line later overwrites the engine's result."""
        self.flush()

    def publish(self) -> None:
        """Flush at the user's request: bytes count as written even if they look unchanged."""
        self.flush()

    def share(self, view: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """Return ``view``, a part of ``array``, as the platform's other libraries take it.

        The result must keep ``view`` referenced, because that keeps the memory allocated.
        """
        return view


class Backend(ABC):
    """One engine. The device serialises calls, except that ``Buffer.release`` comes at any time."""

    default_timeout: float = 10.0
    """Seconds that a run may take, unless the user says otherwise."""

    abort_timeout: float = 1.0
    """Seconds that the engine may take to finish its open bursts before the bus counts as dead."""

    board: str | None = None
    clock_hz: int | None = None
    """The board's name and the engine's real clock, if known. The planner's costs use them."""

    cores: tuple[CoreParameters, ...] | None = None
    """The cores that the engine should have, as its manifest says; ``None`` without a manifest."""

    @abstractmethod
    def read_register(self, offset: int) -> int:
        """Read 32 bits."""

    @abstractmethod
    def write_register(self, offset: int, value: int) -> None:
        """Write 32 bits."""

    @abstractmethod
    def wait(self, timeout: float) -> bool:
        """Wait until STATUS.done is set; return False once ``timeout`` seconds have passed."""

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer:
        """Return ``nbytes`` (at least 1) of new memory, or raise an error that gives the sizes."""

    @abstractmethod
    def wrap(self, buffer: object) -> Buffer:
        """Borrow the memory of an array; raise ``ValueError`` if the engine cannot reach it."""

    @abstractmethod
    def map(self, address: int, nbytes: int) -> Buffer:
        """Borrow memory by its bus address; raise ``ValueError`` if it cannot be reached."""

    @abstractmethod
    def close(self) -> None:
        """Give up the engine. Arrays that are still referenced must stay safe to touch."""
