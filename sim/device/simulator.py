"""The back end that both simulators share."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, Literal, Protocol

from ...abi.cores import CoreParameters
from ...abi.parameters import require_choice
from ...abi.registers import START
from ...driver.backend import Backend, Buffer
from ...driver.errors import DeviceError
from ...driver.memory.region import Region
from ..errors import ProtocolError
from ..options import require_integer
from ..progress import ProgressReporter
from .board import SimulatedBoard
from .harness import ANSWER, REQUEST, Activity
from .machine import Machine, Stretch
from .memory import Conditions, Failure, MemoryTiming

__all__ = ["SimulatorBackend"]

RESET_CYCLES = 4
ANSWER_CYCLES = 64
"""The control port has this long to answer."""

SILENT_CYCLES = 200_000
"""An engine that leaves a willing memory alone for this long, plus a core's timeout, has hung."""

_FIRST_STRIDE = 16
_VALIDS = sum(map(REQUEST.mask, ("ar", "aw", "w")))
_ANSWERED = ANSWER.mask("r") | ANSWER.mask("b")


class Observer(Protocol):
    def clocked(self, activity: bytes) -> None:
        """Take an ``Activity`` for each cycle that has just run."""

    def writing(self, offset: int, value: int) -> None:
        """Learn of a register write before its first cycle."""


class SimulatorBackend(Backend):
    """The engine's logic and a memory model. Get one as ``open_device("sim").backend``.

    The clock runs only during register accesses, :meth:`wait` and :meth:`run`.
    """

    default_timeout = math.inf

    def __init__(
        self,
        machine: Machine,
        region: Region,
        timing: MemoryTiming,
        progress: ProgressReporter,
        board: SimulatedBoard | None = None,
        cores: Sequence[CoreParameters] = (),
    ) -> None:
        self.name = machine.name
        """``"amaranth"`` or ``"cxxrtl"``."""
        self.memory = region.array
        """All of device memory, as bytes."""
        self.memory_base = region.address
        """The bus address of ``memory[0]``."""
        self.cycle = 0
        """Clocks since the device was opened."""
        self.interrupt = False
        """The engine's interrupt line."""
        self.running = False
        """Whether a run has been started, and has not yet raised the interrupt."""
        self.cores = tuple(cores)
        self.abort_timeout = machine.abort_timeout
        self._machine, self._region, self._progress = machine, region, progress
        self._observers: list[Observer] = []
        self._lock = threading.RLock()
        self._closed = False
        self._breach: ProtocolError | None = None
        self._conditions = Conditions()
        if board is not None:
            self.board, self.clock_hz = board
            self._conditions = Conditions(ddr=board.ddr)
        self._change(timing=timing)
        self.reset()

    def read_register(self, offset: int) -> int:
        with self._exclusive():
            return self._access(offset, ar=1)

    def write_register(self, offset: int, value: int) -> None:
        with self._exclusive():
            for observer in self._observers:
                observer.writing(offset, value)
            if offset == START.offset:
                self.running = True
            self._access(offset, aw=1, w=1, data=value)
            self._clock(1)  # So that ``interrupt`` shows the write's effect.

    def wait(self, timeout: float) -> bool:
        """Return False also if no run is under way or, with no ``timeout``, the engine hangs."""
        deadline, silent = time.monotonic() + timeout, 0
        core_silence = max((core.timeout_clocks for core in self.cores or ()), default=0)
        for activity in self._advance(math.inf, until=Activity.INTERRUPT):
            timing, frozen = self._conditions.timing, self._conditions.frozen
            bus_was_used = bool(activity.strip(b"\0"))
            silent = 0 if frozen or bus_was_used else silent + len(activity)
            patience = SILENT_CYCLES + timing.read_latency + timing.write_latency + timing.jitter
            if activity[-1] & Activity.INTERRUPT:
                return True
            hung = timeout == math.inf and silent > patience + core_silence
            if hung or not self.running or time.monotonic() >= deadline:
                break
        return False

    def allocate(self, nbytes: int) -> Buffer:
        return self._region.allocate(nbytes)

    def wrap(self, buffer: object) -> Buffer:
        return self._region.wrap(buffer)

    def map(self, address: int, nbytes: int) -> Buffer:
        return self._region.map(address, nbytes)

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._machine.close()
                self._check_waveform()

    def run(self, cycles: int) -> None:
        """Advance the clock."""
        require_integer("cycles", cycles, 0, 1 << 62)
        for _ in self._advance(int(cycles)):
            pass

    def reset(self) -> None:
        """Reset the engine and the bus, dropping open bursts. Memory keeps its contents."""
        with self._exclusive():
            self._breach, self.running = None, False
            self._clock(RESET_CYCLES, reset=True)
            self._clock(1)

    def configure(self, **timing: Any) -> None:
        """Change ``read_latency``, ``write_latency``, ``jitter``, ``stall`` or ``seed``.

        Random stalls start afresh from the seed.
        """
        known = [field.name for field in fields(MemoryTiming)]
        if unknown := sorted(timing.keys() - known):
            raise TypeError(f"there is no timing option {unknown[0]!r}; there are {known}")
        changed = replace(self._conditions.timing, **timing)
        if self.board is not None:
            changed.require_default_latencies()
        self._change(timing=changed)

    def fail(self, kind: Literal["read", "write"], start: int, stop: int) -> None:
        """Answer with SLVERR for each word that overlaps bus addresses ``start`` up to ``stop``."""
        require_choice("kind", kind, ("read", "write"))
        require_integer("start", start, 0, 1 << 62)
        require_integer("stop", stop, int(start) + 1, 1 << 63)
        failure = Failure(kind == "write", int(start), int(stop))
        self._change(failures=(*self._conditions.failures, failure))

    def clear_faults(self) -> None:
        """Undo every :meth:`fail`."""
        self._change(failures=())

    def freeze(self) -> None:
        """Stall every channel of the memory until :meth:`thaw`."""
        self._change(frozen=True)

    def thaw(self) -> None:
        self._change(frozen=False)

    def _change(self, **conditions: Any) -> None:
        with self._exclusive():
            self._conditions = replace(self._conditions, **conditions)
            self._machine.configure(self._conditions)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._lock, _ctrl_c_deferred():
            if self._closed:
                raise DeviceError("the simulated device is closed")
            yield
            self._check_waveform()

    def _check_waveform(self) -> None:
        if self._machine.waveform is not None:
            self._machine.waveform.check()

    def _advance(self, cycles: float, until: int = 0) -> Iterator[bytes]:
        """Run in strides, between which Ctrl-C, deadlines and other threads get their turn."""
        done, stride = 0, _FIRST_STRIDE
        self._progress.start()
        try:
            while done < cycles:
                with self._exclusive():
                    activity = self._clock(int(min(stride, cycles - done)), until=until).activity
                done, stride = done + len(activity), min(4 * stride, self._machine.stride)
                self._progress.update(f"simulated {done:,} cycles")
                yield activity
        finally:
            self._progress.finish()

    def _clock(self, cycles: int, **pins: Any) -> Stretch:
        if self._breach is not None:
            raise self._breach
        try:
            stretch = self._machine.run(cycles, **pins)
            self.cycle += len(stretch.activity)
            self.interrupt = bool(stretch.activity[-1] & Activity.INTERRUPT)
            if self.interrupt:
                self.running = False
            if self.interrupt and stretch.open_bursts:
                raise ProtocolError(f"the engine is done with {stretch.open_bursts} bursts open")
        except ProtocolError as breach:
            self._breach = breach
            raise
        for observer in self._observers:
            observer.clocked(stretch.activity)
        return stretch

    def _access(self, offset: int, **request: int) -> int:
        bits = REQUEST.pack(address=offset, **request)
        for _ in range(ANSWER_CYCLES):
            answer = self._clock(1, request=bits).answer
            if answer & _ANSWERED:
                return ANSWER.unpack(answer)["data"]
            bits &= ~(answer & _VALIDS)  # Each READY has the position of its VALID.
        raise ProtocolError(f"the control port did not answer an access to offset {offset:#x}")


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Hold Ctrl-C back for a moment: in the middle of a cycle it would wreck the simulation."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    caught = []
    signal.signal(signal.SIGINT, lambda *arguments: caught.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(*caught[0])
