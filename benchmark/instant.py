"""An engine that takes no time, so that all that is measured is the driver."""

from __future__ import annotations

import mmap

import numpy as np

from ..abi import ABI_VERSION, EngineParameters, registers
from ..driver.backend import Backend, Buffer
from ..driver.memory.region import Region

MEMORY_BASE, MEMORY_BYTES = 0x1000_0000, 64 << 20


class InstantEngine(Backend):
    """Answers as the default engine does after a successful run, but moves nothing."""

    def __init__(self) -> None:
        engine = EngineParameters()
        self._registers = {
            registers.ID.offset: registers.ENGINE_ID,
            registers.VERSION.offset: ABI_VERSION,
            registers.CONFIG.offset: registers.encode_config(engine),
            registers.CAPABILITIES.offset: registers.encode_capabilities(engine),
        }
        # The doorbell sets ``done`` at once, and the acknowledgement clears it.
        self._status_after = {
            registers.START.offset: registers.STATUS.layout.mask("done"),
            registers.CONTROL.offset: 0,
        }
        memory = np.frombuffer(mmap.mmap(-1, MEMORY_BYTES), np.uint8)
        self._region = Region(MEMORY_BASE, memory, "measure a smaller job")

    def read_register(self, offset: int) -> int:
        return self._registers.get(offset, 0)

    def write_register(self, offset: int, value: int) -> None:
        self._registers[offset] = value
        if offset in self._status_after:
            self._registers[registers.STATUS.offset] = self._status_after[offset]

    def wait(self, timeout: float) -> bool:
        return True

    def allocate(self, nbytes: int) -> Buffer:
        return self._region.allocate(nbytes)

    def wrap(self, buffer: object) -> Buffer:
        return self._region.wrap(buffer)

    def map(self, address: int, nbytes: int) -> Buffer:
        return self._region.map(address, nbytes)

    def close(self) -> None:
        """There is nothing to release."""
