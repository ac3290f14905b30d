"""Check a module from Yosys, and reduce it to plain data: gates, registers and memories."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count
from typing import Any, TypedDict

from .cells import OPERATORS
from .reading import Module

Net = int | str
"""A number, or the character of a constant bit. What is undefined or undriven is 0."""
Bits = list[Net]
"""Lowest first."""

READ = "read"
"""The kind of gate that gives the word at address ``A`` of a memory."""


class GateRecord(TypedDict):
    """``kind`` is ``READ`` or one of ``OPERATORS``, and ``signed`` names the signed inputs.

    ``memory`` is the number of the memory that a ``READ`` reads.
    """

    kind: str
    inputs: dict[str, Bits]
    signed: list[str]
    output: Bits
    memory: int


class RegisterRecord(TypedDict):
    data: Bits
    output: Bits
    initial: int


class WritePortRecord(TypedDict):
    """``enable`` has a net for each bit of the word."""

    address: Bits
    data: Bits
    enable: Bits


class MemoryRecord(TypedDict):
    """``words`` are the contents, from address ``offset`` up. Of two writes, the later wins."""

    name: str
    width: int
    offset: int
    words: list[int]
    writes: list[WritePortRecord]


class Netlist(TypedDict):
    """Logic with one clock, which is not an input. Each gate follows those that it reads."""

    inputs: dict[str, Bits]
    outputs: dict[str, Bits]
    gates: list[GateRecord]
    registers: list[RegisterRecord]
    memories: list[MemoryRecord]
    wires: dict[str, Bits]
    """The designer's names, for waveforms."""


def to_netlist(
    module: Module,
    clocks: Collection[str],
    resets: Collection[str] = (),
    with_real_paths: Callable[[str], str] = str,
) -> Netlist:
    """Raise ``ValueError``, with the source line, for what is not logic on the one clock.

    ``resets`` are inputs during which no output matters. What they reset asynchronously can wait
    for the clock, which takes less logic.
    """
    return _Reader(module, clocks, resets, with_real_paths).netlist


class _Reader:
    def __init__(
        self,
        module: Module,
        clocks: Collection[str],
        resets: Collection[str],
        with_real_paths: Callable[[str], str],
    ) -> None:
        inputs, outputs = _ports(module)
        for name in clocks:
            if len(inputs.get(name, ())) != 1:
                raise ValueError(
                    f"the clock {name!r} is not a 1-bit input; the inputs are {', '.join(inputs)}"
                )
        self._clock_names = " or ".join(clocks) or "its clock"
        self._with_real_paths = with_real_paths
        self._clocks = {inputs.pop(name)[0] for name in clocks}
        self._resets = {net for name in resets for net in inputs.get(name, ())}
        self._unused_nets = count(-1, -1)  # Yosys's own are positive.
        self._initially_high = {
            net
            for wire in module["netnames"].values()
            for net, bit in zip(wire["bits"], reversed(wire["attributes"].get("init", "")))
            if bit == "1"
        }
        wires = {name: w["bits"] for name, w in module["netnames"].items() if not w["hide_name"]}
        self.netlist = Netlist(
            inputs=inputs, outputs=outputs, gates=[], registers=[], memories=[], wires=wires
        )
        self._driven = set(chain(*inputs.values()))
        self._cell_of: dict[Net, Any] = {}
        for cell in module["cells"].values():
            self._add(cell)
        self.netlist["gates"] = self._ordered(self.netlist["gates"])

    def _mistake(self, cell: Any, nets: Iterable[Net], problem: str) -> ValueError:
        """``problem`` has ``{}`` where the name of ``nets`` goes."""
        wanted = {net for net in nets if isinstance(net, int)}
        names = (name for name, bits in self.netlist["wires"].items() if wanted.intersection(bits))
        # Yosys's `src` is like "a.v:3.1-9.4|b.v:13.5-13.20". This takes "b.v:13".
        place = re.search(r"([^|]+?:\d+)[-.\d]*$", cell["attributes"].get("src", ""))
        where = f"{self._with_real_paths(place[1])}: " if place else ""
        return ValueError(where + problem.replace("{}", next(names, "a signal"), 1))

    def _add(self, cell: Any) -> None:
        kind, pins = cell["type"], cell["connections"]
        if kind in OPERATORS:
            self._add_operator(cell)
        elif kind in ("$dff", "$adff", "$aldff"):
            self._add_register(cell)
        elif kind == "$mem_v2":
            self._add_memory(cell)
        elif "latch" in kind:
            raise self._mistake(cell, pins["Q"], "{} is a latch; give it a value in every branch")
        else:
            raise self._mistake(cell, (), f"the cell {kind} is unknown, or has no logic")

    def _drive(self, cell: Any, nets: Bits) -> Bits:
        if shared := [net for net in nets if net in self._driven or isinstance(net, str)]:
            raise self._mistake(cell, shared, "{} has more than one driver")
        self._driven.update(nets)
        self._cell_of.update(dict.fromkeys(nets, cell))
        return nets

    def _gate(self, cell: Any, kind: str, output: Bits, **inputs: Bits) -> GateRecord:
        if not self._clocks.isdisjoint(chain(*inputs.values())):
            raise self._mistake(cell, self._clocks, "the clock {} is gated, or used as data")
        output = self._drive(cell, output)
        gate = GateRecord(kind=kind, inputs=inputs, signed=[], output=output, memory=0)
        self.netlist["gates"].append(gate)
        return gate

    def _new_nets(self, width: int) -> Bits:
        return [next(self._unused_nets) for _ in range(width)]

    def _require_clock(self, cell: Any, net: Net, polarity: str) -> None:
        if net not in self._clocks or polarity != "1":
            edge = "rising" if polarity == "1" else "falling"
            raise self._mistake(
                cell,
                [net],
                f"this runs on the {edge} edge of {{}}, but a core has only the rising edge of "
                f"{self._clock_names}",
            )

    def _add_operator(self, cell: Any) -> None:
        inputs = dict(cell["connections"])
        gate = self._gate(cell, cell["type"], inputs.pop("Y"), **inputs)
        gate["signed"] = [p for p in "AB" if "1" in cell["parameters"].get(f"{p}_SIGNED", "")]

    def _add_register(self, cell: Any) -> None:
        pins, parameters = cell["connections"], cell["parameters"]
        self._require_clock(cell, pins["CLK"][0], parameters["CLK_POLARITY"][-1])
        data, output = pins["D"], pins["Q"]
        initial = sum(1 << bit for bit, net in enumerate(output) if net in self._initially_high)
        if cell["type"] != "$dff":
            # An asynchronous reset or load becomes a multiplexer before the register. Unless it is
            # one of the core's resets, a second one after the register makes it act at once.
            pin = "ARST" if "ARST" in pins else "ALOAD"
            forced = pins.get("AD") or list(reversed(parameters["ARST_VALUE"]))

            def force(usual: Bits, result: Bits) -> Bits:
                is_active_high = "1" in parameters[f"{pin}_POLARITY"]
                low, high = (usual, forced) if is_active_high else (forced, usual)
                return self._gate(cell, "$mux", result, A=low, B=high, S=pins[pin])["output"]

            data = force(data, self._new_nets(len(data)))
            if pins[pin][0] not in self._resets:
                output = self._new_nets(len(data))
                force(output, pins["Q"])
        register = RegisterRecord(data=data, output=self._drive(cell, output), initial=initial)
        self.netlist["registers"].append(register)

    def _add_memory(self, cell: Any) -> None:
        pins, parameters = cell["connections"], cell["parameters"]
        width, address_bits, offset = (
            int(parameters[key], 2) for key in ("WIDTH", "ABITS", "OFFSET")
        )
        contents = parameters["INIT"].replace("x", "0").replace("z", "0")
        words = [int(word, 2) for word in _chunks(contents, width)][::-1]

        def addresses(pin: str, ports: int) -> list[Bits]:
            return [pins[pin][n * address_bits : (n + 1) * address_bits] for n in range(ports)]

        for net, polarity in zip(pins["WR_CLK"], reversed(parameters["WR_CLK_POLARITY"])):
            self._require_clock(cell, net, polarity)
        writes = [
            WritePortRecord(address=address, data=data, enable=enable)
            for address, data, enable in zip(
                addresses("WR_ADDR", len(pins["WR_CLK"])),
                _chunks(pins["WR_DATA"], width),
                _chunks(pins["WR_EN"], width),
            )
        ]
        memories = self.netlist["memories"]
        reads = zip(addresses("RD_ADDR", len(pins["RD_CLK"])), _chunks(pins["RD_DATA"], width))
        for address, output in reads:
            self._gate(cell, READ, output, A=address)["memory"] = len(memories)
        name = parameters["MEMID"].lstrip("\\")
        memories.append(
            MemoryRecord(name=name, width=width, offset=offset, words=words, writes=writes)
        )

    def _ordered(self, gates: list[GateRecord]) -> list[GateRecord]:
        driver = {net: number for number, gate in enumerate(gates) for net in gate["output"]}
        graph = {
            number: {driver[net] for net in chain(*gate["inputs"].values()) if net in driver}
            for number, gate in enumerate(gates)
        }
        try:
            return [gates[number] for number in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            nets = [net for number in error.args[1] for net in gates[number]["output"]]
            problem = "{} is in a combinational loop"
            raise self._mistake(self._cell_of[nets[0]], nets, problem) from None


def _ports(module: Module) -> tuple[dict[str, Bits], dict[str, Bits]]:
    ports: dict[str, dict[str, Bits]] = {"input": {}, "output": {}}
    for name, port in module["ports"].items():
        if port["direction"] not in ports:
            raise ValueError(f"the port {name!r} is an inout, and a core has no pins")
        ports[port["direction"]][name] = port["bits"]
    return ports["input"], ports["output"]


def _chunks(bits: Sequence[Any], width: int) -> Iterator[Any]:
    return (bits[start : start + width] for start in range(0, len(bits), width))
