"""The placer's view of timing: which items are wired together, and the delays between the wires.

These are round figures, in picoseconds, for the slow corner. They only steer the placer; the
sign-off has the last word.
"""

from __future__ import annotations

import graphlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from ...tools import ToolError
from ..chipdb import ProcessorPort
from .items import Cell

_LUT_PS, _WIDE_MUX_PS, _OUTPUT_MUX_PS = 124, 300, 200
_CARRY_IN_TO_OUT_PS, _CARRY_IN_TO_SUM_PS = 115, 320
_INTO_CARRY_PS, _SAME_BIT_SUM_PS = 550, 250

# These are by how the names of a cell's type and of its pin begin.
_CLOCK_TO_OUTPUT_PS = {"FD": 480, "RAMD": 1150, "SRL": 1500, "RAMB": 2450}
_SETUP_PS = {
    "FD": {"D": 50, "CE": 205, "SR": 480},
    "RAMD": {"WE": 650, "WA": 250, "DI": 400},
    "SRL": {"WE": 550, "DI": 200},
    "RAMB": {"ADDR": 570, "DI": 740, "WE": 530, "EN": 440, "RST": 440},
}
_DETOUR_PS, _MOST_DETOUR_PS = 70, 1000
"""A net with n other loads slows a wire by ``_DETOUR_PS * sqrt(n)``, up to the most."""

_WIRE_BASE_PS = 650
_SHORT_WIRE_STEPS = 6
"""A wire's first so many columns, and rows, are slower than the rest."""

_SHORT_COLUMN_PS, _SHORT_ROW_PS = 100, 90
_LONG_COLUMN_PS, _LONG_ROW_PS = 55, 45

_HOLD_COLUMNS = {("RAMB", "DI"): 2, ("RAMD", "WA"): 1}
"""From any nearer, a wire to these pins of a block RAM or a LUT RAM may miss their hold time."""

_FULL_WEIGHT = 256
"""The weight of a net's only wire."""

_NO_WIRE = -1

_Value = TypeVar("_Value")

Pin = tuple[str, str]
"""A cell's name, and one of its ports."""


class Wire(NamedTuple):
    """Part of a net, from item to item. Its ends should be ``least_columns`` apart, for hold."""

    source: int
    sink: int
    weight: int
    least_columns: int


class Arc(NamedTuple):
    """From node to node, along a wire (or ``_NO_WIRE``) and through a cell."""

    start: int
    end: int
    wire: int
    delay_ps: int


def wire_ps(columns: int, rows: int) -> int:
    """Return a wire's usual delay, with that of the pin at its end. Long wires are faster."""
    short_columns, short_rows = min(columns, _SHORT_WIRE_STEPS), min(rows, _SHORT_WIRE_STEPS)
    across = _SHORT_COLUMN_PS * short_columns + _LONG_COLUMN_PS * (columns - short_columns)
    along = _SHORT_ROW_PS * short_rows + _LONG_ROW_PS * (rows - short_rows)
    return _WIRE_BASE_PS + across + along


class NetGraph:
    """``wires`` and ``arcs`` of ``cells``. ``owners`` has the item that each of their pins is on.

    Node 0 is the clock's edge, node 1 is the next edge, and each other node is a net. Arcs are in
    topological order.
    """

    def __init__(
        self,
        cells: Mapping[str, Cell],
        owners: Mapping[Pin, int],
        processor: Mapping[str, ProcessorPort],
    ) -> None:
        self._cells, self._owners, self._processor = cells, owners, processor
        self._drivers = {
            net: (name, port)
            for name, cell in cells.items()
            for port, net in cell.outputs.items()
            if (name, port) in owners
        }
        self._loads = Counter(net for cell in cells.values() for net in cell.inputs.values())
        # Both are by net and sink item.
        self._hold_columns: dict[tuple[str, int], int] = {}
        self._wire_numbers: dict[tuple[str, int], int] = {}
        nodes = {"start": 0, "end": 1} | {net: n for n, net in enumerate(self._drivers, start=2)}
        self.nodes = len(nodes)
        self.arcs = self._sorted_arcs(nodes)
        # A net's wires share much of their way: its length grows as the root of their number.
        fanouts = Counter(net for net, _ in self._wire_numbers)
        self.wires = [
            Wire(
                source=owners[self._drivers[net]],
                sink=sink,
                weight=round(_FULL_WEIGHT / math.sqrt(fanouts[net])),
                least_columns=self._hold_columns.get((net, sink), 0),
            )
            for net, sink in self._wire_numbers
        ]

    def _sorted_arcs(self, nodes: Mapping[str, int]) -> list[Arc]:
        arcs_into: dict[int, set[Arc]] = defaultdict(set)
        for name in self._cells:
            for start, end, wire, delay in self._arcs_of(name):
                arcs_into[nodes[end]].add(Arc(nodes[start], nodes[end], wire, delay))

        sources = {end: sorted(arc.start for arc in arcs) for end, arcs in arcs_into.items()}
        try:
            order = list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError as error:
            net = list(nodes)[error.args[1][0]]
            raise ToolError(f"the logic has a loop through {net}") from None
        return [arc for end in order for arc in sorted(arcs_into[end])]

    def _arcs_of(self, name: str) -> Iterator[tuple[str, str, int, int]]:
        """Yield the fields of each arc through a cell, with its nodes by name."""
        cell = self._cells[name]
        outputs = {port: net for port, net in cell.outputs.items() if net in self._drivers}
        for port, net in outputs.items():
            if launch := self._clock_to_output(cell, port):
                yield "start", net, _NO_WIRE, launch
        for port, net in cell.inputs.items():
            if net not in self._drivers or (name, port) not in self._owners:
                continue
            wire, fixed_ps = self._wire(net, name, port)
            if (setup := self._setup(cell, port)) is not None:
                yield net, "end", wire, fixed_ps + setup
                continue
            for output, result in outputs.items():
                if (delay := _cell_delay(cell, port, output)) is not None:
                    yield net, result, wire, fixed_ps + delay

    def _wire(self, net: str, name: str, port: str) -> tuple[int, int]:
        """Return the wire to a pin, and the part of its delay that is the same at any length."""
        driver, sink = self._drivers[net], self._owners[name, port]
        # A slice has its own paths into its flip-flops, wide multiplexers and carry chain.
        is_inside = self._owners[driver] == sink and port in ("D", "0", "1")
        is_carry = self._cells[name].kind == "CARRY4" and port != "CYINIT"
        if is_inside or is_carry:
            return _NO_WIRE, 0
        if columns := _HOLD_COLUMNS.get((self._cells[name].was[:4], port[:2])):
            self._hold_columns[net, sink] = columns
        wire = self._wire_numbers.setdefault((net, sink), len(self._wire_numbers))
        detour = min(round(_DETOUR_PS * math.sqrt(self._loads[net] - 1)), _MOST_DETOUR_PS)
        return wire, detour + self._output_mux_ps(driver)

    def _output_mux_ps(self, driver: Pin) -> int:
        """Only O6 and Q have pins of their own. All else leaves a slice through a multiplexer."""
        name, port = driver
        is_in_slice = self._cells[name].kind.startswith(("SLICE", "CARRY", "SELMUX"))
        return _OUTPUT_MUX_PS if is_in_slice and port not in ("O6", "Q") else 0

    def _clock_to_output(self, cell: Cell, port: str) -> int:
        if cell.was == "PS7":
            found = self._processor.get(port.rstrip("0123456789"))
            return found.to_output_ps if found else 0
        return _by_prefix(_CLOCK_TO_OUTPUT_PS, cell.was) or 0

    def _setup(self, cell: Cell, port: str) -> int | None:
        if cell.was == "PS7":
            found = self._processor.get(port.rstrip("0123456789"))
            return found.setup_ps if found else 0
        setups = _by_prefix(_SETUP_PS, cell.was) or {}
        return _by_prefix(setups, port)


def _by_prefix(table: Mapping[str, _Value], name: str) -> _Value | None:
    return next((value for prefix, value in table.items() if name.startswith(prefix)), None)


def _cell_delay(cell: Cell, port: str, output: str) -> int | None:
    """Return the delay from an input to an output, if one affects the other."""
    if cell.kind == "SLICE_LUTX":
        return _LUT_PS
    if cell.kind != "CARRY4":
        return _WIDE_MUX_PS if cell.was.startswith("MUX") else None
    if port == "CIN":
        return _CARRY_IN_TO_OUT_PS if output == "CO3" else _CARRY_IN_TO_SUM_PS
    # The other ports' names end in the number of their bit, as in S1, DI1 and O2.
    is_lower_bit = port[-1] < output[-1]
    if port == "CYINIT" or is_lower_bit or output == "CO3":
        return _INTO_CARRY_PS
    return _SAME_BIT_SUM_PS if port == f"S{output[-1]}" else None
