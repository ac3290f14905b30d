"""What the host pays: for a dispatch, and for simulating."""

from __future__ import annotations

import sys
import time
import tracemalloc
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ...driver import ConcatPE, Device, open_device
from ..progress import ProgressOption

REGISTER_ACCESS_LIMIT, PYTHON_CALL_LIMIT = 6, 60
SPEED_PIXELS = {"cxxrtl": 200_000, "amaranth": 300}
SCALING_PIXELS = 1 << 16


def _rgb_and_mask(device: Device, pixels: int) -> ConcatPE:
    """Return a concat of about ``pixels`` cycles, ready to dispatch."""
    rng = np.random.default_rng(0)
    arrays = (rng.integers(1 << 16, size=(pixels, count), dtype=np.uint16) for count in (3, 1))
    pe = ConcatPE(device, inputs=[device.tensor(a.view(np.float16)) for a in arrays], axis=1)
    pe.apply()
    return pe


def measure_dispatch(device: Device) -> dict[str, Any]:
    """Count for a small and a large tensor; each count is the worse of a first and a later run."""
    sizes = []
    for pixels in 8, 1 << 15:
        pe = _rgb_and_mask(device, pixels)
        counts = [_count_calls(pe.dispatch, device.backend) for _ in range(2)]
        accesses, calls = map(max, zip(*counts))
        sizes.append({"bytes": 8 * pixels, "register_accesses": accesses, "python_calls": calls})
    limits = {"register_accesses": REGISTER_ACCESS_LIMIT, "python_calls": PYTHON_CALL_LIMIT}
    return {"sizes": sizes, "limits": limits}


def _count_calls(function: Callable[[], object], backend: object) -> tuple[int, int]:
    """Return the register accesses and the Python calls that ``function`` makes.

    A call into ``backend`` counts once: what lies behind it is the simulator, not the driver.
    """
    accesses = calls = 0
    inside: FrameType | None = None

    def watch(frame: FrameType, event: str, argument: object) -> None:
        nonlocal accesses, calls, inside
        if event == "call" and inside is None:
            calls += 1
            if frame.f_locals.get("self") is backend:
                inside = frame
                accesses += frame.f_code.co_name in ("read_register", "write_register")
        elif event == "return" and frame is inside:
            inside = None

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        function()
    finally:
        sys.setprofile(previous)
    return accesses, calls


def measure_simulators(progress: ProgressOption) -> dict[str, float]:
    """Return cycles per second of processor time for a busy engine, the best of three runs."""
    speeds = {}
    for name, pixels in SPEED_PIXELS.items():
        with open_device(name, progress=progress) as device:
            pe, seconds = _rgb_and_mask(device, pixels), []
            for _ in range(3):
                started = time.process_time()
                pe.dispatch()
                seconds.append(time.process_time() - started)
            speeds[name] = device.stats.cycles / min(seconds)
    return {
        **{f"{name}_cycles_per_second": round(speed) for name, speed in speeds.items()},
        "ratio": round(speeds["cxxrtl"] / speeds["amaranth"]),
    }


def measure_scaling(progress: ProgressOption) -> dict[str, Any]:
    """Compare a tensor with one ten times its size, from copying it in to reading the result."""
    small, large = (_cost(size, progress) for size in (SCALING_PIXELS, 10 * SCALING_PIXELS))
    return {
        "sizes": [small, large],
        "time_ratio": round(large["seconds"] / small["seconds"], 1),
        "memory_ratio": round(large["memory_bytes"] / small["memory_bytes"], 1),
    }


def _cost(pixels: int, progress: ProgressOption) -> dict[str, float]:
    """Memory is the peak of Python's and numpy's heap, plus the device memory that was used."""
    with open_device("cxxrtl", progress=progress) as device:
        _rgb_and_mask(device, 8).dispatch()
        tracemalloc.start()
        try:
            started = time.process_time()
            pe = _rgb_and_mask(device, pixels)
            pe.dispatch()
            output: Any = pe.param.output
            output.numpy()
            seconds, heap = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        used = sum(tensor.nbytes for tensor in (*pe.param.inputs, output))
    return {"bytes": 8 * pixels, "seconds": round(seconds, 4), "memory_bytes": heap + used}
