"""Figures counted in cycles, which are the same on every host, and their limits."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

import numpy as np

from .. import abi, golden, hdl
from ..driver import ConcatPE, Device, Program, open_device
from ..driver.selftest.workloads import Workload, require_same
from ..sim.bench.units import UnitJob, run_unit
from ..sim.device.board import DEFAULT_CLOCK_MHZ, SimulatedBoard
from ..sim.device.memory import MemoryTiming
from ..sim.progress import ProgressOption
from . import planning
from .bounds import MemoryPort
from .table import (
    CHARTED_MOVES,
    CONVERSIONS,
    FRAGMENTS,
    MOVES,
    PEER_CYCLES,
    PEERS,
    SLOW,
    TRANSPOSER,
    TRANSPOSER_CYCLES,
    UNEVEN,
)

Slack = tuple[float, int]
"""A workload may take this many times its bound, and this many cycles more."""

FRAGMENT_SLACK: Slack = (1.05, 400)

PROGRAM_STEPS = 100
PROGRAM_INPUT_BYTES = 64
PROGRAM_STEP_LIMIT = 40
"""The cycles that a step may cost beyond its data."""

IDLE_CLOCK_LIMIT = 4

RATE_BOUND = 8000
"""A board's mean rate is over the workloads of this many words or more."""


@dataclass(frozen=True)
class BenchSetup:
    """An engine and a memory on which the workloads run. Without a slack, it sets no limits."""

    name: str
    slack: Slack | None = None
    move_slack: Slack | None = None
    engine: abi.EngineParameters = field(default_factory=abi.EngineParameters)
    timing: MemoryTiming = field(default_factory=MemoryTiming)
    only: Collection[str] | None = None
    board: SimulatedBoard | None = None
    least_rate: int | None = None
    """What the mean rate of all the workloads must reach on the board, in MB/s."""

    @classmethod
    def on(cls, board: SimulatedBoard, least_rate: int | None = None) -> BenchSetup:
        return cls(f"{board.name}_{board.clock_hz / 1e6:g}_mhz", board=board, least_rate=least_rate)

    @property
    def bus(self) -> MemoryPort:
        return MemoryPort(self.engine.word_bytes)

    def open(self, progress: ProgressOption = True) -> Device:
        options = vars(self.engine) | vars(self.timing)
        if self.board is not None:
            options |= {"board": self.board.name, "clock_mhz": self.board.clock_hz / 1e6}
        return open_device("cxxrtl", progress=progress, **options)

    def microseconds(self, cycles: int) -> float:
        assert self.board is not None
        return cycles * 1e6 / self.board.clock_hz

    def suits(self, workload: Workload) -> bool:
        """Runs must be long enough for the reads in flight to hide this memory's latency."""
        if self.only is not None:
            return workload.name in self.only
        if workload in SLOW + UNEVEN:
            return self is DEFAULT or self.board is not None
        slower = MemoryPort(self.bus.word_bytes, self.timing.read_latency)
        return slower == self.bus or slower.bound(workload) == self.bus.bound(workload)

    def limit(self, workload: Workload) -> int | None:
        """Return the most cycles allowed, or ``None`` for a row that is only reported.

        A split into long runs makes a pass for each output, which costs more on a wider bus or a
        slower memory.
        """
        slack = FRAGMENT_SLACK if workload in FRAGMENTS + UNEVEN else self.slack
        if workload in MOVES + CONVERSIONS or (workload.call == "split" and self is not DEFAULT):
            slack = self.move_slack
        if slack is None or self.slack is None or workload in SLOW:
            return None
        factor, extra_cycles = slack
        return int(self.bus.bound(workload, expanded=True) * factor + extra_cycles)

    def measure(self, workload: Workload, device: Device) -> dict[str, Any]:
        estimate, seconds = planning.estimate(workload, device.parameters)
        cycles, bound = workload.run(device, golden), self.bus.bound(workload)
        row = {
            "name": workload.name,
            "operator": workload.call,
            "network": workload.network,
            "cycles": cycles,
            "bound": bound,
            "share": round(bound / cycles, 4),
            "limit": self.limit(workload),
            "peer_cycles": _peer_cycles(workload.name) if self is DEFAULT else {},
            "estimate": estimate,
            "planning_milliseconds": round(1000 * seconds, 2),
        }
        if self.board is not None:
            microseconds = self.microseconds(cycles)
            row["microseconds"] = round(microseconds, 1)
            row["megabytes_per_second"] = round(bound * self.bus.word_bytes / microseconds, 1)
        return row


def _peer_cycles(name: str) -> dict[str, int | None]:
    if name in TRANSPOSER_CYCLES:
        return {TRANSPOSER: TRANSPOSER_CYCLES[name]}
    return dict(zip(PEERS, PEER_CYCLES.get(name, ())))


def mean_rate(rows: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """Return the geometric mean of the large workloads' rates on a board, if there are any."""
    rates = [row["megabytes_per_second"] for row in rows if row["bound"] >= RATE_BOUND]
    if not rates:
        return None
    return {"workloads": len(rates), "megabytes_per_second": round(geometric_mean(rates))}


DEFAULT = BenchSetup("64_bits", slack=(1.01, 200), move_slack=(1.25, 1500))
WITHOUT_SHUFFLE = BenchSetup(
    "without_shuffle", engine=abi.EngineParameters(operators=abi.OPERATORS), only=CHARTED_MOVES
)
PYNQ_Z2 = BenchSetup.on(SimulatedBoard("pynq_z2", DEFAULT_CLOCK_MHZ * 10**6), least_rate=830)
CONFIGURATIONS = (
    DEFAULT,
    BenchSetup(
        "128_bits",
        slack=(1.02, 250),
        move_slack=(1.3, 1500),
        engine=abi.EngineParameters(data_width=128, address_width=40),  # An UltraScale+'s.
    ),
    BenchSetup(
        "double_latency",
        slack=(1.01, 300),
        timing=MemoryTiming(2 * MemoryTiming.read_latency, 2 * MemoryTiming.write_latency),
    ),
    WITHOUT_SHUFFLE,
    PYNQ_Z2,
)


def measure_program(device: Device) -> dict[str, Any]:
    """Return what a step costs beyond its data, in a list of small, independent concats."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(256, size=(PROGRAM_STEPS, 2, PROGRAM_INPUT_BYTES), dtype=np.uint8)
    inputs = [list(pair) for pair in pairs.view(np.float16)]
    pes = [ConcatPE(device, inputs=list(map(device.tensor, pair)), axis=0) for pair in inputs]
    program = Program(device, pes)
    program.apply()
    program.dispatch()
    outputs = [np.asarray(pe.param.output) for pe in pes]
    require_same("program", outputs, [golden.concat(pair, 0) for pair in inputs])
    cycles, data = device.stats.cycles, pairs.size // device.parameters.word_bytes
    return {
        "steps": PROGRAM_STEPS,
        "cycles": cycles,
        "data_cycles": data,
        "cycles_per_step": (cycles - data) / PROGRAM_STEPS,
        "limit": PROGRAM_STEP_LIMIT,
    }


def measure_idle_clocks() -> dict[str, dict[str, int]]:
    """Return each unit's longest pause between tensors, on the port that sets its rate."""

    def ones(*shapes: Sequence[int]) -> list[Any]:
        return [np.ones(shape, np.float16) for shape in shapes]

    concat_jobs = [
        UnitJob(abi.concat_command(shapes, 1), *ones(*shapes))
        for shapes in (
            [(24, 3), (24, 1)],
            [(9, 5), (9, 7), (9, 2)],
            [(3, 30), (3, 1), (3, 2), (3, 9)],
        )
    ]
    crop_jobs = [
        UnitJob(abi.crop_command(shape, offsets, kept), *ones(shape))
        for shape, offsets, kept in (
            ((8, 8, 3), (1, 2, 0), (6, 5, 3)),
            ((33, 4), (0, 1), (33, 2)),
            ((120,), (7,), (100,)),
        )
    ]
    logical_jobs = [
        UnitJob(abi.logical_command("and", [128]), *ones([128], [128])),
        UnitJob(abi.logical_command("not", [101]), *ones([101])),
        UnitJob(abi.logical_command("less_than", [90]), *ones([90], [90])),
    ]
    expand_jobs = [
        UnitJob(abi.sequence_expand_commands(lengths, repeats), *ones([sum(lengths)]))
        for lengths, repeats in (([16] * 4, [2, 3, 1, 2]), ([3] * 12, [2] * 12), ([40], [3]))
    ]
    units = {
        "concat": (hdl.Concat(), "o", concat_jobs),
        "crop": (hdl.Crop(), "i", crop_jobs),
        "logical": (hdl.Logical(), "x", logical_jobs),
        "sequence_expand": (hdl.SequenceExpand(), "o", expand_jobs),
    }
    # The first job runs again at the end, so that every job has a pause after it.
    return {
        name: {"clocks": max(run_unit(unit, *jobs, jobs[0]).gaps(port)), "limit": IDLE_CLOCK_LIMIT}
        for name, (unit, port, jobs) in units.items()
    }
