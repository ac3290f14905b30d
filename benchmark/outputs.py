"""Where a workload writes: to new tensors, or into a part of a larger one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..driver import Device
from ..driver.operators import Form, Operand, Operation
from ..driver.selftest.workloads import Workload, require_same


@dataclass(frozen=True, eq=False, kw_only=True)
class IntoChannels(Workload):
    """A copy of (pixels, channels) into the first channels of a tensor that has ``channels``."""

    channels: int

    def run(self, device: Device, golden: Any) -> int:
        [array], [(pixels, width)] = self.arrays(), self.shapes
        part = device.empty((pixels, self.channels), self.dtype)[:, :width]
        device.copy(array, out=part)
        require_same(self.name, [part.numpy()], [golden.copy(array)])
        return device.stats.cycles


def outputs_of(workload: Workload, operation: Operation) -> list[Operand]:
    """Return the workload's outputs without memory, for planning."""
    if not isinstance(workload, IntoChannels):
        return [Operand.of(result.form) for result in operation.results]
    [(pixels, width)], [result] = workload.shapes, operation.results
    whole = Operand.of(Form((pixels, workload.channels), result.form.dtype))
    return [Operand(whole.view[:, :width])]
