"""Ready Yosys's netlist for nextpnr."""

from __future__ import annotations

import itertools
from typing import Any

Module = dict[str, Any]
"""A module of Yosys's JSON, in which a net is a number and a constant is a string."""

_RAM_DATA_PINS = ("DIADI", "DIBDI", "DIPADIP", "DIPBDIP")


def avoid_single_port_ram(top: Module) -> None:
    """nextpnr crashes on a RAM64X1S. A RAM64X1D that reads where it writes does the same."""
    for cell in top["cells"].values():
        if cell["type"] == "RAM64X1S":
            cell["type"] = "RAM64X1D"
            for pins in cell["connections"], cell["port_directions"]:
                pins["DPO"] = pins.pop("O")
                pins.update({f"DPRA{bit}": pins[f"A{bit}"] for bit in range(6)})


def repair_hold(top: Module) -> int:
    """Put a LUT between each flip-flop and the block RAM data pins that it drives; count them.

    nextpnr checks hold time but cannot repair it. Those pins want their data held for 0.67 ns,
    and a flip-flop with one short wire changes it after 0.60. With a LUT and a second wire, no
    placement is that fast.
    """
    cells = list(top["cells"].values())
    registered = {cell["connections"]["Q"][0] for cell in cells if cell["type"].startswith("FD")}
    nets = [net for cell in cells for pin in cell["connections"].values() for net in pin]
    nets += [net for wire in top["netnames"].values() for net in wire["bits"]]
    fresh = itertools.count(1 + max(net for net in nets if isinstance(net, int)))

    delayed: dict[int, int] = {}
    for ram in (cell for cell in cells if cell["type"].startswith("RAMB")):
        for pin in (ram["connections"].get(name, []) for name in _RAM_DATA_PINS):
            for index, net in enumerate(pin):
                if net in registered:
                    if net not in delayed:
                        delayed[net] = next(fresh)
                    pin[index] = delayed[net]
    for early, late in delayed.items():
        top["netnames"][f"hold_net_{late}"] = {"hide_name": 0, "bits": [late], "attributes": {}}
        top["cells"][f"hold_lut_{late}"] = {
            "hide_name": 0,
            "type": "LUT1",
            "parameters": {"INIT": "10"},
            "attributes": {},
            "port_directions": {"I0": "input", "O": "output"},
            "connections": {"I0": [early], "O": [late]},
        }
    return len(delayed)
