"""What patterns take in a board's DRAM, where reads and writes share one bus.

A run costs its whole atoms. Opening its row is hidden behind the runs in other banks, if there are
such. On a PYNQ-Z2, to write 64 bytes takes 17 clocks of the DRAM. With a stride of 16 KiB all the
runs are in one bank, and each takes 28 clocks more; with 18 KiB, one more.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product
from math import ceil
from typing import NamedTuple

from ....abi import ddr
from ....abi.descriptors import Loop, Pattern
from .runs import BURSTS_IN_FLIGHT, cells_per_run

_NS_PER_SECOND = 1e9

QUEUE_CLOCKS = 16
"""The DRAM clocks that a short read typically takes, beside opening its row."""

_TURN_CLOCKS = ddr.TURN_ATOMS * (ddr.READ_ATOM_CLOCKS + ddr.WRITE_ATOM_CLOCKS)
TURNAROUND_FACTOR = 1 + (ddr.TO_READING_CLOCKS + ddr.TO_WRITING_CLOCKS) / _TURN_CLOCKS
"""The factor by which turning from reads to writes and back slows a busy bus."""


class Dram(NamedTuple):
    """``memory`` as an engine sees it that runs at ``clock_hz``, with bursts of ``burst_bytes``."""

    memory: ddr.Ddr
    clock_hz: int
    burst_bytes: int

    @property
    def read_latency(self) -> float:
        """In the engine's clocks, as is :attr:`write_latency`."""
        in_dram = (ddr.OPEN_ROW_CLOCKS + ddr.CAS_CLOCKS + QUEUE_CLOCKS) / self.memory.clock_hz
        return (ddr.READ_PATH_NS / _NS_PER_SECOND + in_dram) * self.clock_hz

    @property
    def write_latency(self) -> float:
        return ddr.WRITE_PATH_NS / _NS_PER_SECOND * self.clock_hz

    def clocks(self, reads: Sequence[Pattern], writes: Sequence[Pattern]) -> float:
        """Return the engine's clocks for which these patterns keep the DRAM busy."""
        reopening = ddr.WRITE_RECOVERY_CLOCKS + ddr.OPEN_ROW_CLOCKS
        busy = sum(self._busy(each, ddr.READ_ATOM_CLOCKS, ddr.OPEN_ROW_CLOCKS) for each in reads)
        busy += sum(self._busy(each, ddr.WRITE_ATOM_CLOCKS, reopening) for each in writes)
        available = 1 - self.memory.refresh_clocks / self.memory.refresh_interval
        return busy * TURNAROUND_FACTOR / available * self.clock_hz / self.memory.clock_hz

    def _busy(self, pattern: Pattern, atom_clocks: float, row_clocks: int) -> float:
        """Return the DRAM's clocks, given those to transfer an atom and to open a row."""
        row_bytes = self.memory.row_bytes
        pitch = abs(pattern.loops[0].stride) if pattern.loops else 0
        new_rows = max(pattern.length, min(pitch, row_bytes)) / row_bytes
        run_clocks = cells_per_run(pattern, self.memory.atom_bytes) * atom_clocks
        run_clocks += new_rows * ddr.ROW_COMMAND_CLOCKS

        # The controller overlaps the runs in flight. If they need more rows than they have banks,
        # some must wait for a row to open.
        in_flight = max(BURSTS_IN_FLIGHT // ceil(pattern.length / self.burst_bytes), 2)
        runs, rows, banks = _spread(pattern.loops, in_flight, row_bytes)
        if rows > banks:
            run_clocks = max(run_clocks, (run_clocks + row_clocks * rows / runs) / banks)
        return pattern.runs * run_clocks


@lru_cache(maxsize=4096)
def _spread(loops: tuple[Loop, ...], most: int, row_bytes: int) -> tuple[int, int, int]:
    """Count the first ``most`` runs of ``loops``, the rows that they start in, and their banks."""
    outer_first = [[n * loop.stride for n in range(min(loop.count, most))] for loop in loops[::-1]]
    starts = [sum(offsets) for offsets in islice(product(*outer_first), most)]
    rows = {start // row_bytes for start in starts}
    return len(starts), len(rows), len({row % ddr.BANKS for row in rows})
