"""What the host pays: for a dispatch, and for simulating."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any

import numpy as np

from ... import driver
from ...driver import Device
from ...driver.backend import Backend
from ..backends import open_cxxrtl
from ..progress import ProgressOption
from .growth import Work, seconds_of

REGISTER_ACCESS_LIMIT, PYTHON_CALL_LIMIT = 6, 60
SPEED_PIXELS = {"cxxrtl": 200_000, "amaranth": 300}
DISPATCHES = 1000
OTHER = "streampe_other"
"""The name under which another version is imported."""


def _rgb_and_mask(package: Any, device: Device, pixels: int) -> Any:
    """Return a concat of about ``pixels`` cycles, ready to dispatch."""
    rng = np.random.default_rng(0)
    arrays = (rng.integers(1 << 16, size=(pixels, count), dtype=np.uint16) for count in (3, 1))
    inputs = [device.tensor(array.view(np.float16)) for array in arrays]
    pe = package.ConcatPE(device, inputs=inputs, axis=1)
    pe.apply()
    return pe


def measure_dispatch(device: Device) -> dict[str, Any]:
    """Count for a small and a large tensor; each count is the worse of a first and a later run."""
    sizes = []
    for pixels in 8, 1 << 15:
        pe = _rgb_and_mask(driver, device, pixels)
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
    """Return cycles per second of processor time for a busy engine."""
    speeds = {}
    for name, pixels in SPEED_PIXELS.items():
        with driver.open_device(name, progress=progress) as device:
            (speeds[name],) = _cycles_per_second([(driver, device)], pixels)
    return {
        **{f"{name}_cycles_per_second": round(speed) for name, speed in speeds.items()},
        "ratio": round(speeds["cxxrtl"] / speeds["amaranth"]),
    }


def measure_dispatch_time(drivers: Sequence[Any] = (driver,)) -> list[float]:
    """Return the microseconds that each ``driver`` package spends on a dispatch, engine aside."""
    with ExitStack() as stack:
        works = []
        for package in drivers:
            backend = _Replay(open_cxxrtl())
            device = stack.enter_context(package.Device(backend))
            pes = [_rgb_and_mask(package, device, 8) for _ in range(2)]
            for pe in pes:
                pe.dispatch()
            backend.replaying = True
            works.append(partial(_dispatch_all, pes * (DISPATCHES // 2)))
        return [round(1e6 * seconds / DISPATCHES, 1) for seconds in _best_seconds(works, 15)]


def measure_beside(folder: str) -> dict[str, Any]:
    """Compare with another version of streampe's source. Each pair is ours, then theirs."""
    with _imported(folder), ExitStack() as stack:
        drivers = driver, import_module(f"{OTHER}.driver")
        simulators = open_cxxrtl, import_module(f"{OTHER}.sim.backends").open_cxxrtl
        devices = [(d, stack.enter_context(d.Device(sim()))) for d, sim in zip(drivers, simulators)]
        speeds = _cycles_per_second(devices, SPEED_PIXELS["cxxrtl"])
        return {
            "dispatch_microseconds": measure_dispatch_time(drivers),
            "cxxrtl_cycles_per_second": list(map(round, speeds)),
        }


@contextmanager
def _imported(folder: str) -> Iterator[None]:
    path = Path(folder).resolve()
    if not (path / "sim" / "backends.py").is_file():
        raise ValueError(f"{folder} is not the root of a streampe source tree")
    with TemporaryDirectory() as links:
        # By a link on the path, because a process of its own elaborates that version's logic.
        Path(links, OTHER).symlink_to(path)
        sys.path.append(links)
        try:
            yield
        finally:
            sys.path.remove(links)
            for name in [name for name in sys.modules if name.partition(".")[0] == OTHER]:
                del sys.modules[name]


class _Replay:
    """A simulator until ``replaying``; then an engine that answers as it last did, at once."""

    def __init__(self, backend: Backend) -> None:
        self.replaying = False
        self._backend = backend
        self._registers: dict[int, int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def read_register(self, offset: int) -> int:
        if not (self.replaying and offset in self._registers):
            self._registers[offset] = self._backend.read_register(offset)
        return self._registers[offset]

    def write_register(self, offset: int, value: int) -> None:
        if not self.replaying:
            self._backend.write_register(offset, value)

    def wait(self, timeout: float) -> bool:
        return self.replaying or self._backend.wait(timeout)


def _dispatch_all(pes: Sequence[Any]) -> None:
    for pe in pes:
        pe.dispatch()


def _cycles_per_second(devices: Sequence[tuple[Any, Device]], pixels: int) -> list[float]:
    pes = [_rgb_and_mask(package, device, pixels) for package, device in devices]
    seconds = _best_seconds([pe.dispatch for pe in pes], 3)
    return [device.stats.cycles / each for (_, device), each in zip(devices, seconds)]


def _best_seconds(works: Sequence[Work], rounds: int) -> list[float]:
    """They take turns, so that each meets the same load."""
    return [min(times) for times in zip(*([*map(seconds_of, works)] for _ in range(rounds)))]
