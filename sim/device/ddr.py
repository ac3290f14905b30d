"""When a board's DDR serves each burst. ``ddr.h`` is the same model, for the compiled engine.

On a PYNQ-Z2, a read of 64 bytes from a closed row takes 14 clocks of the DRAM to open the row and
16 for its four atoms. A second read, 16 KiB further on, finds another row open in the same bank,
and ends 30 clocks after the first. From the next bank it would have opened its row meanwhile, and
ended after 17.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...abi import ddr

NEVER = (1 << 64) - 1
"""The cycle at which a burst is due until the controller has decided."""

_PS_PER_SECOND = 10**12
_PS_PER_NS = 1000


class DdrSettings(NamedTuple):
    """Two sizes in bytes, then durations in picoseconds, so that both models count exactly."""

    atom_bytes: int
    row_bytes: int
    cycle: int
    read_atom: int
    write_atom: int
    open_row: int
    row_command: int
    write_recovery: int
    to_writing: int
    to_reading: int
    refresh: int
    refresh_interval: int
    read_path: int
    write_path: int

    @classmethod
    def of(cls, memory: ddr.Ddr, port_hz: int) -> DdrSettings:
        def picoseconds(clocks: float) -> int:
            return round(clocks * _PS_PER_SECOND / memory.clock_hz)

        return cls(
            atom_bytes=memory.atom_bytes,
            row_bytes=memory.row_bytes,
            cycle=round(_PS_PER_SECOND / port_hz),
            read_atom=picoseconds(ddr.READ_ATOM_CLOCKS),
            write_atom=picoseconds(ddr.WRITE_ATOM_CLOCKS),
            open_row=picoseconds(ddr.OPEN_ROW_CLOCKS),
            row_command=picoseconds(ddr.ROW_COMMAND_CLOCKS),
            write_recovery=picoseconds(ddr.WRITE_RECOVERY_CLOCKS),
            to_writing=picoseconds(ddr.TO_WRITING_CLOCKS),
            to_reading=picoseconds(ddr.TO_READING_CLOCKS),
            refresh=picoseconds(memory.refresh_clocks),
            refresh_interval=picoseconds(memory.refresh_interval),
            read_path=picoseconds(ddr.CAS_CLOCKS) + ddr.READ_PATH_NS * _PS_PER_NS,
            write_path=ddr.WRITE_PATH_NS * _PS_PER_NS,
        )


class Reply(Protocol):
    due: int
    """The cycle of a read's first beat, or of a write's response."""


@dataclass(eq=False)
class _WaitingBurst:
    arrival: int
    row: int
    atoms: int
    delay: int
    reply: Reply | None
    """``None`` once it has been given its cycle."""


@dataclass
class _Bank:
    open_row: int | None = None
    closable: int = 0
    """When its last burst, and the recovery from it, ends."""


class DdrController:
    """Decides the cycle of each burst's reply. It holds no data."""

    def __init__(self, settings: DdrSettings, cycle: int) -> None:
        self._settings = settings
        self._reads: list[_WaitingBurst] = []
        self._writes: list[_WaitingBurst] = []
        self._banks = [_Bank() for _ in range(ddr.BANKS)]
        self._bus_free = cycle * settings.cycle
        self._next_refresh = self._bus_free + settings.refresh_interval
        self._writing = False
        self._atoms_this_turn = 0

    def submit(self, cycle: int, span: range, reply: Reply, delay: int, *, write: bool) -> None:
        """Take a burst over the addresses of ``span``, and later set ``reply.due``.

        The reply is ``delay`` cycles later than the DDR would have it.
        """
        settings, start, stop = self._settings, span.start, span.stop
        now = cycle * settings.cycle
        atoms = (stop - 1) // settings.atom_bytes - start // settings.atom_bytes + 1
        reply.due = NEVER
        burst = _WaitingBurst(now, start // settings.row_bytes, atoms, delay, reply)
        if write:
            self._writes.append(burst)
            self._post_writes(now)
        else:
            self._reads.append(burst)

    def clock(self, cycle: int) -> None:
        """Start all that can start during ``cycle``."""
        now = cycle * self._settings.cycle
        self._bus_free = max(self._bus_free, now)
        while self._bus_free < now + self._settings.cycle:
            if self._next_refresh <= self._bus_free:
                self._refresh()
            elif self._reads or self._writes:
                self._turn_if_due()
                self._serve()
            else:
                break

    def _refresh(self) -> None:
        self._bus_free += self._settings.refresh
        self._next_refresh += self._settings.refresh_interval
        self._banks = [_Bank(closable=self._bus_free) for _ in self._banks]

    def _turn_if_due(self) -> None:
        ours, theirs = (self._writes, self._reads) if self._writing else (self._reads, self._writes)
        if theirs and (not ours or self._atoms_this_turn >= ddr.TURN_ATOMS):
            self._writing, self._atoms_this_turn = not self._writing, 0
            settings = self._settings
            self._bus_free += settings.to_writing if self._writing else settings.to_reading

    def _serve(self) -> None:
        settings = self._settings
        queue = self._writes if self._writing else self._reads
        burst = min(queue, key=self._start)
        queue.remove(burst)
        start = self._start(burst)
        bank = self._banks[burst.row % ddr.BANKS]
        bank.open_row = burst.row
        self._atoms_this_turn += burst.atoms
        if self._writing:
            self._bus_free = start + burst.atoms * settings.write_atom
            bank.closable = self._bus_free + settings.write_recovery
            self._answer(burst, start + settings.write_path)
            self._post_writes(start)
        else:
            self._bus_free = bank.closable = start + burst.atoms * settings.read_atom
            self._answer(burst, self._bus_free + settings.read_path)

    def _start(self, burst: _WaitingBurst) -> int:
        """Return when the first atom of ``burst`` would move, if it were served next."""
        bank = self._banks[burst.row % ddr.BANKS]
        if bank.open_row == burst.row:
            return self._bus_free
        opened = max(burst.arrival, bank.closable) + self._settings.open_row
        return max(opened, self._bus_free + self._settings.row_command)

    def _post_writes(self, now: int) -> None:
        atoms = 0
        for burst in self._writes:
            atoms += burst.atoms
            if atoms > ddr.POSTED_ATOMS:
                break
            self._answer(burst, now + self._settings.write_path)

    def _answer(self, burst: _WaitingBurst, time: int) -> None:
        if burst.reply is not None:
            burst.reply.due = -(-time // self._settings.cycle) + burst.delay
            burst.reply = None
