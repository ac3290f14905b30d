"""What the host pays: for a dispatch, and for simulating."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from ..driver import ConcatPE, Device, open_device, trace
from ..sim.progress import ProgressOption
from .growth import Work, seconds_of
from .instant import InstantEngine

REGISTER_ACCESS_LIMIT = 6
PYTHON_CALL_LIMIT = 60

SPEED_PIXELS = {"cxxrtl": 200_000, "amaranth": 300}
"""The size of the concat on which each simulator is timed."""

RUNS = 400


def _rgb_and_mask(device: Device, pixels: int) -> ConcatPE:
    """Return a concat of about ``pixels`` cycles, ready to dispatch."""
    rng = np.random.default_rng(0)
    arrays = (rng.integers(1 << 16, size=(pixels, count), dtype=np.uint16) for count in (3, 1))
    inputs = [device.tensor(array.view(np.float16)) for array in arrays]
    pe = ConcatPE(device, inputs=inputs, axis=1)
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
    backend_frame: FrameType | None = None

    def watch(frame: FrameType, event: str, argument: object) -> None:
        nonlocal accesses, calls, backend_frame
        if event == "call" and backend_frame is None:
            calls += 1
            if frame.f_locals.get("self") is backend:
                backend_frame = frame
                if frame.f_code.co_name in ("read_register", "write_register"):
                    accesses += 1
        elif event == "return" and frame is backend_frame:
            backend_frame = None

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        function()
    finally:
        sys.setprofile(previous)
    return accesses, calls


def measure_simulators(progress: ProgressOption) -> dict[str, float]:
    """Return cycles per second of processor time for a busy engine."""
    speeds = {}
    for name, pixels in SPEED_PIXELS.items():
        with open_device(name, progress=progress) as device:
            seconds = _best_seconds(_rgb_and_mask(device, pixels).dispatch, rounds=3)
            speeds[name] = device.stats.cycles / seconds
    return {
        **{f"{name}_cycles_per_second": round(speed) for name, speed in speeds.items()},
        "ratio": round(speeds["cxxrtl"] / speeds["amaranth"]),
    }


def measure_driver_times() -> dict[str, float]:
    """Return the driver's microseconds for one small concat in each way, engine aside."""
    with Device(InstantEngine()) as device:
        pes = [_rgb_and_mask(device, 8) for _ in range(2)]
        x, y = pes[0].param.inputs
        executable = trace(lambda d, x, y: {"z": d.concat([x, y], axis=1)}, {"x": x, "y": y})
        # Two take turns, so that each run has to set the engine's registers.
        ways: dict[str, list[Work]] = {
            "pe": [pe.dispatch for pe in pes],
            "executable": [device.load(executable).dispatch for _ in range(2)],
            "repeated_call": [partial(device.concat, pe.param.inputs, axis=1) for pe in pes],
        }
        return {name: _microseconds_each(works * (RUNS // 2)) for name, works in ways.items()}


def _microseconds_each(works: Sequence[Work]) -> float:
    def run_all() -> None:
        for work in works:
            work()

    return round(1e6 * _best_seconds(run_all, rounds=15) / len(works), 1)


def _best_seconds(work: Work, *, rounds: int) -> float:
    return min(seconds_of(work) for _ in range(rounds))
