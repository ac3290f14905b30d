"""The placer's view of timing: which items are wired together, and the delays between the wires.

These are round figures, in picoseconds, for the slow corner. They only steer the placer; the
sign-off has the last word.
"""

from __future__ import annotations

import graphlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...tools import ToolError
from ..chipdb import ProcessorPort
from .items import Cell

_LUT_PS, _WIDE_MUX_PS, _OUTPUT_MUX_PS = 124, 300, 200
_CLOCK_TO_OUTPUT_PS = {"FD": 480, "RAMD": 1150, "SRL": 1500, "RAMB": 2450}
_SETUP_PS = {
    "FD": {"D": 50, "CE": 205, "SR": 480},
    "RAMD": {"WE": 650, "WA": 250, "DI": 400},
    "SRL": {"WE": 550, "DI": 200},
    "RAMB": {"ADDR": 570, "DI": 740, "WE": 530, "EN": 440, "RST": 440},
}
_DETOUR_PS, _MOST_DETOUR_PS = 70, 1000
"""A wire is slower by the first of these times the root of its net's other loads."""

_HOLD_COLUMNS = {("RAMB", "DI"): 2, ("RAMD", "WA"): 1}
"""From any nearer, a wire to these pins of a block RAM or a LUT RAM may miss their hold time."""

_FULL_WEIGHT = 256

Pin = tuple[str, str]
"""A cell's name, and one of its ports."""


class Wire(NamedTuple):
    """Part of a net, from item to item. Its ends should be ``least_columns`` apart, for hold."""

    source: int
    sink: int
    weight: int
    least_columns: int


class Arc(NamedTuple):
    """From node to node, along a wire (or -1) and through a cell. Most nodes are nets."""

    start: int
    end: int
    wire: int
    delay_ps: int


def wire_ps(columns: int, rows: int) -> int:
    """Return a wire's usual delay, with that of the pin at its end. Long wires are faster."""
    near = 100 * min(columns, 6) + 90 * min(rows, 6)
    return 650 + near + 55 * max(columns - 6, 0) + 45 * max(rows - 6, 0)


class NetGraph:
    """``wires`` and ``arcs`` of ``cells``. ``owners`` has the item that each of their pins is on.

    Node 0 is the clock's edge, and node 1 the next one. Arcs are in topological order.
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
        self._held: dict[tuple[str, int], int] = {}
        self._wires: dict[tuple[str, int], int] = {}
        nodes = {"start": 0, "end": 1} | {net: 2 + n for n, net in enumerate(self._drivers)}
        arcs: dict[int, set[Arc]] = defaultdict(set)
        for name in cells:
            for start, end, wire, delay in self._arcs_of(name):
                arcs[nodes[end]].add(Arc(nodes[start], nodes[end], wire, delay))

        sources = {end: sorted(arc.start for arc in each) for end, each in arcs.items()}
        try:
            order = list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError as error:
            raise ToolError(f"the logic has a loop through {[*nodes][error.args[1][0]]}") from None
        self.nodes, self.arcs = len(nodes), [arc for end in order for arc in sorted(arcs[end])]
        # A net's wires share much of their way: its length grows as the root of their number.
        fanouts = Counter(net for net, _ in self._wires)
        self.wires = [
            Wire(
                source=owners[self._drivers[net]],
                sink=sink,
                weight=round(_FULL_WEIGHT / math.sqrt(fanouts[net])),
                least_columns=self._held.get((net, sink), 0),
            )
            for net, sink in self._wires
        ]

    def _arcs_of(self, name: str) -> Iterator[tuple[str, str, int, int]]:
        cell = self._cells[name]
        outputs = {port: net for port, net in cell.outputs.items() if net in self._drivers}
        for port, net in outputs.items():
            if launch := self._clock_to_output(cell, port):
                yield "start", net, -1, launch
        for port, net in cell.inputs.items():
            if net not in self._drivers or (name, port) not in self._owners:
                continue
            wire, leaving = self._wire(net, name, port)
            if (setup := self._setup(cell, port)) is not None:
                yield net, "end", wire, leaving + setup
                continue
            for output, result in outputs.items():
                if (delay := _through(cell, port, output)) is not None:
                    yield net, result, wire, leaving + delay

    def _wire(self, net: str, name: str, port: str) -> tuple[int, int]:
        """Return the wire to a pin, and the part of its delay that is the same at any length."""
        driver, sink = self._drivers[net], self._owners[name, port]
        is_inside = self._owners[driver] == sink and re.fullmatch(r"D|[01]", port)
        is_carry = self._cells[name].kind == "CARRY4" and port != "CYINIT"
        if is_inside or is_carry:
            return -1, 0
        has_own_pin = driver[1] in ("O6", "Q") or not self._cells[driver[0]].kind.startswith(
            ("SLICE", "CARRY", "SELMUX")
        )
        if columns := _HOLD_COLUMNS.get((self._cells[name].was[:4], port[:2])):
            self._held[net, sink] = columns
        wire = self._wires.setdefault((net, sink), len(self._wires))
        detour = min(round(_DETOUR_PS * math.sqrt(self._loads[net] - 1)), _MOST_DETOUR_PS)
        return wire, detour + (0 if has_own_pin else _OUTPUT_MUX_PS)

    def _clock_to_output(self, cell: Cell, port: str) -> int:
        if cell.was == "PS7":
            found = self._processor.get(port.rstrip("0123456789"))
            return found.to_output_ps if found else 0
        return next((ps for was, ps in _CLOCK_TO_OUTPUT_PS.items() if cell.was.startswith(was)), 0)

    def _setup(self, cell: Cell, port: str) -> int | None:
        if cell.was == "PS7":
            found = self._processor.get(port.rstrip("0123456789"))
            return found.setup_ps if found else 0
        limits = next((each for was, each in _SETUP_PS.items() if cell.was.startswith(was)), {})
        return next((ps for start, ps in limits.items() if port.startswith(start)), None)


def _through(cell: Cell, port: str, output: str) -> int | None:
    """Return the delay from an input to an output, if one affects the other."""
    if cell.kind == "SLICE_LUTX":
        return _LUT_PS
    if cell.kind != "CARRY4":
        return _WIDE_MUX_PS if cell.was.startswith("MUX") else None
    if port == "CIN":
        return 115 if output == "CO3" else 320
    if port == "CYINIT" or port[-1] < output[-1] or output == "CO3":
        return 550
    return 250 if port == f"S{output[-1]}" else None
