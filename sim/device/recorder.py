"""Record a simulated device's bus, and sort what crossed it by step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any

import numpy as np

from ...abi import registers
from ...abi.commands import STREAM_COMMAND
from ...abi.descriptors import BODIES, BODY_BITS, DESCRIPTOR_WORD, Kind, Operator
from ...driver.errors import DeviceError
from .harness import Activity
from .simulator import SimulatorBackend
from .timeline import Cycles, StepActivity, Timeline

__all__ = ["record"]

_UNITS = {int(operator): operator.name.lower() for operator in Operator}


@contextmanager
def record(device: Any, names: Sequence[str] | None = None) -> Iterator[Timeline]:
    """Yield a timeline that is filled in with each run of a simulated ``device`` in the block.

    Steps are labelled with their number and units, or in order with ``names``.
    """
    backend = getattr(device, "backend", device)
    if not isinstance(backend, SimulatorBackend):
        raise ValueError(
            f'a timeline needs a simulated device such as "sim", not {type(backend).__name__}'
        )
    if isinstance(names, str):
        raise TypeError(f"names must be a list with a name for each step, not {names!r}")
    recorder = _Recorder(backend, [str(name) for name in names or ()])
    backend._observers.append(recorder)
    try:
        yield recorder.timeline
    finally:
        backend._observers.remove(recorder)
        recorder.end_run()


class _Recorder:
    def __init__(self, backend: SimulatorBackend, names: list[str]) -> None:
        self.timeline = Timeline()
        self._backend, self._names = backend, names
        self._activity: bytearray | None = None
        self._units: list[str] = []

    def clocked(self, activity: bytes) -> None:
        if self._activity is not None and not self._done():
            self._activity += activity

    def writing(self, offset: int, value: int) -> None:
        if self._done() or offset == registers.START.offset:
            self.end_run()
        if offset == registers.START.offset:
            self._units = list(self._listed_units(value))
            self._activity = bytearray()

    def end_run(self) -> None:
        if self._activity is None:
            return
        activity, self._activity = np.frombuffer(self._activity, np.uint8), None
        if (ends := _when(activity, Activity.INTERRUPT)).size:
            activity = activity[: ends[0]]
            # The engine's own count leaves out the cycles in which the doorbell was written.
            with suppress(DeviceError):
                cycles = self._backend.read_register(registers.CYCLES.offset)
                activity = activity[max(len(activity) - cycles, 0) :]

        timeline, origin = self.timeline, self.timeline.cycles
        reads = _by_step(activity, Activity.READ, Activity.READ_STEP)
        writes = _by_step(activity, Activity.WRITE, Activity.WRITE_STEP)
        for unit, read, write in zip(self._units, reads, writes):
            number = len(timeline.steps)
            name = self._names[number] if number < len(self._names) else f"{number} {unit}"
            timeline.steps.append(StepActivity(name, origin + read, origin + write))
        fetches = origin + _when(activity, Activity.FETCH)
        timeline.fetches = np.concatenate([timeline.fetches, fetches])
        core_beats = origin + _when(activity, Activity.CORE)
        timeline.core_beats = np.concatenate([timeline.core_beats, core_beats])
        timeline.cycles += len(activity)

    def _done(self) -> bool:
        return bool(self._activity and self._activity[-1] & Activity.INTERRUPT)

    def _listed_units(self, list_bytes: int) -> Iterator[str]:
        """Name the unit of each descriptor that the engine is about to fetch."""
        backend = self._backend
        high, low = (
            backend.read_register(r.offset) for r in (registers.LIST_HIGH, registers.LIST_LOW)
        )
        try:
            words = backend.map(high << 32 | low, list_bytes // 8 * 8).array.view("<u8")
        except ValueError:
            return
        steps: list[dict[str, int]] = []
        for word in map(DESCRIPTOR_WORD.unpack, words.tolist()):
            if word["kind"] == Kind.STEP:
                steps.append({**BODIES[Kind.STEP].unpack(word["body"]), "command": 0})
            elif word["kind"] == Kind.COMMAND and steps:
                steps[-1]["command"] = steps[-1]["command"] << BODY_BITS | word["body"]
        yield from map(self._label, steps)

    def _label(self, step: dict[str, int]) -> str:
        unit = _UNITS.get(step["operator"], "invalid")
        if step["operator"] == Operator.STREAM:
            digest = STREAM_COMMAND.unpack(step["command"])["digest"]
            names = (core.name for core in self._backend.cores or () if core.digest == digest)
            unit = f"core {next(names, 'unknown')}"
        return f"{unit}, convert" if step["conversion_source"] else unit


def _when(activity: Any, flag: Activity) -> Cycles:
    return np.flatnonzero(activity & int(flag)).astype(np.int64)


def _by_step(activity: Any, beat: Activity, end: Activity) -> Iterator[Cycles]:
    """Yield each step's beats. Steps that a fault kept from starting have none."""
    beats = _when(activity, beat)
    yield from np.split(beats, np.searchsorted(beats, _when(activity, end), side="right"))
    yield from repeat(beats[:0])
