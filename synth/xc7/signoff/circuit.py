"""The one form in which the bitstream and the netlist are read: gates, and what holds state."""

from __future__ import annotations

import functools
import graphlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ...tools import ToolError

Signal = Any
"""A ``Pin`` of the chip, or the number of a net in the netlist. In both, 0 and 1 are constants."""

LOW, HIGH = 0, 1

# Truth tables. Bit n is the output when the inputs spell n, with the first input lowest.
BUFFER, NOT, OR, XOR = 0b10, 0b01, 0b1110, 0b0110
MUX = 0b1100_1010
"""The first input, or the second if the third is high."""

_Input = TypeVar("_Input")


class Pin(NamedTuple):
    """A site's pin, or a part inside the site, such as ``AFF``. Sites are named as in FASM."""

    tile: str
    site: str
    name: str

    def beside(self, name: str) -> Pin:
        return Pin(self.tile, self.site, name)

    def __str__(self) -> str:
        return ".".join(self)


class Output(NamedTuple):
    """An output of the ``Element`` at ``place``."""

    place: Pin
    port: str = ""


class Gate(NamedTuple):
    """What drives a signal: a truth table of ``inputs``, an element's output, or nothing.

    The inputs of an element's output are the address at which a LUT's memory is read.
    """

    function: int | Output | None
    inputs: tuple[Signal, ...] = ()


UNDRIVEN = Gate(None)


class Element(NamedTuple):
    """A flip-flop, a memory or the processor."""

    settings: Mapping[str, object]
    inputs: Mapping[str, Signal]


@dataclass(frozen=True)
class Circuit:
    """Everything that the processor's inputs depend on. ``gates`` come after their inputs'."""

    gates: dict[Signal, Gate]
    elements: dict[Pin, Element]

    @classmethod
    def traced(
        cls, processor: Pin, gate_of: Callable[[Signal], Gate], element_at: Callable[[Pin], Element]
    ) -> Circuit:
        """Work back from the processor, which is all that a design with no pins can affect."""
        gates = {LOW: Gate(LOW), HIGH: Gate(HIGH)}
        elements = {processor: element_at(processor)}
        wanted = list(elements[processor].inputs.values())
        while wanted:
            if (signal := wanted.pop()) in gates:
                continue
            gates[signal] = gate = gate_of(signal)
            wanted += gate.inputs
            if isinstance(gate.function, Output) and gate.function.place not in elements:
                elements[gate.function.place] = element = element_at(gate.function.place)
                wanted += element.inputs.values()
        sorter = graphlib.TopologicalSorter({signal: gates[signal].inputs for signal in gates})
        try:
            return cls({signal: gates[signal] for signal in sorter.static_order()}, elements)
        except graphlib.CycleError as error:
            raise ToolError(f"the logic has a loop through {error.args[1][0]}") from None


def simplified(table: int, inputs: Sequence[_Input]) -> tuple[int, tuple[_Input, ...]]:
    """Return the same function of only the inputs that matter, each once, in sorted order.

    So ``simplified(MUX, [7, 5, HIGH])`` is ``(BUFFER, (5,))``.
    """
    variables: list[Any] = sorted({each for each in inputs if each not in (LOW, HIGH)})
    signals = [LOW, HIGH, *variables]
    table, kept = _simplified(table, tuple(map(signals.index, inputs)), len(variables))
    return table, tuple(variables[index] for index in kept)


@functools.cache
def _simplified(table: int, wiring: tuple[int, ...], variables: int) -> tuple[int, list[int]]:
    """Return the table over the variables that matter, and the numbers of those.

    ``wiring`` says what is on each input of ``table``: 0 or 1 for a constant, and 2 + n for
    variable n. In that form many gates are alike, so the result is cached.
    """

    def inputs_with(signal: int) -> int:
        return sum(1 << place for place, wired in enumerate(wiring) if wired == signal)

    # For each combination of the variables, find the row of the old table that it selects.
    rows = [inputs_with(HIGH)]
    for variable in range(variables):
        raised = inputs_with(2 + variable)
        rows += [row | raised for row in rows]
    values = [(table >> row) & 1 for row in rows]

    # Drop each variable that makes no difference, which halves the table.
    kept: list[int] = []
    for variable in range(variables):
        row_bit = 1 << len(kept)
        when_low = [value for row, value in enumerate(values) if not row & row_bit]
        when_high = [value for row, value in enumerate(values) if row & row_bit]
        if when_low == when_high:
            values = when_low
        else:
            kept.append(variable)
    return sum(value << row for row, value in enumerate(values)), kept
