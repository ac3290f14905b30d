"""What the Zynq back ends share: memory-mapped registers and an interrupt."""

from __future__ import annotations

import time
import warnings
from contextlib import ExitStack

import numpy as np
import numpy.typing as npt

from ...abi.registers import CONTROL_ADDRESS_BITS, STATUS
from ..backend import Backend
from ..errors import DeviceError
from .polling import DONE, poll_until_done
from .uio import Uio

__all__ = ["CONTROL_BYTES", "MappedBackend"]

CONTROL_BYTES = 1 << CONTROL_ADDRESS_BITS
INTERRUPT_PATIENCE_SECONDS = 1.0
"""The longest wait for an interrupt before STATUS is read anyway."""

INTERRUPT_LATENCY_SECONDS = 0.05
"""How long after STATUS says done the interrupt may come, before the line counts as broken."""


class MappedBackend(Backend):
    """Drives the engine behind ``registers``, and closes ``resources`` when it is closed."""

    def __init__(
        self, registers: npt.NDArray[np.uint32], interrupt: Uio | None, resources: ExitStack
    ) -> None:
        self._registers: npt.NDArray[np.uint32] | None = registers
        self._interrupt = interrupt if interrupt and interrupt.has_interrupt() else None
        self._resources = resources.pop_all()
        self._unusable_because = "the device is closed"

    def read_register(self, offset: int) -> int:
        if self._registers is None:
            raise DeviceError(self._unusable_because)
        return int(self._registers[offset // 4])

    def write_register(self, offset: int, value: int) -> None:
        if self._registers is None:
            raise DeviceError(self._unusable_because)
        self._registers[offset // 4] = np.uint32(value)

    def wait(self, timeout: float) -> bool:
        if self._interrupt is None or timeout <= 0:
            return poll_until_done(self, timeout)
        try:
            return self._wait_for_interrupt(self._interrupt, timeout)
        except DeviceError as error:
            # The overlay may have gone, and the clock with it: an access would hang the processor.
            self._registers, self._interrupt, self._unusable_because = None, None, str(error)
            raise

    def _wait_for_interrupt(self, line: Uio, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while timeout > 0:
            fired = line.wait_for_interrupt(min(timeout, INTERRUPT_PATIENCE_SECONDS))
            if self.read_register(STATUS.offset) & DONE:
                if not (fired or line.wait_for_interrupt(INTERRUPT_LATENCY_SECONDS)):
                    self._interrupt = None
                    warnings.warn(
                        f"the engine finished but {line.name} saw no interrupt, so the driver will "
                        "poll from now on; check that device's `interrupts` in the device tree",
                        RuntimeWarning,
                        stacklevel=3,
                    )
                return True
            timeout = deadline - time.monotonic()
        return False

    def close(self) -> None:
        # Once the locks are gone, the FPGA may hold a design that hangs on an access.
        self._registers = self._interrupt = None
        self._resources.close()
