"""The driver's exceptions."""

from __future__ import annotations

from ..abi.registers import Fault

__all__ = ["DeviceError", "OutOfDeviceMemory"]


class DeviceError(RuntimeError):
    """The device failed. If the engine reported it, ``fault`` is why and ``step`` is where."""

    def __init__(self, message: str, *, fault: Fault | None = None, step: int | None = None):
        super().__init__(message)
        self.fault = fault
        self.step = step


class OutOfDeviceMemory(DeviceError, MemoryError):
    """There is too little contiguous device memory."""
