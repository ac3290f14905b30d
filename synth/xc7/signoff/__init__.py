"""Sign off a bitstream: prove its bits equal to Yosys's netlist, and time the routes they make.

The bits are read with Project X-Ray's database alone, so that no mistake of nextpnr's is repeated.
"""

from __future__ import annotations

from collections.abc import Mapping, Set

from ...tools import ToolError
from .. import readback
from ..database import Database
from ..netlist import Module
from . import chip, equality
from .analysis import Analysis
from .circuit import Pin
from .delays import Delays
from .reference import Reference
from .routes import Routes
from .verdict import Verdict

__all__ = ["Pin", "Verdict", "sign_off"]


def sign_off(bits: Set[int], top: Module, places: Mapping[str, Pin], database: Database) -> Verdict:
    """Time the chip that has ``bits`` set; raise ``ToolError`` unless it equals ``top``."""
    reference = Reference(top, places)
    netlist, processor = reference.circuit, reference.processor
    routes = Routes(readback.decode(bits, database), database)
    decoded = chip.decode(routes, processor, netlist.elements[processor].inputs)

    functions = equality.Functions()
    wanted, found = functions.of(netlist), functions.of(decoded)
    if wrong := list(equality.differences(decoded, netlist, wanted | found, reference.names)):
        others = f", and {len(wrong) - 1:,} more" if wrong[1:] else ""
        raise ToolError(f"the bitstream differs from the netlist in {wrong[0]}{others}")

    # A signal on the chip is called after the first net that has the same function.
    nets = {number: reference.names.get(net, "$") for net, number in reversed(wanted.items())}
    names = {pin: nets.get(number, "$") for pin, number in found.items()}
    names = {pin: name for pin, name in names.items() if not name.startswith("$")}
    timing = Analysis(decoded, routes, Delays(decoded, routes, database)).run()
    return Verdict(timing, names | reference.names, len(decoded.elements) - 1)
