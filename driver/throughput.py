"""Time a device beside numpy on the same processor, to see where offloading pays."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..golden.shapes import Array
from .device import Device
from .errors import OutOfDeviceMemory
from .pe import PE
from .pes import ConcatPE, CropPE, LogicalPE, SequenceExpandPE

__all__ = ["Throughput", "measure_throughput"]

SIDES = (16, 64, 256, 1024)
"""The workloads are square images of this many pixels a side."""

MEASURING_SECONDS = 0.05
MOST_REPEATS = 20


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


@dataclass(frozen=True)
class _Workload:
    name: str
    unit: str
    shapes: Sequence[tuple[int, ...]]
    pe: Callable[..., PE[Any]]
    """Takes the device and the input tensors."""
    numpy: Callable[..., Array]
    """Takes the input arrays."""


def _workloads(side: int) -> list[_Workload]:
    def concat(name: str, *channels: int) -> _Workload:
        return _Workload(
            name,
            "concat",
            [(side * side * 4 // sum(channels), count) for count in channels],
            lambda device, *xs: ConcatPE(device, inputs=xs, axis=1),
            lambda *xs: np.concatenate(xs, 1),
        )

    repeats = np.arange(side, dtype=np.intp) % 4 + 1
    y_lod = [[0, *np.cumsum(repeats).tolist()]]
    return [
        concat("concat, 3+1 channels", 3, 1),
        concat("concat, 64+64 channels", 64, 64),
        _Workload(
            "crop, 3 of 4 channels",
            "crop",
            [(side, side, 4)],
            lambda device, x: CropPE(device, input=x, offsets=[1, 1, 0], shape=[-1, -1, 3]),
            lambda x: x[1:, 1:, :3].copy(),
        ),
        _Workload(
            "logical_and",
            "logical",
            [(side, 2 * side)] * 2,
            lambda device, x, y: LogicalPE(device, op="and", x=x, y=y),
            np.logical_and,
        ),
        _Workload(
            "sequence_expand",
            "sequence_expand",
            [(side, 2 * side)],
            lambda device, x: SequenceExpandPE(device, x=x, y_lod=y_lod),
            lambda x: np.repeat(x, repeats, 0),
        ),
    ]


def measure_throughput(device: Device, *, patience: float) -> Iterator[Throughput]:
    """Time each operator at growing sizes.

    A workload stops growing when it would outgrow device memory, or when one round trip would
    take more than ``patience`` seconds.
    """
    for sizes in zip(*map(_workloads, SIDES)):
        if sizes[0].unit not in device.parameters.operators:
            continue
        for workload in sizes:
            try:
                throughput = _measure(device, workload)
            except OutOfDeviceMemory:
                break
            yield throughput
            if throughput.round_trip_seconds * (SIDES[1] / SIDES[0]) ** 2 > patience:
                break


def _measure(device: Device, workload: _Workload) -> Throughput:
    tensors = [device.empty(shape, np.float16) for shape in workload.shapes]
    pe = workload.pe(device, *tensors)
    pe.apply()
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-8, 8, x.shape, np.int8).astype(np.float16) for x in tensors]

    def round_trip() -> Array:
        for tensor, array in zip(tensors, arrays):
            tensor.write(array)
        pe.dispatch()
        return np.asarray(pe.param.output)

    round_trip_seconds, result = _best_time(round_trip)
    dispatch_seconds, _ = _best_time(pe.dispatch)
    numpy_seconds, expected = _best_time(partial(workload.numpy, *arrays))
    return Throughput(
        workload.name,
        result.nbytes,
        device.stats.cycles,
        dispatch_seconds,
        round_trip_seconds,
        numpy_seconds,
        result.tobytes() == expected.tobytes(),
    )


def _best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < MEASURING_SECONDS:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result
