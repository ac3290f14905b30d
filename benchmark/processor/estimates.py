"""Estimate from what size the engine beats numpy on a Zynq-7000's own processor.

QEMU counts the instructions of 32-bit ARM Python, for numpy and for the driver, and the engine is
simulated on the board's DDR. An instruction is taken to last one clock. The kernel, cache misses
and cache syncs are left out, so these are estimates, to within a factor of about two.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ... import golden
from ...sim.progress import ProgressReporter
from ..cycles import BenchSetup
from . import emulator, jobs

PROCESSOR_MHZ = 650
"""A PYNQ-Z2's Cortex-A9."""


def measure_processor(configuration: BenchSetup, progress: ProgressReporter) -> dict[str, Any]:
    """Return each job's costs at two sizes, and the sizes from which the engine wins."""
    assert configuration.board is not None
    counts = iter(emulator.count_instructions(jobs.__name__, progress))
    found = []
    with configuration.open() as device:
        for name, job in jobs.JOBS.items():
            sizes = []
            for workload in map(job.workload, jobs.ROWS):
                cycles = workload.run(device, golden)
                sizes.append(
                    {
                        "bytes": job.numpy(*workload.arrays()).nbytes,
                        "instructions": {way: next(counts) for way in jobs.WAYS},
                        "engine_microseconds": round(configuration.microseconds(cycles), 1),
                    }
                )
            wins = {way: break_even(sizes, way) for way in ("repeated_call", "executable", "c")}
            found.append({"name": name, "sizes": sizes, "wins_from_bytes": wins})
    return {"board": configuration.board.name, "processor_mhz": PROCESSOR_MHZ, "jobs": found}


def break_even(sizes: Sequence[Mapping[str, Any]], way: str) -> int | None:
    """Return the result's bytes from which the engine is faster, or None if it never is.

    Both times are taken to be linear in the size. The C runtime's few instructions count as none.
    """

    def gain(size: Mapping[str, Any]) -> float:
        counts = size["instructions"]
        saved = counts["numpy"] - (0 if way == "c" else counts[way])
        return float(saved / PROCESSOR_MHZ - size["engine_microseconds"])

    small, large = sizes
    gain_per_byte = (gain(large) - gain(small)) / (large["bytes"] - small["bytes"])
    if gain_per_byte <= 0:
        return None
    return max(round(int(small["bytes"]) - gain(small) / gain_per_byte), 0)
