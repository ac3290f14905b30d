"""Sign off a bitstream: prove its bits equal to Yosys's netlist, and time the routes they make.

The bits are read with Project X-Ray's database alone, so that no mistake of nextpnr's is repeated.

    bits -> routes, slices, block_ram -> chip --+-> equality
    Yosys's netlist -> reference ---------------+
    chip, routes, delays -> analysis -> verdict
"""

from __future__ import annotations

from collections.abc import Mapping, Set

from ...tools import ToolError
from .. import readback
from ..database import Database
from ..netlist import Module
from . import chip, equality
from .analysis import Analysis
from .circuit import Pin, Signal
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
        others = f", and {len(wrong) - 1:,} more" if len(wrong) > 1 else ""
        raise ToolError(f"the bitstream differs from the netlist in {wrong[0]}{others}")

    timing = Analysis(decoded, routes, Delays(decoded, routes, database)).run()
    names = _chip_names(found, wanted, reference.names) | reference.names
    return Verdict(timing, names, elements=len(decoded.elements) - 1)  # Less the processor.


def _chip_names(
    chip_functions: Mapping[Signal, int],
    net_functions: Mapping[Signal, int],
    net_names: Mapping[Signal, str],
) -> dict[Signal, str]:
    """Name each signal on the chip after the first net that has the same function."""
    first_net: dict[int, Signal] = {}
    for net, function in net_functions.items():
        first_net.setdefault(function, net)
    names = {}
    for pin, function in chip_functions.items():
        name = net_names.get(first_net.get(function))
        if name is not None and not name.startswith("$"):  # Yosys made those up.
            names[pin] = name
    return names
