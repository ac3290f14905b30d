"""What patterns take on the memory port, and in the memory behind it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ....abi import EngineParameters
from ....abi.ddr import BoardEngine
from ....abi.descriptors import Pattern
from ....abi.parameters import MAX_BURST_BEATS
from .dram import Dram
from .runs import BURSTS_IN_FLIGHT, cells_per_run, pages_per_run

BURST_CLOCKS = 4
"""The engine makes a burst in this time."""

ENGINE_READ_LATENCY, ENGINE_WRITE_LATENCY = 1, 2
"""What the engine adds to the memory's latency before it can issue another burst."""

DEFAULT_READ_LATENCY, DEFAULT_WRITE_LATENCY = 30, 20


class Port(NamedTuple):
    """A port of ``word`` bytes to a memory. Without a ``dram``, only latency limits the memory."""

    word: int
    read_latency: float = DEFAULT_READ_LATENCY + ENGINE_READ_LATENCY
    write_latency: float = DEFAULT_WRITE_LATENCY + ENGINE_WRITE_LATENCY
    dram: Dram | None = None

    @classmethod
    def of(cls, engine: EngineParameters) -> Port:
        if not isinstance(engine, BoardEngine):
            return cls(engine.word_bytes)
        dram = Dram(engine.ddr, engine.clock_hz, MAX_BURST_BEATS * engine.word_bytes)
        return cls(
            engine.word_bytes,
            dram.read_latency + ENGINE_READ_LATENCY,
            dram.write_latency + ENGINE_WRITE_LATENCY,
            dram,
        )

    @property
    def grain(self) -> int:
        """The bytes that a run is rounded out to: a word, or the DRAM's atom if that is more."""
        return self.word if self.dram is None else max(self.word, self.dram.memory.atom_bytes)

    def clocks(self, reads: Sequence[Pattern], writes: Sequence[Pattern]) -> float:
        """Return the time for all these patterns. Reads overlap writes, but not in a DRAM."""
        reading, writing = sum(map(self.read_clocks, reads)), sum(map(self.write_clocks, writes))
        return max(reading, writing, self.dram_clocks(reads, writes))

    def dram_clocks(self, reads: Sequence[Pattern], writes: Sequence[Pattern]) -> float:
        return 0 if self.dram is None else self.dram.clocks(reads, writes)

    def read_clocks(self, pattern: Pattern) -> float:
        """Return the time on the port, leaving out the DRAM, as :meth:`write_clocks` does."""
        return self.burst_clocks(pattern, self.read_latency)

    def write_clocks(self, pattern: Pattern) -> float:
        full_bursts, last_words = divmod(cells_per_run(pattern, self.word), MAX_BURST_BEATS)
        idle = _idle_after(last_words) if full_bursts else 0
        return self.burst_clocks(pattern, self.write_latency) + pattern.runs * idle

    def burst_clocks(self, pattern: Pattern, latency: float) -> float:
        """A run takes the longest of: its words, making its bursts, and its share of the wait."""
        words, bursts = cells_per_run(pattern, self.word), pages_per_run(pattern)
        waiting = (bursts * latency + words) / BURSTS_IN_FLIGHT
        return pattern.runs * max(words, bursts * BURST_CLOCKS, waiting)


def _idle_after(words: float) -> float:
    """Return the clocks lost after a run's last write burst, which has ``words`` on average.

    A burst of one word ends 2 clocks before the next is buffered, and a burst of two words 1.
    No burst at all loses nothing. Averages in between are interpolated.
    """
    return 2 * words if words < 1 else max(3 - words, 0)
