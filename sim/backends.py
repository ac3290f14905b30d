"""The entry points behind ``open_device("amaranth")``, ``"cxxrtl"`` and ``"sim"``."""

from __future__ import annotations

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ..abi import EngineParameters
from ..driver.memory.region import Region
from ..synth.cores import load_cores
from .device import harness
from .device.board import choose_board
from .device.compiled import CompiledMachine
from .device.interpreted import InterpretedMachine
from .device.machine import Machine
from .device.memory import MemoryModel, MemoryTiming
from .device.region import blank_region, supplied_region
from .device.simulator import SimulatorBackend
from .fast.compiler import ENGINE_SOURCES, PACKAGE, Blueprint, missing_tool
from .options import require_file_path
from .progress import ProgressReporter

__all__ = ["open_amaranth", "open_cxxrtl", "open_sim"]

MEMORY_BYTES = 256 << 20
MEMORY_BASE = 0x1000_0000
"""Not zero, so that an offset that is mistaken for an address shows."""

_ENGINE_OPTIONS = [field.name for field in fields(EngineParameters)]
_TIMING_OPTIONS = [field.name for field in fields(MemoryTiming)]
_MEMORY_OPTIONS = ["memory", "memory_bytes", "memory_base"]
_OPTIONS = [
    *_ENGINE_OPTIONS,
    *_MEMORY_OPTIONS,
    *_TIMING_OPTIONS,
    "board",
    "clock_mhz",
    "vcd",
    "progress",
]


def open_amaranth(**options: Any) -> SimulatorBackend:
    """Run the engine in Amaranth's simulator."""
    return _open(options, compiled=False)


def open_cxxrtl(**options: Any) -> SimulatorBackend:
    """Run the engine compiled to C++."""
    return _open(options, compiled=True)


def open_sim(**options: Any) -> SimulatorBackend:
    """Run the engine in the fastest simulator that works here."""
    if (missing := missing_tool()) is not None:
        notice = f"using Amaranth's simulator, which is far slower, because {missing}"
        ProgressReporter(options.get("progress", True)).notice(notice)
    return _open(options, compiled=missing is None)


def _open(options: dict[str, Any], *, compiled: bool) -> SimulatorBackend:
    if unknown := sorted(options.keys() - _OPTIONS):
        raise TypeError(
            f"a simulator has no option {unknown[0]!r}; it takes timeout, {', '.join(_OPTIONS)}"
        )

    def chosen(names: list[str]) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    cores = load_cores(options.get("cores") or ())
    described = {**chosen(_ENGINE_OPTIONS), "cores": [core.parameters for core in cores]}
    engine, timing = EngineParameters(**described), MemoryTiming(**chosen(_TIMING_OPTIONS))
    board = choose_board(engine, options.get("board"), options.get("clock_mhz"))
    if board is not None:
        timing.require_default_latencies()
    progress, vcd = ProgressReporter(options.get("progress", True)), options.get("vcd")
    vcd = None if vcd is None else require_file_path("vcd", vcd)
    region = _region(options, engine.address_width)
    design = Blueprint(
        f"{harness.__name__}:engine_harness",
        [*ENGINE_SOURCES, Path(harness.__file__), *([PACKAGE / "synth/cores"] if cores else [])],
        {**asdict(engine), "cores": [core.as_dict() for core in cores]},
    )
    memory = region.array, region.address, engine.word_bytes
    machine: Machine
    if compiled:
        machine = CompiledMachine(design, *memory, vcd, progress)
    else:
        machine = InterpretedMachine(design.create(), MemoryModel(*memory), vcd)
    return SimulatorBackend(machine, region, timing, progress, board, engine.cores)


def _region(options: dict[str, Any], address_width: int) -> Region:
    base = options.get("memory_base", MEMORY_BASE)
    if options.get("memory") is None:
        return blank_region(options.get("memory_bytes", MEMORY_BYTES), base, address_width)
    if "memory_bytes" in options:
        raise ValueError("give memory or memory_bytes, not both: memory has a size of its own")
    return supplied_region(options["memory"], base, address_width)
