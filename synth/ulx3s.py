"""The serial target on a ULX3S: pins, PLL and reset around ``SerialTop``."""

from __future__ import annotations

import math
import re
from dataclasses import asdict, replace
from fractions import Fraction
from typing import Any

from amaranth import ClockDomain, Elaboratable, Instance, Module, ResetSignal, Signal
from amaranth.back import rtlil
from amaranth.lib import cdc, io
from amaranth_boards.ulx3s import ULX3S_85F_Platform

from ..abi.parameters import OPERATORS, UNITS, EngineParameters
from ..hdl import Engine

CRYSTAL_HZ = 25_000_000
VCO_MULTIPLES = range(16, 33)
"""The PLL's oscillator runs at 400 to 800 MHz."""

BEST_VCO_MULTIPLE = 24
"""The middle of that range."""

OUTPUT_DIVIDERS = range(1, 129)
BLOCK_RAMS, BLOCK_RAM_BYTES = 208, 2048
BLOCK_RAM_SHAPES = ((36, 512), (18, 1024), (9, 2048), (4, 4096))
"""Bits and words."""

SERIAL_LINK_BLOCK_RAMS = 1
MAX_MEMORY_BYTES = 192 * BLOCK_RAM_BYTES
"""The serial link and an engine of the first four units need the rest."""


class Platform(ULX3S_85F_Platform):
    @property
    def file_templates(self) -> dict[str, str]:
        # Nothing reads the debug Verilog, and it takes longer to write than all the rest.
        return {k: v for k, v in super().file_templates.items() if not k.endswith(".debug.v")}


def fitted(engine: EngineParameters, memory_bytes: int) -> EngineParameters:
    """Return ``engine``, less the units that do not fit beside the memory and the serial link."""
    room = BLOCK_RAMS - memory_bytes // BLOCK_RAM_BYTES - SERIAL_LINK_BLOCK_RAMS
    without_shuffle = tuple(unit for unit in UNITS if unit != "shuffle")
    for operators in UNITS, without_shuffle:
        candidate = replace(engine, operators=operators)
        if block_rams(candidate) <= room:
            return candidate
    return replace(engine, operators=OPERATORS)


def block_rams(engine: EngineParameters) -> int:
    """Count the block RAMs that the memories of ``engine`` fill."""
    netlist = rtlil.convert(Engine(**asdict(engine)), emit_src=False)
    memories = re.findall(r'"block"\s+(?:attribute .*\s+)*memory width (\d+) size (\d+)', netlist)
    return sum(_block_rams_for(int(width), int(depth)) for width, depth in memories)


def _block_rams_for(width: int, depth: int) -> int:
    return min(
        math.ceil(width / bits) * math.ceil(depth / words) for bits, words in BLOCK_RAM_SHAPES
    )


def pll_dividers(clock_hz: int) -> tuple[int, int]:
    """Return the crystal's multiple and the divider that give exactly ``clock_hz``."""
    rates = {
        (multiple, divider): Fraction(CRYSTAL_HZ * multiple, divider)
        for multiple in sorted(VCO_MULTIPLES, key=lambda n: abs(n - BEST_VCO_MULTIPLE))
        for divider in OUTPUT_DIVIDERS
    }
    whole_khz = {setting: rate for setting, rate in rates.items() if rate % 1000 == 0}
    best = min(whole_khz, key=lambda setting: abs(whole_khz[setting] - clock_hz))
    if whole_khz[best] != clock_hz:
        raise ValueError(
            f"the ULX3S's PLL cannot make {clock_hz / 1e6:g} MHz; "
            f"the nearest clock that it can is {float(whole_khz[best]) / 1e6:g} MHz"
        )
    return best


class Ulx3sTop(Elaboratable):
    """``serial``, a ``SerialTop``, on the board's USB serial port. LED 0 shows that it runs."""

    def __init__(self, serial: Any) -> None:
        self._serial = serial
        self._multiple, self._divider = pll_dividers(serial.clock_hz)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.serial = serial = self._serial
        uart, esp32 = platform.request("uart", dir="-"), platform.request("esp32", dir="-")
        crystal = _pin(m, "crystal", "i", platform.request("clk25", dir="-"))
        m.d.comb += [
            serial.rx.eq(_pin(m, "rx", "i", uart.rx)),
            _pin(m, "tx", "o", uart.tx).eq(serial.tx),
            _pin(m, "led", "o", platform.request("led", 0, dir="-")).eq(~ResetSignal()),
            # Low, this pin lets the board's ESP32 reload the FPGA.
            _pin(m, "stay", "o", esp32.gpio0).eq(1),
        ]

        m.domains.sync = domain = ClockDomain()
        feedback, locked = Signal(), Signal()
        m.submodules.pll = Instance(
            "EHXPLLL",
            a_FREQUENCY_PIN_CLKI=f"{CRYSTAL_HZ / 1e6:g}",
            a_FREQUENCY_PIN_CLKOS=f"{serial.clock_hz / 1e6:g}",
            a_ICP_CURRENT="12",
            a_LPF_RESISTOR="8",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            p_CLKI_DIV=1,
            p_CLKFB_DIV=1,
            p_FEEDBK_PATH="CLKOP",
            p_CLKOP_ENABLE="ENABLED",
            p_CLKOP_DIV=self._multiple,
            p_CLKOP_CPHASE=self._multiple - 1,
            p_CLKOS_ENABLE="ENABLED",
            p_CLKOS_DIV=self._divider,
            p_CLKOS_CPHASE=self._divider - 1,
            i_RST=0,
            i_STDBY=0,
            i_CLKI=crystal,
            i_CLKFB=feedback,
            o_CLKOP=feedback,
            o_CLKOS=domain.clk,
            o_LOCK=locked,
        )
        m.submodules.reset = cdc.FFSynchronizer(~locked, ResetSignal(), init=1)
        return m


def _pin(m: Module, name: str, direction: str, port: Any) -> Signal:
    m.submodules[name] = buffer = io.Buffer(direction, port)
    return getattr(buffer, direction)
