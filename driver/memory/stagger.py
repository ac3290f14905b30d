"""Start large allocations in different banks of a board's DDR.

A copy reads and writes at the same pace. If its source and target start in the same bank, they
stay in step, and every turn of the bus closes one's row to open the other's. That costs a tenth of
a PYNQ-Z2's rate, and is the usual case: sizes are powers of two, and Linux aligns large buffers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy.typing as npt

from ...abi import EngineParameters
from ...abi.ddr import BANKS, BoardEngine
from ..backend import Backend, Buffer
from ..errors import OutOfDeviceMemory

FIRST_BANKS = (0, 4, 2, 6)
"""Where allocations start, best first. Neighbouring banks would meet, as reads run ahead."""

MIN_SIZE_TO_WASTE_RATIO = 8
"""An allocation is moved only if it is at least this many times the memory that this wastes."""


class Stagger:
    """Allocates from ``backend``. A large buffer starts in the bank where fewest live ones do."""

    def __init__(self, backend: Backend, engine: EngineParameters) -> None:
        self._backend = backend
        self._ddr = engine.ddr if isinstance(engine, BoardEngine) else None
        self._live: dict[int, set[int]] = {bank: set() for bank in FIRST_BANKS}
        """By bank, the addresses of the buffers that start there."""

    def allocate(self, nbytes: int) -> Buffer:
        if self._ddr is None:
            return self._backend.allocate(nbytes)
        period = BANKS * self._ddr.row_bytes  # Addresses this far apart lie in the same bank.
        if nbytes < MIN_SIZE_TO_WASTE_RATIO * period:
            return self._backend.allocate(nbytes)
        try:
            whole = self._backend.allocate(nbytes + period)
        except OutOfDeviceMemory:
            return self._backend.allocate(nbytes)
        bank = min(FIRST_BANKS, key=lambda bank: len(self._live[bank]))
        offset = (bank * self._ddr.row_bytes - whole.address) % period
        self._live[bank].add(whole.address)
        return _Shifted(whole, offset, nbytes, self._live[bank].discard)


class _Shifted(Buffer):
    """``nbytes`` from ``offset`` in ``whole``. Releasing it calls ``forget(whole.address)``."""

    def __init__(
        self, whole: Buffer, offset: int, nbytes: int, forget: Callable[[int], None]
    ) -> None:
        self.address, self.array = whole.address + offset, whole.array[offset : offset + nbytes]
        self.copied = whole.copied
        self._whole, self._forget = whole, forget

    def flush(self) -> None:
        self._whole.flush()

    def invalidate(self) -> None:
        self._whole.invalidate()

    def prepare(self) -> None:
        self._whole.prepare()

    def publish(self) -> None:
        self._whole.publish()

    def share(self, view: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return self._whole.share(view)

    def release(self) -> None:
        self._forget(self._whole.address)
        self._whole.release()
