"""The circuit that a chip becomes when it is loaded. Nothing here has seen the netlist."""

from __future__ import annotations

from collections.abc import Collection

from ...tools import ToolError
from . import block_ram
from .circuit import BUFFER, HIGH, LOW, NOT, UNDRIVEN, Circuit, Element, Gate, Output, Pin
from .routes import Routes
from .slices import Slice, tied_level

_CLOCK_BUFFERS = {
    "BUFHCE": ("I", {"CE": HIGH}),
    "BUFGCTRL": ("I0", {"CE0": HIGH, "S0": HIGH, "CE1": LOW, "S1": LOW}),
}
"""The input that each passes on, while its other inputs have these values."""


def decode(routes: Routes, processor: Pin, processor_inputs: Collection[str]) -> Circuit:
    """Return the circuit behind ``processor_inputs``. A name such as ``~CLK`` is a pin inverted."""
    chip = _Chip(routes, processor_inputs)
    return Circuit.traced(processor, chip.gate, chip.element)


class _Chip:
    def __init__(self, routes: Routes, processor_inputs: Collection[str]) -> None:
        self._routes, self._processor_inputs = routes, processor_inputs
        self._features: dict[tuple[str, str], set[str]] = {}

    def gate(self, pin: Pin) -> Gate:
        if pin.name.startswith("~"):
            return Gate(NOT, (pin.beside(pin.name[1:]),))
        if self._routes.is_input(pin):
            driver = self._routes.node_at(pin).driver
            if driver is None:
                return UNDRIVEN
            return Gate(tied_level(driver)) if driver.site == "TIEOFF" else Gate(BUFFER, (driver,))
        if pin.site.startswith("SLICE"):
            return self._slice(pin).gate(pin.name)
        if pin.site.startswith("BUF"):
            return self._clock_buffer(pin)
        return Gate(Output(pin.beside(""), pin.name))

    def element(self, place: Pin) -> Element:
        if place.site == "PS7":
            return Element({}, {name: place.beside(name) for name in self._processor_inputs})
        if place.site.startswith("SLICE"):
            return self._slice(place).element(place.name)
        return block_ram.decoded(
            place, self._site_features(place), self._routes.features[place.tile]
        )

    def _slice(self, pin: Pin) -> Slice:
        return Slice(pin, self._site_features(pin), self._routes)

    def _site_features(self, pin: Pin) -> set[str]:
        """Return the features of ``pin``'s site, without the site's name."""
        if (site := (pin.tile, pin.site)) not in self._features:
            prefix, names = f"{pin.site}.", self._routes.features[pin.tile]
            self._features[site] = {n.removeprefix(prefix) for n in names if n.startswith(prefix)}
        return self._features[site]

    def _clock_buffer(self, output: Pin) -> Gate:
        source, controls = _CLOCK_BUFFERS[output.site.partition(".")[0]]
        features = self._site_features(output)
        for name, wanted in controls.items():
            is_inverted = f"ZINV_{name}" not in features
            level = 1 - wanted if is_inverted else wanted
            if "IN_USE" not in features or self.gate(output.beside(name)) != Gate(level):
                raise ToolError(f"the clock buffer {output.tile}.{output.site} is not enabled")
        return Gate(BUFFER, (output.beside(source),))
