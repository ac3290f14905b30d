"""How the host's time and memory grow with the size of a job, where they could grow too fast.

Each case prepares a job of a given size, and returns the work to be measured.
"""

from __future__ import annotations

import gc
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from ..driver import ConcatPE, Device, Program, SplitPE
from .loading import load_steps

Work = Callable[[], object]

FACTOR = 10
RATIO_LIMIT = 15
"""A job of ``FACTOR`` times the size may cost this many times as much."""

REPEATS = 3


class Case(NamedTuple):
    name: str
    size: int
    prepare: Callable[[Device, int], Work]


def _concat(device: Device, pixels: int) -> Work:
    arrays = [np.ones((pixels, count), np.float16) for count in (3, 1)]
    return lambda: device.concat(arrays, axis=1).numpy()


def _from_address(device: Device, count: int) -> Work:
    live = [device.empty(64, np.uint8) for _ in range(count)]
    return lambda: [device.from_address(x.device_address, 64, np.uint8) for x in live]


def _allocations_past_holes(device: Device, count: int) -> Work:
    # Every other tensor is freed at once, and leaves a hole too small for the new ones.
    between_holes = [device.empty(64, np.uint8) for _ in range(2 * count)][::2]
    return lambda: [device.empty(256, np.uint8) for _ in between_holes]


def _writes_during_run(device: Device, count: int) -> Work:
    data = np.zeros(8, np.uint8)
    others = [device.tensor(data) for _ in range(count)]
    program = Program(device, [ConcatPE(device, inputs=[device.tensor(data)]) for _ in others])
    program.apply()
    program.dispatch(wait=False)  # A simulator's run lasts until someone waits for it.

    def work() -> object:
        for other in others:
            other.write(data)
        return program

    return work


def _split(device: Device, count: int) -> Work:
    x = device.tensor(np.zeros((1, count), np.uint8), lod=[[0] * count + [1]])

    def work() -> object:
        pe = SplitPE(device, input=x, axis=1, num=count)
        pe.apply()
        pe.dispatch()
        return pe

    return work


def _model(device: Device, nodes: int) -> Work:
    from ..model import compile_model
    from .networks import shuffles

    return partial(compile_model, shuffles(nodes), engine=device.parameters, min_bytes=0)


CASES = [
    Case("A concat of N pixels, copied in and out", 1 << 15, _concat),
    Case("from_address on each of N live tensors", 1000, _from_address),
    Case("N allocations past N small holes", 1000, _allocations_past_holes),
    Case("N unrelated writes during a run of N PEs", 300, _writes_during_run),
    Case("A split N ways with a LoD of N entries", 500, _split),
    Case("Loading a saved executable of N steps", 300, load_steps),
]
if find_spec("onnx_ir"):  # The onnx extra is installed.
    CASES.append(Case("Planning a model of N nodes", 1000, _model))


def measure_growth(case: Case, open_device: Callable[[], Device]) -> dict[str, Any]:
    """Return the cost at two sizes: the best processor time, and the peak of Python's heap."""

    def cost(size: int, meter: Callable[[Work], float]) -> float:
        with open_device() as device:
            return meter(case.prepare(device, size))

    sizes = case.size, FACTOR * case.size
    rounds = [[cost(size, seconds_of) for size in sizes] for _ in range(REPEATS)]
    seconds = [min(times) for times in zip(*rounds)]
    memory = [int(cost(size, peak_bytes)) for size in sizes]
    return {
        "name": case.name,
        "sizes": sizes,
        "seconds": [round(each, 5) for each in seconds],
        "memory_bytes": memory,
        "time_ratio": round(seconds[1] / seconds[0], 1),
        "memory_ratio": round(memory[1] / memory[0], 1),
        "limit": RATIO_LIMIT,
    }


def seconds_of(work: Work) -> float:
    """Return processor time. As in ``timeit``, the garbage collector is off."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        started = time.process_time()
        _result = work()  # Held, so that freeing it is not timed.
        return time.process_time() - started
    finally:
        if enabled:
            gc.enable()


def peak_bytes(work: Work) -> float:
    """Return the most that ``work`` adds to Python's heap at any one time."""
    gc.collect()  # This empties Python's free lists, whose objects would be reused uncounted.
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
