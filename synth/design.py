# amaranth: UnusedElaboratable=no
"""What to build, checked, and the source files that say so to every toolchain."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

from ..abi import manifest
from ..abi.parameters import PAGE_BYTES, UNITS, EngineParameters
from ..abi.registers import CONTROL_ADDRESS_BITS
from ..abi.serial import DEFAULT_BAUD, DEFAULT_MEMORY_BYTES
from ..abi.zynq import ZYNQ7000, ZYNQ_FAMILIES, ZYNQMP
from ..hdl.serial import SerialTop
from ..hdl.serial.uart import clocks_per_bit
from ..hdl.zynq import ZynqTop
from ..hdl.zynq.processor import BLOCKS
from . import ulx3s
from .boards import ECP5, WARNINGS, Board
from .cores import Core, load_cores
from .templates import render
from .verilog import AFTER_READING_RTLIL, to_verilog

TOP = "streampe_top"
DEFAULT_MHZ = {ZYNQ7000.name: 125, ZYNQMP.name: 100, ECP5: 50}
MAX_MHZ = {ZYNQ7000.name: 250, ZYNQMP.name: 333, ECP5: 400}
"""What the processor's AXI ports, or the PLL, are rated for."""

USUAL_CLOCKS_HZ = tuple(10**9 // divisor for divisor in (8, 9, 10, 11, 12, 14, 16, 20, 25, 40, 100))
"""What a Zynq-7000 divides from the 1 GHz at which most boards run its I/O PLL."""

DEFAULT_BUFFER_BYTES = 64 << 20
MAX_BUFFER_BYTES = 2 << 30


@dataclass(frozen=True)
class Design:
    """``memory_bytes`` is the serial target's block RAM, or the overlay's DMA buffer.

    The open Zynq-7000 flow may settle for one of ``slower_clocks_hz`` if it misses ``clock_hz``.
    """

    board: Board
    clock_hz: int
    parameters: EngineParameters
    memory_bytes: int
    baud: int | None
    warnings: tuple[str, ...] = ()
    cores: tuple[Core, ...] = ()
    slower_clocks_hz: tuple[int, ...] = ()

    @classmethod
    def checked(
        cls,
        board: Board,
        *,
        clock_mhz: float | None,
        inputs: int,
        operators: Collection[str] | None,
        memory_bytes: int | None,
        baud: int | None,
        cores: Iterable[Core | str | os.PathLike[str]] = (),
    ) -> Design:
        """Fill in the board's defaults; raise ``ValueError`` for what it cannot have."""
        clock_hz = _checked_clock_hz(board, clock_mhz)
        widths: dict[str, Any] = {}
        if board.family == ECP5:
            baud = DEFAULT_BAUD if baud is None else baud
            # The logic would refuse these too, but only after the seconds that fitting takes.
            ulx3s.pll_dividers(clock_hz)
            clocks_per_bit(clock_hz, baud)
        elif baud is not None:
            raise ValueError(f"baud is for the serial target; {board.title} has no serial link")
        else:
            family = ZYNQ_FAMILIES[board.family]
            widths = {"data_width": family.data_width, "address_width": family.address_width}
        memory_bytes = _checked_memory_bytes(board, memory_bytes)

        warnings = [WARNINGS[board.name]] if board.name in WARNINGS else []
        units = UNITS if operators is None else operators
        parameters = EngineParameters(**widths, inputs=inputs, operators=units)
        # Even the smallest Zynq of each family has room for every unit.
        if operators is None and board.family == ECP5:
            parameters = ulx3s.fitted(parameters, memory_bytes)
            if absent := [unit for unit in UNITS if unit not in parameters.operators]:
                warnings.append(
                    f"{memory_bytes >> 10}K of memory leaves no block RAM for {', '.join(absent)}, "
                    "so the engine goes without; choose less --memory, or name --operators"
                )
        loaded = load_cores(cores)
        parameters = replace(parameters, cores=tuple(core.parameters for core in loaded))
        slower = tuple(hz for hz in USUAL_CLOCKS_HZ if hz < clock_hz) if clock_mhz is None else ()
        return cls(board, clock_hz, parameters, memory_bytes, baud, tuple(warnings), loaded, slower)

    def manifest(
        self, toolchain: str, sha256: dict[str, str], sign_off: manifest.SignOff | None = None
    ) -> manifest.Manifest:
        return manifest.Manifest(
            board=None if self.board.name == self.board.part else self.board.name,
            part=self.board.part,
            family=self.board.family,
            clock_hz=self.clock_hz,
            parameters=self.parameters,
            toolchain=toolchain,
            sha256=sha256,
            sign_off=sign_off,
            baud=self.baud,
            memory_bytes=self.memory_bytes if self.board.family == ECP5 else None,
        )

    def logic(self) -> dict[str, str]:
        """Return the top level's files, by name. On the ECP5, Amaranth adds its own scripts."""
        if self.baud is None:  # A Zynq.
            engine = self.parameters
            top = ZynqTop(
                self.board.family,
                inputs=engine.inputs,
                operators=engine.operators,
                cores=self.cores,
            )
            return {f"{TOP}.v": to_verilog(top, TOP, ports=[])}
        options: dict[str, Any] = {**asdict(self.parameters), "cores": self.cores}
        serial = SerialTop(
            clock_hz=self.clock_hz,
            baud=self.baud,
            memory_bytes=self.memory_bytes,
            **options,
        )
        plan = ulx3s.Platform().build(
            ulx3s.Ulx3sTop(serial),
            name=TOP,
            do_build=False,
            emit_src=False,
            nextpnr_opts="--router router2",  # Several times faster on so many block RAMs.
            script_after_read=AFTER_READING_RTLIL,
            script_after_synth="tee -q -o cells.json stat -json",
        )
        return dict(plan.files)

    def scripts(self) -> dict[str, str]:
        """Return a Zynq's constraints, toolchain scripts and overlay, by name."""
        if self.board.family == ECP5:
            return {}
        facts = {
            "top": TOP,
            "stem": manifest.STEM,
            "part": self.board.part,
            "title": self.board.title,
            "clock_hz": self.clock_hz,
            "period_ns": math.floor(1e12 / self.clock_hz) / 1000,
            "block": BLOCKS[self.board.family],
            "ultrascale": self.board.family == ZYNQMP.name,
        }
        files = {
            f"{TOP}.xdc": render("top.xdc", **facts),
            "vivado.tcl": render("vivado.tcl", **facts),
            "yosys.ys": render("yosys.ys", **facts),
            f"{manifest.STEM}.dts": render(
                "overlay.dts",
                **facts,
                family=ZYNQ_FAMILIES[self.board.family],
                control_bytes=1 << CONTROL_ADDRESS_BITS,
                uio_name=manifest.UIO_NAME,
                buffer_name=manifest.BUFFER_NAME,
                buffer_bytes=self.memory_bytes,
            ),
        }
        if self.board.family == ZYNQ7000.name:
            files |= {name: render(name) for name in ("memories.txt", "shifters.v")}
        return files


def _checked_clock_hz(board: Board, clock_mhz: float | None) -> int:
    mhz = DEFAULT_MHZ[board.family] if clock_mhz is None else clock_mhz
    limit = MAX_MHZ[board.family]
    if isinstance(mhz, bool) or not isinstance(mhz, Real) or not 1 <= float(mhz) <= limit:
        raise ValueError(f"the clock must be 1 to {limit} MHz on {board.title}, not {mhz!r}")
    return round(float(mhz) * 1e6)


def _checked_memory_bytes(board: Board, memory_bytes: int | None) -> int:
    if board.family == ECP5:
        default_bytes, most_bytes = DEFAULT_MEMORY_BYTES, ulx3s.MAX_MEMORY_BYTES
    else:
        default_bytes, most_bytes = DEFAULT_BUFFER_BYTES, MAX_BUFFER_BYTES
    memory_bytes = default_bytes if memory_bytes is None else memory_bytes
    sizes = range(PAGE_BYTES, most_bytes + 1, PAGE_BYTES)
    if type(memory_bytes) is not int or memory_bytes not in sizes:
        raise ValueError(
            f"memory on {board.title} must be a multiple of {PAGE_BYTES:,} bytes "
            f"up to {most_bytes:,}, not {memory_bytes!r}"
        )
    return memory_bytes
