"""A write-back cache that is not coherent with the engine, and as unlucky as one can be."""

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
        self._as_fetched, self._as_known = cpu.copy(), dram.copy()
        self.log = []
        """Each sync, as (kind, offset, nbytes)."""

    def clean(self, offset, nbytes):
        self.log.append(("clean", offset, nbytes))
        self._write_back(np.arange(offset // LINE, -(-(offset + nbytes) // LINE)))

    def invalidate(self, offset, nbytes):
        """As on ARM, a line that is only partly covered is cleaned first."""
        self.log.append(("invalidate", offset, nbytes))
        end = offset + nbytes
        self._write_back(np.array([at // LINE for at in (offset, end) if at % LINE], int))
        lines = slice(offset - offset % LINE, end + -end % LINE)
        self.cpu[lines] = self._as_fetched[lines] = self._dram[lines]

    def engine_ran(self):
        written = np.flatnonzero(self._dram != self._as_known)
        self._as_known[written] = self._dram[written]
        self._write_back(np.unique(written // LINE))
        # A store is only noticed if it changes a byte, so stale bytes become noise: otherwise,
        # storing again what the engine has overwritten would not make the line dirty.
        stale = written[self.cpu[written] != self._dram[written]]
        noise = self._dram[stale] ^ self._rng.integers(1, 256, len(stale), np.uint8)
        self.cpu[stale] = self._as_fetched[stale] = noise

    def _write_back(self, lines):
        cpu, as_fetched, dram, as_known = (
            array.reshape(-1, LINE)
            for array in (self.cpu, self._as_fetched, self._dram, self._as_known)
        )
        dirty = lines[(cpu[lines] != as_fetched[lines]).any(axis=1)]
        dram[dirty] = as_known[dirty] = as_fetched[dirty] = cpu[dirty]
