"""The delays inside sites, and the set-up and hold times of their inputs.

They come from Project X-Ray's SDF files, which are for speed grade -1, the slowest. The tables
below add what those lack, or put too low, from Vivado's timing reports for that grade.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...tools import ToolError
from ..database import Database
from . import block_ram
from .circuit import HIGH, LOW, Circuit, Element, Output, Pin
from .routes import Routes
from .slices import LETTERS, WIDE_MUXES
from .tiles import NO_DELAY, Delay


class _FlipFlop(NamedTuple):
    to_q: float
    to_5q: float
    reset_setup: float
    fast_hold: float


_FLIP_FLOPS = {
    "SLICEL": _FlipFlop(to_q=0.456, to_5q=0.419, reset_setup=0.429, fast_hold=0.107),
    "SLICEM": _FlipFlop(to_q=0.518, to_5q=0.478, reset_setup=0.524, fast_hold=0.131),
}
_SETUP_FROM_LOGIC, _SETUP_FROM_BYPASS, _ENABLE_SETUP = -0.029, 0.081, 0.205

# The database has no hold time for the fast corner. Those not named here are as in the slow one.
_LUT_FAST_HOLD = {
    "WA1": 0.310,
    "WA2": 0.309,
    "WA3": 0.254,
    "WA4": 0.240,
    "WA5": 0.200,
    "WA6": 0.170,
    "DI1": 0.147,
    "DI2": 0.147,
}
_BLOCK_RAM_INPUTS = {
    # By how pins' names begin: the database's name for one such pin, and the fast hold time.
    "ADDR": ("ADDRAU", 0.183),
    "DI": ("DIADIU", 0.296),
    "WE": ("WEAU", 0.096),
    "EN": ("ENARDENU", 0.096),
    "RSTRAM": ("RSTRAMAU", None),
    "RSTREG": ("RSTREGAU", None),
}

_SDF_CELL = re.compile(r'CELLTYPE "(.*)"\)\s*\(INSTANCE (.*)\)')
_SDF_ENTRY = re.compile(
    r"\((IOPATH|SETUP|HOLD|RECOVERY|REMOVAL) (?:\(posedge )?(\w+)\)? (?:\(posedge )?(\w+)\)? (.*)"
)


class Limits(NamedTuple):
    """For how long an input must be steady before its clock, and after it in each corner."""

    setup: float
    slow_hold: float
    fast_hold: float


class _Sdf:
    """One tile type's file. Where several modes of a cell have an entry, the worst counts."""

    def __init__(self, text: str) -> None:
        self._entries: dict[tuple[str, ...], list[tuple[str, list[float]]]] = defaultdict(list)
        self._delays: dict[tuple[str, ...], Delay] = {}
        for cell in text.split("(CELL\n")[1:]:
            [(kind, instance)] = _SDF_CELL.findall(cell)
            for *key, values in _SDF_ENTRY.findall(cell):
                numbers = list(map(float, re.findall(r"-?\d+\.\d+", values)))
                self._entries[(instance, *key)].append((kind, numbers))

    def _values(self, cell: str, *key: str) -> list[list[float]]:
        """Return the numbers of each entry ``key`` whose cell type matches the pattern ``cell``."""
        found = [values for kind, values in self._entries[key] if re.match(cell, kind)]
        if not found:
            raise ToolError(f"Project X-Ray has no timing for {' '.join(key)}")
        return found

    def delay(self, cell: str, instance: str, source: str, output: str) -> Delay:
        if (key := (cell, instance, "IOPATH", source, output)) not in self._delays:
            fast_early, fast_late, slow_early, slow_late = zip(*self._values(*key))
            self._delays[key] = min(fast_early), max(fast_late), min(slow_early), max(slow_late)
        return self._delays[key]

    def limit(self, cell: str, instance: str, kind: str, pin: str, clock: str = "CLK") -> float:
        return max(map(max, self._values(cell, instance, kind, pin, clock)))


class Delays:
    """The timing of each gate and element of ``chip``."""

    def __init__(self, chip: Circuit, routes: Routes, database: Database) -> None:
        self._chip, self._routes, self._database = chip, routes, database
        self._files: dict[str, _Sdf] = {}

    def _sdf(self, pin: Pin) -> _Sdf:
        if (kind := self._database.grid[pin.tile]["type"]) not in self._files:
            self._files[kind] = _Sdf((self._database.folder / f"timings/{kind}.sdf").read_text())
        return self._files[kind]

    def arcs(self, pin: Pin) -> list[tuple[Pin, Delay]]:
        """Return each signal from which a change reaches ``pin`` with no clock, and how soon."""
        if pin.site.startswith("SLICE") and re.fullmatch(r"C?O\d", pin.name):
            return list(self._carry_arcs(pin))
        return [(source, self._arc(source, pin)) for source in self._chip.gates[pin].inputs]

    def _arc(self, source: Pin, pin: Pin) -> Delay:
        if self._routes.is_input(pin):
            return self._routes.delay_to(pin)
        sdf, kind = self._sdf(pin), _site_type(pin)
        if kind.startswith("BUF"):
            return sdf.delay(f"{kind}$", kind, "I", "O")
        if pin.name.endswith("LUT"):
            # From the slice's pin C3 to C6LUT is the LUT's A3 to its O6.
            return sdf.delay("LUT", f"{kind}/{pin.name}", f"A{source.name[1]}", f"O{pin.name[1]}")
        if pin.name in WIDE_MUXES:
            port = ("0", "1", "S0")[WIDE_MUXES[pin.name].index(source.name)]
            return sdf.delay("SELMUX", f"{kind}/{pin.name}", port, "OUT")
        if pin.name.endswith("MUX"):
            # The database times an output multiplexer only as a link between two of the slice's
            # pins: from A to AMUX, or from COUT to DMUX.
            wiring = self._routes.wiring(pin.tile)
            ends = ("DMUX", "COUT") if source.name.startswith("CO") else (pin.name, pin.name[0])
            end, start = (wiring.pins[pin.site, name].wire for name in ends)
            return wiring.links[end, start].delay
        return NO_DELAY

    def _carry_arcs(self, output: Pin) -> Iterator[tuple[Pin, Delay]]:
        """The chain looks ahead, so each output is timed straight from the slice's LUTs."""
        sdf, kind = self._sdf(output), _site_type(output)
        top = int(output.name[-1])
        for bit in range(top + 1):
            stage = output if bit == top else output.beside(f"CO{bit}")
            # A carry has all three inputs, and a sum has no `generate`.
            *generate, carry, propagate = self._chip.gates[stage].inputs
            yield propagate, sdf.delay("CARRY4", kind, f"S{bit}", output.name)
            for pin in generate:
                cell = "CARRY4_O5" if pin.name.endswith("LUT") else f"CARRY4_{LETTERS[bit]}X"
                yield pin, sdf.delay(cell, kind, f"DI{bit}", output.name)
            if bit == 0 and carry not in (LOW, HIGH):
                port = "CIN" if carry.name == "CIN" else "CYINIT"
                yield carry, sdf.delay("CARRY4", kind, port, output.name)

    def launch(self, output: Output) -> tuple[Pin, Delay]:
        """Return the clock after which ``output`` changes, and how long after."""
        place, element = output.place, self._chip.elements[output.place]
        sdf, kind = self._sdf(place), _site_type(place)
        if kind == "PS7":
            bus, clock = _processor_bus(output.port)
            return place.beside(clock), sdf.delay("PS7", "PS7", clock, bus)
        if kind == "RAMB18":
            delay = sdf.delay(".*DOA_REG_U_0", "RAMBFIFO36E1", "CLKARDCLKU", "DOADOU")
            return element.inputs[block_ram.clock_of(output.port, element)], delay
        if place.name.endswith("LUT"):
            instance, port = f"{kind}/{place.name}", f"O{place.name[1]}"
            return element.inputs["clock"], sdf.delay(_lut_cell(element), instance, "CLK", port)
        *others, late = sdf.delay(_flip_flop_cell(place), kind, "CLK", "Q")
        reported = _FLIP_FLOPS[kind].to_5q if "5" in place.name else _FLIP_FLOPS[kind].to_q
        return element.inputs["clock"], (*others, max(late, reported))

    def check(self, place: Pin, name: str) -> tuple[Pin, Limits] | None:
        """Return the clock and limits of an element's input, unless it needs no clock."""
        element = self._chip.elements[place]
        if place.site == "PS7":
            return self._processor_check(place, name)
        if place.site.startswith("RAMB18"):
            clock = element.inputs[block_ram.clock_of(name, element)]
            return clock, self._block_ram_limits(place, name)
        limits = self._lut_limits if place.name.endswith("LUT") else self._flip_flop_limits
        return element.inputs["clock"], limits(place, element, name)

    def _processor_check(self, place: Pin, name: str) -> tuple[Pin, Limits] | None:
        if name.startswith("IRQF2P"):
            return None  # The interrupt controller synchronises these.
        sdf, (bus, clock) = self._sdf(place), _processor_bus(name)
        setup, hold = (sdf.limit("PS7", "PS7", kind, bus, clock) for kind in ("SETUP", "HOLD"))
        return place.beside(clock), Limits(setup, hold, hold)

    def _block_ram_limits(self, place: Pin, name: str) -> Limits:
        pin, fast_hold = next(row for key, row in _BLOCK_RAM_INPUTS.items() if name.startswith(key))
        setup, hold = (
            self._sdf(place).limit("RAMB", "RAMBFIFO36E1", kind, pin, "CLKARDCLKU")
            for kind in ("SETUP", "HOLD")
        )
        return Limits(setup, hold, fast_hold or hold)

    def _lut_limits(self, place: Pin, memory: Element, name: str) -> Limits:
        instance, pin = "SLICEM", "WE"
        if name == "data":
            instance = f"SLICEM/{place.name}"
            pin = "DI2" if memory.inputs[name].name.endswith("X") else "DI1"
        elif name != "enable":
            pin = f"WA{memory.inputs[name].name[1]}"
        setup, hold = (
            self._sdf(place).limit(_lut_cell(memory), instance, kind, pin)
            for kind in ("SETUP", "HOLD")
        )
        return Limits(setup, hold, _LUT_FAST_HOLD.get(pin, hold))

    def _flip_flop_limits(self, place: Pin, flip_flop: Element, name: str) -> Limits:
        sdf, kind, cell = self._sdf(place), _site_type(place), _flip_flop_cell(place)
        if name == "data":
            sources = self._chip.gates[flip_flop.inputs[name]].inputs
            bypassed = any(source.name == f"{place.name[0]}X" for source in sources)
            setup = _SETUP_FROM_BYPASS if bypassed else _SETUP_FROM_LOGIC
            return Limits(setup, sdf.limit(cell, kind, "HOLD", "DIN"), _FLIP_FLOPS[kind].fast_hold)
        # By the database, enable and reset need no hold time. The reset's set-up time also covers
        # the recovery time of an asynchronous reset.
        setup = _ENABLE_SETUP if name == "enable" else _FLIP_FLOPS[kind].reset_setup
        return Limits(setup, slow_hold=0, fast_hold=0)


def _site_type(pin: Pin) -> str:
    """Return SLICEM for a pin of SLICEM_X0, and BUFHCE for one of BUFHCE.BUFHCE_X0Y0."""
    return re.split("[_.]", pin.site)[0]


def _processor_bus(pin: str) -> tuple[str, str]:
    """SAXIHP0RDATA12 is one of SAXIHP0RDATA, whose clock is SAXIHP0ACLK."""
    port = pin[: len("SAXIHP0")]
    return pin.rstrip("0123456789"), f"{port}ACLK"


def _lut_cell(memory: Element) -> str:
    return ".*LRAM" if "address 0" in memory.inputs else ".*SHFREG"


def _flip_flop_cell(place: Pin) -> str:
    return "FF_INIT$" if "5" in place.name else "REG_INIT_FF$"
