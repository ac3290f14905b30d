"""Prove that two circuits are the same machine.

If the same elements start alike, and each input of each is the same function of their outputs, the
two stay alike for ever. Placing and routing keeps every LUT's function, though it moves pins about
and adds buffers. So it is enough to number functions such that a truth table of the same inputs
gets the same number, in whatever order they come. That needs no solver, and cannot pass by chance.
This is known as structural hashing.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .circuit import BUFFER, HIGH, LOW, Circuit, Gate, Signal, simplified

_ANYTHING = "x"
"""An input to which the netlist gives no value."""


class Functions:
    """Numbers for the functions of any number of circuits."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {Gate(LOW): LOW, Gate(HIGH): HIGH}

    def of(self, circuit: Circuit) -> dict[Signal, int]:
        """Return the number of each signal's function."""
        numbers: dict[Signal, int] = {}
        for signal, (function, inputs) in circuit.gates.items():
            inputs = tuple(numbers[each] for each in inputs)
            if isinstance(function, int):
                function, inputs = simplified(function, inputs)
            if function == BUFFER and len(inputs) == 1:
                numbers[signal] = inputs[0]
            else:
                # What nothing drives equals nothing else.
                key = object() if function is None else Gate(function, inputs)
                numbers[signal] = self._numbers.setdefault(key, len(self._numbers))
        return numbers


def differences(
    chip: Circuit,
    netlist: Circuit,
    numbers: Mapping[Signal, int],
    names: Mapping[Signal, str],
) -> Iterator[str]:
    """Yield each way in which an element of ``chip`` is not the one in ``netlist``.

    An element that only one of them has is not reported: if it matters, some input differs.
    """
    for place, wanted in netlist.elements.items():
        if (found := chip.elements.get(place)) is None:
            continue
        wrong = [key for key, value in wanted.settings.items() if found.settings[key] != value]
        wrong += [
            f"input {name}"
            for name, net in wanted.inputs.items()
            if net != _ANYTHING and numbers.get(found.inputs.get(name)) != numbers[net]
        ]
        yield from (f"the {what} of {names[place]}, at {place}" for what in wrong)
