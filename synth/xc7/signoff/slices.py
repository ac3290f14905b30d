"""What a slice computes, from its features alone. AMD's UG474 has the drawings."""

from __future__ import annotations

from collections.abc import Set

from .circuit import (
    BUFFER,
    HIGH,
    LOW,
    MUX,
    UNDRIVEN,
    XOR,
    Element,
    Gate,
    Output,
    Pin,
    Signal,
    simplified,
)
from .routes import Routes

LETTERS = "ABCD"
WIDE_MUXES = {
    "F7AMUX": ("B6LUT", "A6LUT", "AX"),
    "F7BMUX": ("D6LUT", "C6LUT", "CX"),
    "F8MUX": ("F7BMUX", "F7AMUX", "BX"),
}
"""Each one's inputs, in the order of ``MUX``."""

_HALF_LUT_BITS = 32


class Slice:
    """The gates and elements of the slice at ``site``, which has ``features`` on.

    Signals are named after the parts that drive them: ``A6LUT``, ``A5LUT``, ``AFF``, ``A5FF``, the
    wide multiplexers, and the carry chain's ``O0`` to ``O3`` and ``CO0`` to ``CO3``. The data
    inputs of the two flip-flops are ``AD`` and ``A5D``. The output pins are ``A``, ``AQ``, ``AMUX``
    and ``COUT``. Lanes B to D are alike.
    """

    def __init__(self, site: Pin, features: Set[str], routes: Routes) -> None:
        self._pin = site.beside
        self._features = features
        self._routes = routes

    def gate(self, name: str) -> Gate:
        if name in WIDE_MUXES:
            return Gate(MUX, tuple(map(self._pin, WIDE_MUXES[name])))
        if name.endswith("FF"):
            return Gate(Output(self._pin(name)))
        if name.endswith("LUT"):
            return self._lut(name)
        if name[-1].isdigit():
            return self._carry(name[:-1], int(name[-1]))
        if name.endswith("MUX"):
            return self._selected(f"{name[0]}OUTMUX")
        if name[1:] in ("D", "5D"):
            return self._selected(f"{name[:-1]}FFMUX")
        letter = name[0]
        output_drivers = {"COUT": "CO3", f"{letter}Q": f"{letter}FF", letter: f"{letter}6LUT"}
        return Gate(BUFFER, (self._pin(output_drivers[name]),))

    def element(self, name: str) -> Element:
        clock = self._pin("~CLK" if "CLKINV" in self._features else "CLK")
        return self._flip_flop(name, clock) if name.endswith("FF") else self._memory(name, clock)

    def _selected(self, mux: str) -> Gate:
        """Return the choice of a multiplexer that the features set, such as ``AOUTMUX``."""
        letter, bit = mux[0], LETTERS.index(mux[0])
        sources = {
            "O6": f"{letter}6LUT",
            "O5": f"{letter}5LUT",
            "IN_A": f"{letter}5LUT",
            "IN_B": f"{letter}X",
            f"{letter}X": f"{letter}X",
            f"{letter}5Q": f"{letter}5FF",
            "XOR": f"O{bit}",
            "CY": f"CO{bit}",
            "F7": "F7AMUX" if letter == "A" else "F7BMUX",
            "F8": "F8MUX",
        }
        chosen = [
            source for choice, source in sources.items() if f"{mux}.{choice}" in self._features
        ]
        return Gate(BUFFER, (self._pin(chosen[0]),)) if len(chosen) == 1 else UNDRIVEN

    def _contents(self, letter: str) -> int:
        return sum(1 << bit for bit in range(64) if f"{letter}LUT.INIT[{bit}]" in self._features)

    def _modes(self, letter: str) -> set[str]:
        return {mode for mode in ("RAM", "SRL", "SMALL") if f"{letter}LUT.{mode}" in self._features}

    def _lut(self, name: str) -> Gate:
        letter, size = name[0], int(name[1])
        pins = [self._pin(f"{letter}{number}") for number in range(1, size + 1)]
        if self._modes(letter):
            return Gate(Output(self._pin(name)), tuple(pins))
        # One half of a LUT may feed the other. That is no loop, if only the pins that matter count.
        return Gate(*simplified(self._contents(letter), [self._tied(pin) for pin in pins]))

    def _tied(self, pin: Pin) -> Signal:
        """Return the constant to which ``pin`` is tied, or else the pin."""
        driver = self._routes.node_at(pin).driver
        return tied_level(driver) if driver and driver.site == "TIEOFF" else pin

    def _carry(self, output: str, bit: int) -> Gate:
        letter = LETTERS[bit]
        propagate = self._pin(f"{letter}6LUT")
        generate = self._pin(
            f"{letter}5LUT" if f"CARRY4.{letter}CY0" in self._features else f"{letter}X"
        )
        carry = self._first_carry() if bit == 0 else self._pin(f"CO{bit - 1}")
        if output == "O":
            return Gate(XOR, (carry, propagate))
        return Gate(MUX, (generate, carry, propagate))

    def _first_carry(self) -> Signal:
        for pin in "AX", "CIN":
            if f"PRECYINIT.{pin}" in self._features:
                return self._pin(pin)
        return HIGH if "PRECYINIT.C1" in self._features else LOW

    def _flip_flop(self, name: str, clock: Pin) -> Element:
        settings = {
            "initial value": LOW if f"{name}.ZINI" in self._features else HIGH,
            "reset value": LOW if f"{name}.ZRST" in self._features else HIGH,
            "mode": {mode for mode in ("FFSYNC", "LATCH") if mode in self._features},
        }
        inputs = {
            "clock": clock,
            "data": self._pin(f"{name.removesuffix('FF')}D"),
            "enable": self._pin("CE") if "CEUSEDMUX" in self._features else HIGH,
            "reset": self._pin("SR") if "SRUSEDMUX" in self._features else LOW,
        }
        return Element(settings, inputs)

    def _memory(self, name: str, clock: Pin) -> Element:
        """A ``SMALL`` memory is two of half the size: the lower on O5 and the upper on O6."""
        letter, modes = name[0], self._modes(name[0])
        contents, data = self._contents(letter), self._data_pin(letter)
        if "SMALL" in modes:
            upper, lower = divmod(contents, 1 << _HALF_LUT_BITS)
            if name.endswith("6LUT"):
                contents, data = upper, f"{letter}X"
            else:
                contents = lower
        inputs = {
            "clock": clock,
            "data": self._pin(data),
            "enable": self._pin("CE" if "WEMUX.CE" in self._features else "WE"),
        }
        if "RAM" in modes:
            address_bits = 5 if "SMALL" in modes else 6
            inputs |= {f"address {bit}": self._pin(f"D{bit + 1}") for bit in range(address_bits)}
        modes |= {"WA7USED", "WA8USED"} & self._features
        return Element({"mode": modes, "contents": contents}, inputs)

    def _data_pin(self, letter: str) -> str:
        """A LUT is written from its own pin, or else shares: A with B, and B and C with D."""
        if letter == "D" or f"{letter}LUT.DI1MUX.{letter}I" in self._features:
            return f"{letter}I"
        return self._data_pin("B") if letter == "A" else "DI"


def tied_level(pin: Pin) -> int:
    """Return the constant that a pin of a TIEOFF site gives."""
    return HIGH if pin.name == "HARD1" else LOW
