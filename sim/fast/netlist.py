"""Read a flat Yosys netlist as gates, registers and memories that ``lean.h`` can run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

Net = int | str
"""A number, or the character of a constant bit."""
Bits = Sequence[Net]
"""Lowest first."""

MUX = "mux"

_REGISTERS = {"$dff", "$dffe", "$sdff", "$sdffe", "$sdffce"}
_SHIFTS = {"$shl", "$sshl", "$shr", "$sshr", "$shift"}
_OPERATORS = {
    *_SHIFTS,
    *("$not", "$and", "$or", "$xor", "$xnor", "$neg", "$add", "$sub", "$mul"),
    *("$divfloor", "$modfloor", "$logic_not", "$logic_and", "$logic_or"),
    *("$reduce_and", "$reduce_or", "$reduce_xor", "$reduce_xnor", "$reduce_bool"),
    *("$eq", "$ne", "$lt", "$gt", "$le", "$ge"),
}


class UnsupportedDesign(Exception):
    """The design has something that only CXXRTL's own runtime can run. The message names it."""


@dataclass(eq=False)
class LogicCell:
    """``output = function(*operands)``. A ``MUX`` takes a select, then its values at 0 and 1."""

    output: Bits
    function: str
    operands: Sequence[Bits]


class Level(NamedTuple):
    """The condition that ``net`` is high, or low."""

    net: Net
    high: bool


@dataclass(eq=False)
class RegisterCell:
    """An edge loads ``reset_value`` if ``reset`` holds, else ``data`` if ``enable`` does."""

    output: Bits
    data: Bits
    enable: Level | None = None
    reset: Level | None = None
    reset_value: Bits = ()
    initial: Bits = ()


class MemoryWrite(NamedTuple):
    """A port's address, data and mask wait in registers until all reads of the clock are done."""

    enable: Bits
    held: Sequence[Bits]


@dataclass
class MemoryCell:
    name: str
    width: int
    depth: int
    initial: Bits
    writes: list[MemoryWrite] = field(default_factory=list)


class CellNetlist:
    """Made from a module as ``write_json`` gives it, after ``memory_collect``."""

    def __init__(self, module: Mapping[str, Any]) -> None:
        ports = module["ports"].items()
        self.inputs = {name: p["bits"] for name, p in ports if p["direction"] == "input"}
        self.outputs = {name: p["bits"] for name, p in ports if p["direction"] == "output"}
        self.gates: list[LogicCell] = []
        self.registers: list[RegisterCell] = []
        self.memories: list[MemoryCell] = []
        self._new_nets = count(-1, -1)
        self._initial = {
            net: bit
            for wire in module["netnames"].values()
            for net, bit in zip(wire["bits"], reversed(wire["attributes"].get("init", "")))
        }
        for cell in module["cells"].values():
            kind, pins = cell["type"], cell["connections"]
            # Yosys writes constants with the top bit first; ``Bits`` have the lowest first.
            parameters = {name: text[::-1] for name, text in cell["parameters"].items()}
            if kind in _REGISTERS:
                self._add_register(kind, pins, parameters)
            elif kind == "$mem_v2":
                self._add_memory(pins, parameters)
            elif kind in ("$mux", "$pmux"):
                self._add_mux(pins)
            else:
                self._add_operator(kind, pins, parameters)

    def _nets(self, width: int) -> Bits:
        return [next(self._new_nets) for _ in range(width)]

    def _gate(self, width: int, function: str, *operands: Bits) -> Bits:
        self.gates.append(LogicCell(self._nets(width), function, operands))
        return self.gates[-1].output

    def _require_clock(self, net: Net, polarity: str) -> None:
        if [net] != self.inputs.get("clk") or polarity != "1":
            raise UnsupportedDesign("a second clock")

    def _add_operator(self, kind: str, pins: Mapping[str, Bits], given: Mapping[str, str]) -> None:
        signed = "1" in given.get("A_SIGNED", "")
        odd_shift = kind in _SHIFTS and ("1" in given["B_SIGNED"] or len(pins["B"]) > 64)
        if kind not in _OPERATORS or odd_shift:
            raise UnsupportedDesign(f"a {kind} cell")
        function = f"cell_{kind[1:]}<{len(pins['Y'])}, {str(signed).lower()}>"
        self.gates.append(
            LogicCell(pins["Y"], function, [pins[pin] for pin in "AB" if pin in pins])
        )

    def _add_mux(self, pins: Mapping[str, Bits]) -> None:
        width, value = len(pins["Y"]), pins["A"]
        for index, select in enumerate(pins["S"]):
            value = self._gate(width, MUX, [select], value, _part(pins["B"], index, width))
        self.gates[-1].output = pins["Y"]

    def _add_register(self, kind: str, pins: Mapping[str, Bits], given: Mapping[str, str]) -> None:
        self._require_clock(pins["CLK"][0], given["CLK_POLARITY"][0])
        enable, reset = (
            Level(pins[pin][0], "1" in given[f"{pin}_POLARITY"]) if pin in pins else None
            for pin in ("EN", "SRST")
        )
        data, reset_value = pins["D"], given.get("SRST_VALUE", "")
        if reset and kind == "$sdffce":  # Its reset waits for the enable.
            arms = (data, reset_value) if reset.high else (reset_value, data)
            data, reset = self._gate(len(data), MUX, [reset.net], *arms), None
        initial = [self._initial.get(net, "0") for net in pins["Q"]]
        self.registers.append(RegisterCell(pins["Q"], data, enable, reset, reset_value, initial))

    def _add_memory(self, pins: Mapping[str, Bits], given: Mapping[str, str]) -> None:
        width, depth, address_bits, reads, writes, offset = (
            int(given[name][::-1], 2)
            for name in ("WIDTH", "SIZE", "ABITS", "RD_PORTS", "WR_PORTS", "OFFSET")
        )
        wide = given["RD_WIDE_CONTINUATION"] + given["WR_WIDE_CONTINUATION"]
        if offset or "1" in wide or {*pins["RD_SRST"], *pins["RD_ARST"]} - {"0"}:
            raise UnsupportedDesign("a memory with an offset, a wide port or a reset")
        memory = MemoryCell(f"memory{len(self.memories)}", width, depth, given["INIT"])
        self.memories.append(memory)

        sizes = {"WR_ADDR": address_bits, "WR_DATA": width, "WR_EN": width}
        ports = [[_part(pins[pin], n, size) for pin, size in sizes.items()] for n in range(writes)]
        for n, (address, data, mask) in enumerate(ports):
            self._require_clock(pins["WR_CLK"][n], given["WR_CLK_POLARITY"][n])
            enables = list(dict.fromkeys(mask))
            enable = self._gate(1, "cell_reduce_or<1, false>", enables)
            held = [
                RegisterCell(self._nets(len(bits)), bits, Level(enable[0], True))
                for bits in ((address, data, mask) if len(enables) > 1 else (address, data))
            ]
            self.registers += held
            memory.writes.append(MemoryWrite(enable, [register.output for register in held]))

        for n in range(reads):
            address = _part(pins["RD_ADDR"], n, address_bits)
            output = _part(pins["RD_DATA"], n, width)
            word = self._gate(width, f"{memory.name}.read", address)
            if given["RD_CLK_ENABLE"][n] == "0":
                self.gates[-1].output = output
                continue
            self._require_clock(pins["RD_CLK"][n], given["RD_CLK_POLARITY"][n])
            for port, transparent in zip(ports, _part(given["RD_TRANSPARENCY_MASK"], n, writes)):
                if transparent == "1":
                    word = self._gate(width, "write_through", word, address, *port)
            initial = _part(given["RD_INIT_VALUE"], n, width)
            self.registers.append(
                RegisterCell(output, word, Level(pins["RD_EN"][n], True), initial=initial)
            )


def _part(bits: Bits, index: int, width: int) -> Bits:
    return bits[index * width : (index + 1) * width]
