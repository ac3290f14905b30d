"""A plan's buffers in a device's memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from ..abi import MAX_RANK
from ..driver import Device, Stats, Tensor
from .fusion import Pass
from .graph import Value
from .homes import spaces
from .plan import Plan


class Workspace:
    """Allocates the buffers, and uploads the constants that the engine reads."""

    def __init__(self, plan: Plan, device: Device) -> None:
        self._plan, self._device = plan, device
        self._buffers = [device.empty(size, np.uint8) for size in plan.layout.sizes]
        self._tensors: dict[Value, Tensor] = {}
        self._upload_constants()

    def tensor(self, value: Value) -> Tensor:
        """Return the tensor in which the host or the user finds ``value``."""
        if value not in self._tensors:
            home = self._plan.homes[value]
            shape = value.shape if 1 <= len(value.shape) <= MAX_RANK else (prod(value.shape),)
            address = 0
            if value.nbytes:
                buffer, offset = self._plan.layout.places[home.space]
                address = self._buffers[buffer].device_address + offset
            self._tensors[value] = self._device.from_address(
                address, shape, value.dtype, channels_last=home.channels_last
            )
        return self._tensors[value]

    def bind(self, passes: Sequence[Pass]) -> Callable[[], Stats]:
        """Return a function that runs ``passes`` with one doorbell, and returns the counters."""
        places = self._plan.layout.places
        tensors = {
            space: self._buffers[places[space][0]][places[space][1] :]
            for each in passes
            for space in spaces(each.node)
        }
        job = self._device.bind([(str(next(iter(x.shares))), x.node) for x in passes], tensors)

        def launch() -> Stats:
            with self._device._runner.lock:  # Another thread's run would replace the counters.
                self._device.launch(job)
                return self._device.stats

        return launch

    def renew(self) -> None:
        """Overwrite what a failed run has left, which the device would refuse to read."""
        for buffer in self._buffers:
            buffer.write(np.zeros(buffer.shape, np.uint8))
        self._upload_constants()

    def _upload_constants(self) -> None:
        for value in self._plan.constants:
            tensor = self.tensor(value)
            tensor.write(value.array().reshape(tensor.shape))
