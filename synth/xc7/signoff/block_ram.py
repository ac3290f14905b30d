"""A RAMB18E1 from both sides: as the chip has it, and as the netlist asks for it.

Both are given in the chip's terms: its pins, and Project X-Ray's features. A Z before a
feature's name negates it: ``ZINV_ENARDEN`` is on when that pin is not inverted.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Set

from .circuit import HIGH, LOW, Element, Pin, Signal

_INVERTIBLE = (
    *("CLKARDCLK", "ENARDEN", "RSTRAMARSTRAM", "RSTREGARSTREG"),
    *("CLKBWRCLK", "ENBWREN", "RSTRAMB", "RSTREGB"),
)
_BUS_WIDTHS = {
    "ADDRARDADDR": 14,
    "DIADI": 16,
    "DIPADIP": 2,
    "WEA": 4,
    "ADDRATIEHIGH": 2,
    "ADDRBWRADDR": 14,
    "DIBDI": 16,
    "DIPBDIP": 2,
    "WEBWE": 8,
    "ADDRBTIEHIGH": 2,
}
_BUS_BITS = [(bus, bit) for bus, width in _BUS_WIDTHS.items() for bit in range(width)]
_CONTENTS = re.compile(r"INITP?_[0-9A-F]{2}\b")
_OUTPUT_BITS = 18
_SIMPLE_DUAL_PORT_WIDTH = 36
"""In that mode, reading and writing each use the data pins of both ports."""


def decoded(place: Pin, features: Set[str], tile_features: Set[str]) -> Element:
    contents = {name for name in features if _CONTENTS.match(name)}
    mode = {name for name in features - contents if not name.startswith("ZINV_")}
    mode |= {name for name in tile_features if name.startswith("RAMB36.")}
    inputs = {pin: pin if f"ZINV_{pin}" in features else f"~{pin}" for pin in _INVERTIBLE}
    inputs |= {f"{bus}{bit}": f"{bus}{bit}" for bus, bit in _BUS_BITS}
    return Element(
        {"mode": mode, "contents": contents},
        {name: place.beside(pin) for name, pin in inputs.items()},
    )


def specified(
    place: Pin, parameters: Mapping[str, str], ports: Mapping[str, list[Signal]]
) -> Element:
    contents = {
        f"{name}[{bit}]"
        for name, value in parameters.items()
        if _CONTENTS.match(name)
        for bit, digit in enumerate(reversed(value))
        if digit == "1"
    }
    # A byte has two write enables on the chip. Only a simple dual port has four bytes.
    is_simple = int(parameters["WRITE_WIDTH_B"], 2) == _SIMPLE_DUAL_PORT_WIDTH
    enables = {
        "WEA": [LOW, LOW] if is_simple else ports["WEA"],
        "WEBWE": ports["WEBWE"] if is_simple else [*ports["WEBWE"][:2], LOW, LOW],
    }
    buses = {**ports, "ADDRATIEHIGH": [HIGH, HIGH], "ADDRBTIEHIGH": [HIGH, HIGH]}
    buses |= {bus: [net for net in nets for _ in range(2)] for bus, nets in enables.items()}
    inputs = {pin: ports[pin][0] for pin in _INVERTIBLE}
    inputs |= {f"{bus}{bit}": buses[bus][bit] for bus, bit in _BUS_BITS}
    return Element({"mode": _mode(place, parameters), "contents": contents}, inputs)


def _mode(place: Pin, parameters: Mapping[str, str]) -> set[str]:
    """Return the features for ``parameters``. A width of 1 and WRITE_FIRST need none."""
    mode = {"IN_USE"}
    for port in "AB":
        if (write_mode := parameters[f"WRITE_MODE_{port}"]) != "WRITE_FIRST":
            mode.add(f"WRITE_MODE_{port}_{write_mode}")
        if "1" in parameters[f"DO{port}_REG"]:
            mode.add(f"DO{port}_REG")
        for value in f"INIT_{port}", f"SRVAL_{port}":
            digits = parameters[value].zfill(_OUTPUT_BITS)[::-1]
            mode |= {f"Z{value}[{bit}]" for bit in range(_OUTPUT_BITS) if digits[bit] != "1"}
        for use in "READ_WIDTH", "WRITE_WIDTH":
            if (width := int(parameters[f"{use}_{port}"], 2)) == _SIMPLE_DUAL_PORT_WIDTH:
                mode |= {f"SDP_{use}_36", f"{use}_A_18", f"{use}_B_18"}
            elif width > 1:
                mode.add(f"{use}_{port}_{width}")
    if "SDP_READ_WIDTH_36" in mode and place.site == "RAMB18_Y0":
        mode.remove("READ_WIDTH_A_18")  # Vivado leaves it out in the lower half.
    return mode


def clock_of(pin: str, ram: Element) -> str:
    """Return the name of the clock input by which ``pin`` is timed."""
    mode = ram.settings["mode"]
    assert isinstance(mode, set)
    if pin.startswith("DO") and "SDP_READ_WIDTH_36" in mode:
        return "CLKARDCLK"
    if pin.startswith("DI") and "SDP_WRITE_WIDTH_36" in mode:
        return "CLKBWRCLK"
    return "CLKBWRCLK" if re.match(r"(ADDR|D[IO]P?|EN|WE|RSTRAM|RSTREG)B", pin) else "CLKARDCLK"
