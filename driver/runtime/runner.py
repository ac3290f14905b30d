"""Start, await and stop runs, and keep the host away from memory that the engine may touch."""

from __future__ import annotations

import atexit
import threading
from contextlib import suppress

from ...abi import registers
from ...abi.registers import FAULT_DESCRIPTIONS, Fault
from ..backend import Backend
from ..errors import DeviceError
from ..memory.block import Memory
from .failures import FailedWrites
from .identify import identify
from .job import Job, Stats

_STATUS, _CONTROL = registers.STATUS.offset, registers.CONTROL.offset
_BUSY, _DONE, _WRAPPED, _FAULT = map(
    registers.STATUS.layout.mask, ("busy", "done", "wrapped", "fault")
)
_ACKNOWLEDGE, _ABORT = map(registers.CONTROL.layout.mask, ("acknowledge", "abort"))

_UNKNOWN = -1
"""In the register cache: equal to no value, so the register is written at the next start."""

_DEAD_BUS = (
    "the memory bus is dead: the engine cannot finish its open bursts, so the run's buffers "
    "are kept out of use until it does; if it never does, restart the board"
)

_unfinished: set[Runner] = set()
"""Keeps a run's memory allocated even when the user drops the device."""


class Runner:
    """Owns the engine's registers. At most one job runs; ``lock`` guards the back end.

    An exception may arrive at any line, as Ctrl-C does. So a job is recorded before its doorbell,
    and stays recorded until the engine is seen idle. ``_must_stop`` is set wherever an exception
    would leave the engine's state in doubt: the next caller then aborts the job, and does not
    wait for it.
    """

    def __init__(self, backend: Backend, timeout: float) -> None:
        self.backend, self.timeout = backend, timeout
        self.parameters = identify(backend)
        self.lock = threading.RLock()
        self.closed = False
        self.failed_writes = FailedWrites()
        self._job: Job | None = None
        self._must_stop = False
        self._status = 0
        """STATUS at the end of the last run."""
        self._stats: Stats | None = Stats()
        """The last run's counters, or None until they have been read."""

        has_earlier_run = backend.read_register(_STATUS) & (_BUSY | _DONE)
        if has_earlier_run and not self._abort_engine():
            raise DeviceError(
                "the engine is busy with an earlier program's run and cannot be stopped, "
                "because its memory bus is dead; restart the board"
            )
        self._register_cache = {
            register.offset: backend.read_register(register.offset)
            for register in registers.REGISTERS
            if register.access == "rw" and register is not registers.CORE_DATA
        }
        """What the address registers hold, so that unchanged ones are not written again."""

    def require_open(self) -> None:
        if self.closed:
            raise DeviceError("the device is closed")

    def run(self, job: Job, wait: bool) -> None:
        """Start ``job`` once the engine is free, and with ``wait`` wait for its end."""
        with self.lock:
            self.require_open()
            self.finish()
            self.failed_writes.raise_pending(job)
            if self.failed_writes.by_failure:
                for extent in job.addresses(job.run.needs):
                    self.failed_writes.require_defined(extent)
                for extent in job.addresses(job.run.fills):
                    self.failed_writes.mark_rewritten(extent)
            if not job.run.list_bytes:
                self._stats = Stats()
                return
            for memory in job.used:
                if memory.dirty or memory.wrapped is not None:
                    memory.flush()
            for memory in job.written:
                memory.stale = True
            try:
                self._start(job)
            except BaseException:
                self._stop_quietly()
                raise
            if wait:
                self.wait(job)

    def wait(self, job: Job) -> None:
        """Return once ``job`` is not running; raise its failure unless that has been raised."""
        with self.lock:
            if self._job is job:
                try:
                    self.finish()
                except BaseException:
                    self.failed_writes.forget(job)
                    raise
            self.failed_writes.raise_pending(job)

    def finish(self) -> None:
        """Wait until the engine is idle. A failure is recorded for ``wait``; a dead bus raises."""
        job = self._job
        if job is None:
            return
        if self._must_stop:
            self._stop(job)
            return
        try:
            succeeded = self._await_success()
            if not succeeded and self._status & _DONE and self._registers_were_reset():
                # A reset between runs cleared the window, so nothing was written: start afresh.
                self._register_cache = dict.fromkeys(self._register_cache, _UNKNOWN)
                self.backend.write_register(_CONTROL, _ACKNOWLEDGE)
                self._start(job)
                succeeded = self._await_success()
            if succeeded:
                self._must_stop = True  # Once acknowledged, the run cannot be waited for again.
                self.backend.write_register(_CONTROL, _ACKNOWLEDGE)
                self._retire(job)
                if job.keeps_stats:
                    job.stats = self.stats()
                return
            self.failed_writes.record(job, self._diagnose(job))
            self._must_stop = True
        except BaseException:
            self.failed_writes.record(
                job, DeviceError("the run was interrupted", fault=Fault.ABORTED)
            )
            self._stop_quietly()
            raise
        self._stop(job)

    def await_access(self, memory: Memory, *, write: bool) -> None:
        """Return once the host may read, or ``write``, ``memory``. The caller holds the lock."""
        self.require_open()
        job = self._job
        if job is None:
            return
        conflicting = job.lines_used if write else job.lines_written
        if conflicting.overlaps(memory.lines):
            self.finish()

    def stats(self) -> Stats:
        with self.lock:
            if self._stats is None:
                self.require_open()
                self.finish()
                counters = registers.CYCLES, registers.READ_BEATS, registers.WRITE_BEATS
                cycles, reads, writes = (self.backend.read_register(r.offset) for r in counters)
                self._stats = Stats(cycles, reads, writes, bool(self._status & _WRAPPED))
            return self._stats

    def close(self, *, abort: bool) -> None:
        """Let a run finish, or ``abort`` it, then give up the back end."""
        with self.lock:
            if self.closed:
                return
            try:
                if abort or self._must_stop:
                    self._stop_quietly()
                else:
                    if self._job is not None:
                        self.wait(self._job)
                    with suppress(DeviceError, OSError):
                        self.stats()
            finally:
                self.closed = True
                self.backend.close()

    def _start(self, job: Job) -> None:
        for offset, value in job.register_values:
            if self._register_cache[offset] != value:
                self._register_cache[offset] = _UNKNOWN  # In case the write is interrupted.
                self.backend.write_register(offset, value)
                self._register_cache[offset] = value
        _unfinished.add(self)
        self._must_stop, self._job, self._stats = True, job, None
        self.backend.write_register(registers.START.offset, job.run.list_bytes)
        self._must_stop = False

    def _await_success(self) -> bool:
        self.backend.wait(self.timeout)
        self._status = self.backend.read_register(_STATUS)
        return (self._status & (_BUSY | _DONE | _FAULT)) == _DONE

    def _retire(self, job: Job) -> None:
        """Let go of a job, now that the engine is idle."""
        for memory in job.written:
            # The user reads a wrapped array without asking us, and may flush a stale copy.
            if memory.wrapped is not None or (memory.viewed and memory.buffer.copied):
                memory.invalidate()
        self._job, self._must_stop = None, False
        _unfinished.discard(self)

    def _diagnose(self, job: Job) -> DeviceError:
        status = self._status
        code = registers.STATUS.layout.unpack(status)["fault"]
        if not status & (_BUSY | _DONE):
            return DeviceError("the engine was reset, which lost the run; dispatch again")
        step = self.backend.read_register(registers.STEP.offset)
        names = job.run.names
        where = f"descriptor {step}"
        if step < len(names):
            where += f" ({names[step]})"
        if not code and status & _BUSY:
            return DeviceError(
                f"timeout: the run was still at {where} after {self.timeout:g} s and was aborted; "
                "if it needs longer, open the device with a larger timeout",
                fault=Fault.ABORTED,
                step=step,
            )
        if code not in FAULT_DESCRIPTIONS:
            return DeviceError(f"the engine's STATUS register reads {status:#x} at {where}")
        fault = Fault(code)
        return DeviceError(f"{self._describe_fault(fault)}, at {where}", fault=fault, step=step)

    def _describe_fault(self, fault: Fault) -> str:
        if fault == Fault.TIMEOUT:
            status = self.backend.read_register(registers.CORE_STATUS.offset)
            timed_out = registers.CORE_STATUS.layout.unpack(status)["timed_out"]
            for number, core in enumerate(self.parameters.cores):
                if timed_out & (1 << number):
                    return (
                        f"the core {core.name!r} neither took nor gave a beat for its "
                        f"timeout_clocks of {core.timeout_clocks:,}, and was reset"
                    )
        return FAULT_DESCRIPTIONS[fault]

    def _registers_were_reset(self) -> bool:
        return any(
            self.backend.read_register(at) != value for at, value in self._register_cache.items()
        )

    def _stop_quietly(self) -> None:
        """Stop the run while another exception is on its way, which a dead bus must not hide."""
        if self._job is not None:
            self._must_stop = True
            with suppress(DeviceError, OSError):
                self._stop(self._job)

    def _stop(self, job: Job) -> None:
        """Abort ``job`` and retire it. If the bus is dead, raise and keep it."""
        self._register_cache = dict.fromkeys(self._register_cache, _UNKNOWN)
        if not self._abort_engine():
            raise DeviceError(_DEAD_BUS)
        self._retire(job)

    def _abort_engine(self) -> bool:
        """Abort any run and acknowledge it. Return whether the engine is idle."""
        status = self.backend.read_register(_STATUS)
        if status & _BUSY:
            self.backend.write_register(_CONTROL, _ABORT)
            self.backend.wait(self.backend.abort_timeout)
            status = self.backend.read_register(_STATUS)
        if status & _BUSY:
            return False
        self._status = status
        self.backend.write_register(_CONTROL, _ACKNOWLEDGE)
        return True


@atexit.register
def _stop_unfinished_runs() -> None:
    """Stop the engines before the operating system takes back the memory that they write."""
    for runner in list(_unfinished):
        # A daemon thread may be waiting for the run; it gives up within the timeout.
        if runner.lock.acquire(timeout=min(runner.timeout, Backend.default_timeout)):
            runner.close(abort=True)
