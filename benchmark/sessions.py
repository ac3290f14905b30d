"""What the host pays for a model: in a Session, and in plain onnxruntime. Needs the onnx extra."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..driver import Device
from ..model import Session, runtime
from .instant import InstantEngine
from .networks import detector


def measure_sessions(runs: int) -> list[dict[str, Any]]:
    """Time a float and an int8 network, each side with one thread and all its optimisations.

    The engine takes no time here, so a Session's time is the host's parts and the driver.
    """
    return [_measure(name, int8, runs) for name, int8 in (("float", False), ("int8", True))]


def _measure(name: str, int8: bool, runs: int) -> dict[str, Any]:
    model = detector(int8=int8)
    feed = {"image": np.random.default_rng(0).random((1, 3, 256, 256), np.float32)}
    options = runtime.lightweight_options()
    options.enable_cpu_mem_arena = True  # As onnxruntime has it by default.
    plain = runtime.start(model.SerializeToString(), options)
    with Device(InstantEngine()) as device:
        session = Session(model, device)
        # They take turns, so that a busy machine slows both.
        sides = [partial(side.run, None, feed) for side in (session, plain)]
        times = [[_seconds(side) for side in sides] for _ in range(runs)]
    ours, theirs = np.min(times, axis=0).tolist()
    executable = session.compiled.executable
    return {
        "name": name,
        "session_milliseconds": round(1e3 * ours, 2),
        "onnxruntime_milliseconds": round(1e3 * theirs, 2),
        "ratio": round(ours / theirs, 2),
        "doorbells": len(executable.runs),
        "estimated_cycles": executable.cycles,
    }


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
