"""A write-back cache that is not coherent with the engine, and that evicts at the worst moments."""

import numpy as np

LINE = 64


class Cache:
    """``cpu`` is what the processor sees of ``dram``; every line is always cached.

    Nothing reaches ``dram`` unless it is cleaned, except that a dirty line is evicted just after
    the engine has written under it. Nothing reaches ``cpu`` unless it is invalidated.
    """

    def __init__(self, cpu, dram):
        self.cpu, self._dram, self._rng = cpu, dram, np.random.default_rng(7)
        cpu[:] = dram[:] = np.frombuffer(self._rng.bytes(len(dram)), np.uint8)
        self._clean_cpu = cpu.copy()
        """``cpu`` without the processor's stores. A line in which the two differ is dirty."""
        self._seen_dram = dram.copy()
        """``dram`` as last seen. Where the two differ, the engine has written."""
        self.log = []
        """Each sync, as (kind, offset, nbytes)."""

    def clean(self, offset, nbytes):
        self.log.append(("clean", offset, nbytes))
        end = offset + nbytes
        self._write_back(np.arange(offset // LINE, (end + LINE - 1) // LINE))

    def invalidate(self, offset, nbytes):
        """As on ARM, a line that is only partly covered is cleaned first."""
        self.log.append(("invalidate", offset, nbytes))
        end = offset + nbytes
        self._write_back(np.array([at // LINE for at in (offset, end) if at % LINE], int))
        lines = slice(offset - offset % LINE, end + -end % LINE)
        self.cpu[lines] = self._clean_cpu[lines] = self._dram[lines]

    def engine_ran(self):
        written = np.flatnonzero(self._dram != self._seen_dram)
        self._seen_dram[written] = self._dram[written]
        self._write_back(np.unique(written // LINE))
        # A store is only noticed if it changes a byte, so stale bytes become noise: otherwise,
        # storing again what the engine has overwritten would not make the line dirty.
        stale = written[self.cpu[written] != self._dram[written]]
        noise = self._dram[stale] ^ self._rng.integers(1, 256, len(stale), np.uint8)
        self.cpu[stale] = self._clean_cpu[stale] = noise

    def _write_back(self, lines):
        cpu, clean_cpu, dram, seen_dram = (
            array.reshape(-1, LINE)
            for array in (self.cpu, self._clean_cpu, self._dram, self._seen_dram)
        )
        dirty = lines[(cpu[lines] != clean_cpu[lines]).any(axis=1)]
        dram[dirty] = seen_dram[dirty] = clean_cpu[dirty] = cpu[dirty]
