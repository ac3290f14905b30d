"""Time a device beside numpy on the same processor, to see where offloading pays."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...golden.rules.arguments import Array
from ..device import Device
from ..errors import OutOfDeviceMemory
from ..operators.calls import CALLS
from ..pes.pe import PE
from .workloads import Workload, are_same, samples

__all__ = ["Throughput", "measure_throughput"]

SIDES = (16, 64, 256, 1024)
"""The workloads are square images of this many pixels a side."""

MEASURING_SECONDS = 0.05
MAX_REPEATS = 20
"""A measurement is repeated until it has taken that long or been made this often."""


@dataclass(frozen=True)
class Throughput:
    """The best time of each way to get a result of ``nbytes``, and whether all of them agree."""

    workload: str
    nbytes: int
    cycles: int
    dispatch_seconds: float
    """With the tensors already in device memory."""
    round_trip_seconds: float
    """With the copies into and out of device memory."""
    numpy_seconds: float
    correct: bool


def measure_throughput(device: Device, golden: Any, *, patience: float) -> Iterator[Throughput]:
    """Time each unit's sample at growing sizes, beside its model in ``golden``.

    A workload stops growing when it would outgrow device memory, or when one round trip would
    take more than ``patience`` seconds.
    """
    growth = (SIDES[1] / SIDES[0]) ** 2  # In pixels, from each size to the next.
    for one_sample_at_each_size in zip(*map(samples, SIDES)):
        for unit, workload in one_sample_at_each_size:
            if unit is not None and unit not in device.parameters.operators:
                break
            try:
                throughput = _measure(device, golden, workload)
            except OutOfDeviceMemory:
                break
            yield throughput
            if throughput.round_trip_seconds * growth > patience:
                break


def _measure(device: Device, golden: Any, workload: Workload) -> Throughput:
    class Timed(PE[Any]):
        _op_type = CALLS[workload.call]

    tensors = workload.tensors(device)
    pe = Timed(device, **workload.keywords(tensors))
    pe.apply()
    arrays = workload.arrays()

    def round_trip() -> list[Array]:
        for tensor, array in zip(tensors, arrays):
            tensor.write(array)
        pe.dispatch()
        return [output.numpy() for output in pe.param.given_outputs()]

    round_trip_seconds, results = _best_time(round_trip)
    dispatch_seconds, _ = _best_time(pe.dispatch)
    numpy_seconds, expected = _best_time(partial(workload.expected, golden, arrays))
    return Throughput(
        workload.name,
        sum(result.nbytes for result in results),
        device.stats.cycles,
        dispatch_seconds,
        round_trip_seconds,
        numpy_seconds,
        are_same(results, expected),
    )


def _best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < MAX_REPEATS and sum(times) < MEASURING_SECONDS:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result
