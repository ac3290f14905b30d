"""The jobs whose instructions are counted. The emulated processor runs this module."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...driver import Device, trace
from ...driver.selftest.workloads import Workload
from ...golden.rules.arguments import Array
from ..instant import InstantEngine

ROWS = (24, 360)
"""Each job runs on images of these heights."""

COLUMNS = 200

WAYS = ("numpy", "first_call", "repeated_call", "executable")


class ProcessorJob(NamedTuple):
    """A call on images with these ``channels``, and what a user of numpy would write for it."""

    call: str
    channels: tuple[int, ...]
    arguments: dict[str, Any]
    numpy: Callable[..., Array]
    dtype: str = "float16"

    def workload(self, rows: int) -> Workload:
        shapes = [(rows, COLUMNS, count) for count in self.channels]
        return Workload(self.call, self.call, shapes, self.arguments, dtype=self.dtype)


JOBS = {
    "concat, 3+1 channels": ProcessorJob(
        "concat", (3, 1), {"axis": 2}, lambda *xs: np.concatenate(xs, 2)
    ),
    "concat, whole tensors": ProcessorJob(
        "concat", (2, 2), {"axis": 0}, lambda *xs: np.concatenate(xs, 0)
    ),
    "crop, 3 of 4 channels": ProcessorJob(
        "crop", (4,), {"offsets": (0, 0, 1), "shape": (-1, -1, 3)}, lambda x: x[..., 1:].copy()
    ),
    "logical_and": ProcessorJob("logical_and", (4, 4), {}, np.logical_and),
    "transpose to planes": ProcessorJob(
        "transpose", (3,), {"axes": (2, 0, 1)}, lambda x: x.transpose(2, 0, 1).copy()
    ),
    "uint8 to float32": ProcessorJob(
        "copy", (3,), {"dtype": "float32"}, lambda x: x.astype(np.float32), "uint8"
    ),
}


def ways(job: ProcessorJob, rows: int, device: Device) -> dict[str, Callable[[], object]]:
    """Return each way to do the job. All but the first call have been warmed up."""
    workload = job.workload(rows)
    arrays, tensors = workload.arrays(), workload.tensors(device)
    inputs = {f"x{k}": tensor for k, tensor in enumerate(tensors)}
    executable = trace(lambda d, **xs: {"y": d.run(workload.op([*xs.values()]))}, inputs)
    loaded = device.load(executable)
    call, keywords = getattr(device, job.call), workload.keywords(tensors)
    loaded.dispatch()
    job.numpy(*arrays)
    return {
        "numpy": lambda: job.numpy(*arrays),
        "first_call": lambda: call(**keywords),
        "repeated_call": lambda: call(**keywords),
        "executable": loaded.dispatch,
    }


def main() -> None:
    """Run every way of every job between two system calls that ``counter.c`` watches for."""
    gc.disable()
    for job in JOBS.values():
        for rows in ROWS:
            with Device(InstantEngine()) as device:
                works = ways(job, rows, device)
                for work in (works[way] for way in WAYS):
                    os.getppid()
                    work()
                    os.getppid()


if __name__ == "__main__":
    main()
