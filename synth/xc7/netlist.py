"""Read Yosys's netlist, and ready it for nextpnr."""

from __future__ import annotations

import itertools
import re
from typing import Any

from ..tools import ToolError

Module = dict[str, Any]
"""A module of Yosys's JSON, in which a net is a number and a constant is a string."""

FLIP_FLOPS = {
    "FDRE": ("R", 0, True),
    "FDSE": ("S", 1, True),
    "FDCE": ("CLR", 0, False),
    "FDPE": ("PRE", 1, False),
}
"""Each type's reset input, the value that it gives, and whether it waits for the clock."""

_KNOWN_CELLS = {
    *(f"LUT{inputs}" for inputs in range(1, 7)),
    *("INV", "MUXF7", "MUXF8", "CARRY4", *FLIP_FLOPS, "SRL16E", "RAM32M", "RAM64M", "RAMB18E1"),
    *("BUFG", "PS7", "$scopeinfo"),
}
_RAM_DATA_PINS = ("DIADI", "DIBDI", "DIPADIP", "DIPBDIP")


def number(cell: Any, parameter: str) -> int:
    """Return one of a cell's parameters. A bit that may be anything is 0."""
    return int(cell["parameters"].get(parameter, "0").replace("x", "0"), 2)


def net_names(top: Module) -> dict[int, str]:
    """Return a name for each net: the shortest that the source has, or else one of Yosys's."""
    names: dict[int, str] = {}
    for name in sorted(top["netnames"], key=_name_rank):
        wire = top["netnames"][name]
        bits = wire["bits"][::-1] if wire.get("upto") else wire["bits"]
        for index, net in enumerate(bits, wire.get("offset", 0)):
            if isinstance(net, int):
                names.setdefault(net, name if len(bits) == 1 else f"{name}[{index}]")
    return names


def _name_rank(name: str) -> tuple[bool, bool, int, str]:
    """Sort the designer's names first, then Amaranth's, then Yosys's; and short before long."""
    is_from_yosys = bool(re.match(r"_\d+_$|\$", name))  # Such as _123_ and $abc$4.
    is_from_amaranth = "$signal" in name
    return is_from_yosys, is_from_amaranth, len(name), name


def refuse_unknown_cells(top: Module) -> None:
    """Raise ``ToolError`` for a cell that the sign-off could not vouch for, before any placing."""
    for name, cell in top["cells"].items():
        inverted = [key for key in cell["parameters"] if "INVERTED" in key and number(cell, key)]
        if cell["type"] not in _KNOWN_CELLS or inverted:
            kind = " with ".join([cell["type"], *inverted])
            nets = [net for port in ("Q", "O") for net in cell["connections"].get(port, [])]
            name = net_names(top)[nets[0]] if nets and name.startswith("$") else name
            raise ToolError(
                f"the open flow cannot sign off a {kind}, which {name} is; "
                "write that logic another way, or use Vivado"
            )


def repair_hold(top: Module) -> int:
    """Put a LUT between each flip-flop and the block RAM data pins that it drives; count them.

    nextpnr checks hold time but cannot repair it. Those pins want their data held for 0.67 ns,
    and a flip-flop with one short wire changes it after 0.60. With a LUT and a second wire, no
    placement is that fast.
    """
    cells = list(top["cells"].values())
    registered = {cell["connections"]["Q"][0] for cell in cells if cell["type"].startswith("FD")}
    unused_nets = itertools.count(_highest_net(top) + 1)

    rams = [cell for cell in cells if cell["type"].startswith("RAMB")]
    data_buses = [ram["connections"].get(name, []) for ram in rams for name in _RAM_DATA_PINS]
    delayed: dict[int, int] = {}
    for bus in data_buses:
        for index, net in enumerate(bus):
            if net in registered:
                if net not in delayed:
                    delayed[net] = next(unused_nets)
                bus[index] = delayed[net]
    for early, late in delayed.items():
        _add_buffer(top, early, late)
    return len(delayed)


def _highest_net(top: Module) -> int:
    buses = [bus for cell in top["cells"].values() for bus in cell["connections"].values()]
    buses += [wire["bits"] for wire in top["netnames"].values()]
    return max(net for bus in buses for net in bus if isinstance(net, int))


def _add_buffer(top: Module, early: int, late: int) -> None:
    top["netnames"][f"hold_net_{late}"] = {"hide_name": 0, "bits": [late], "attributes": {}}
    top["cells"][f"hold_lut_{late}"] = {
        "hide_name": 0,
        "type": "LUT1",
        "parameters": {"INIT": "10"},
        "attributes": {},
        "port_directions": {"I0": "input", "O": "output"},
        "connections": {"I0": [early], "O": [late]},
    }
