"""The job of loading a saved executable, for ``growth``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..driver import Device, Executable, Form, trace


def load_steps(device: Device, steps: int) -> Callable[[], object]:
    """Return the work of checking and loading a file. Each step has an output of its own."""

    def rows(d: Any, x: Any) -> dict[str, Any]:
        return {f"row {k}": d.copy(x[k]) for k in range(steps)}

    inputs = {"x": Form((steps, 64), np.dtype(np.uint8))}
    executable = trace(rows, inputs, engine=device.parameters)
    assert sum(len(run.names) for run in executable.runs) == steps
    content = executable.to_bytes()
    return lambda: device.load(Executable.from_bytes(content))
