"""The circuit that Yosys's netlist asks for, with each cell's state at its place on the chip."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...tools import ToolError
from ..netlist import FLIP_FLOPS, Module, net_names, number
from . import block_ram
from .circuit import (
    BUFFER,
    HIGH,
    LOW,
    MUX,
    NOT,
    OR,
    UNDRIVEN,
    XOR,
    Circuit,
    Element,
    Gate,
    Output,
    Pin,
    Signal,
)

_FIXED_TABLES = {
    "BUFG": (BUFFER, ["I"]),
    "INV": (NOT, ["I"]),
    "MUXF7": (MUX, ["I0", "I1", "S"]),
    "MUXF8": (MUX, ["I0", "I1", "S"]),
}


class Reference:
    """``circuit`` is ``top``, with each flip-flop and memory at its place in ``places``.

    The places only say which elements to compare, so they need not be trusted: a wrong one can make
    equal circuits differ, but not the reverse.

    ``names`` has the source's name for each net, and for the element at each place.
    """

    def __init__(self, top: Module, places: Mapping[str, Pin]) -> None:
        self._gates: dict[Signal, Gate] = {}
        self._elements: dict[Pin, Element] = {}
        self.names: dict[Signal, str] = {**net_names(top)}
        for name, cell in top["cells"].items():
            self._add(name, cell, places.get(name))
        self.processor = next(place for place in self._elements if place.site == "PS7")
        self.circuit = Circuit.traced(
            self.processor, lambda net: self._gates.get(net, UNDRIVEN), self._elements.__getitem__
        )

    def _add(self, name: str, cell: Any, place: Pin | None) -> None:
        kind = cell["type"]
        ports = {port: list(map(_signal, nets)) for port, nets in cell["connections"].items()}
        if kind.startswith("LUT"):
            inputs = [f"I{pin}" for pin in range(int(kind.removeprefix("LUT")))]
            self._gates[ports["O"][0]] = Gate(number(cell, "INIT"), _nets(ports, inputs))
        elif kind in _FIXED_TABLES:
            table, inputs = _FIXED_TABLES[kind]
            self._gates[ports["O"][0]] = Gate(table, _nets(ports, inputs))
        elif kind == "CARRY4":
            self._add_carry(name, ports)
        elif kind.startswith("$"):
            pass  # Yosys's note of a module that it has flattened
        elif place is None:
            raise ToolError(f"the {kind} {name} has no place on the chip")
        elif kind in FLIP_FLOPS:
            self._add_flip_flop(cell, ports, place)
        elif kind == "SRL16E":
            self._add_shifter(cell, ports, place)
        elif kind in ("RAM32M", "RAM64M"):
            self._add_lut_ram(name, cell, ports, place)
        else:
            self._add_block(name, cell, ports, place)

    def _place(self, place: Pin, name: str, element: Element) -> None:
        if place in self._elements:
            raise ToolError(f"{name} and {self.names[place]} are both at {place}")
        self._elements[place], self.names[place] = element, name

    def _add_carry(self, name: str, ports: dict[str, list[Signal]]) -> None:
        carry: Signal = (name, "carry in")
        self._gates[carry] = Gate(OR, _nets(ports, ["CI", "CYINIT"]))
        unconnected = [None] * 4
        sums, carries = ports.get("O") or unconnected, ports.get("CO") or unconnected
        for bit, (propagate, generate) in enumerate(zip(ports["S"], ports["DI"])):
            self._gates[sums[bit]] = Gate(XOR, (carry, propagate))
            following = carries[bit] or (name, bit)  # The next bit needs it, even with no net.
            self._gates[following] = Gate(MUX, (generate, carry, propagate))
            carry = following

    def _add_flip_flop(self, cell: Any, ports: dict[str, list[Signal]], place: Pin) -> None:
        reset, reset_value, is_synchronous = FLIP_FLOPS[cell["type"]]
        settings = {
            "initial value": number(cell, "INIT"),
            "reset value": reset_value,
            "mode": {"FFSYNC"} if is_synchronous else set(),
        }
        inputs = zip(("clock", "data", "enable", "reset"), _nets(ports, ["C", "D", "CE", reset]))
        self._place(place, self.names[ports["Q"][0]], Element(settings, dict(inputs)))
        self._gates[ports["Q"][0]] = Gate(Output(place))

    def _add_shifter(self, cell: Any, ports: dict[str, list[Signal]], place: Pin) -> None:
        """Each stage is two of the LUT's bits, in its upper half."""
        stages = number(cell, "INIT")
        contents = sum(0b11 << (2 * stage) for stage in range(16) if (stages >> stage) & 1)
        inputs = zip(("clock", "data", "enable"), _nets(ports, ["CLK", "D", "CE"]))
        element = Element({"mode": {"SRL", "SMALL"}, "contents": contents}, dict(inputs))
        self._place(place, self.names[ports["Q"][0]], element)
        address = (HIGH, *_nets(ports, ["A0", "A1", "A2", "A3"]), HIGH)
        self._gates[ports["Q"][0]] = Gate(Output(place), address)

    def _add_lut_ram(self, name: str, cell: Any, ports: dict[str, list[Signal]], site: Pin) -> None:
        """Each of four LUTs is 64 words of a bit, or 32 of two, the second in its upper half."""
        if cell["type"] == "RAM32M":
            luts, mode = ["5LUT", "6LUT"], {"RAM", "SMALL"}
        else:
            luts, mode = ["6LUT"], {"RAM"}
        shared = {f"address {bit}": net for bit, net in enumerate(ports["ADDRD"])}
        shared |= {"clock": ports["WCLK"][0], "enable": ports["WE"][0]}
        for letter in "ABCD":
            lowest_first = f"{number(cell, f'INIT_{letter}'):064b}"[::-1]
            for bit, output in enumerate(ports.get(f"DO{letter}", [])):
                place = site.beside(letter + luts[bit])
                contents = lowest_first[bit :: len(luts)]  # This bit of every word.
                settings = {"mode": mode, "contents": int(contents[::-1], 2)}
                inputs = {**shared, "data": ports.get(f"DI{letter}", ["x", "x"])[bit]}
                self._place(place, name, Element(settings, inputs))
                address = list(ports[f"ADDR{letter}"])
                if bit == 1:
                    address.append(HIGH)  # The sixth pin selects the upper half.
                self._gates[output] = Gate(Output(place), tuple(address))

    def _add_block(self, name: str, cell: Any, ports: dict[str, list[Signal]], place: Pin) -> None:
        """A block RAM, or the processor."""
        inputs = {}
        for port, nets in ports.items():
            for bit, net in enumerate(nets):
                pin = port if len(nets) == 1 else f"{port}{bit}"
                if cell["port_directions"][port] == "output":
                    self._gates[net] = Gate(Output(place, pin))
                else:
                    inputs[pin] = net
        if cell["type"] == "PS7":
            self._place(place, "PS7", Element({}, inputs))
        else:
            self._place(place, name, block_ram.specified(place, cell["parameters"], ports))


def _signal(net: int | str) -> Signal:
    """Yosys's other constants, x and z, stay as they are: nothing drives them."""
    return {"0": LOW, "1": HIGH}.get(net, net) if isinstance(net, str) else net


def _nets(ports: Mapping[str, list[Signal]], names: list[str]) -> tuple[Signal, ...]:
    return tuple(ports[name][0] for name in names)
