"""Rewrite a flat Yosys netlist so that CXXRTL evaluates it in one pass.

CXXRTL schedules whole wires. A struct whose fields depend on each other is then a loop, which
costs several evaluations in every cycle. Giving each cell's output a wire of its own removes
such loops. The Yosys that comes with Amaranth lacks ``splitnets``, which would do the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Bits = Sequence[int | str]
"""Net numbers, or the characters of constants, lowest first."""

_OUTPUTS = ("Y", "Q", "RD_DATA")

LEAN_WRITE_PORTS = 4
_SHIFTS = {"$shl", "$shr", "$shift"}
_LEAN_CELLS = {
    *_SHIFTS,
    *("$dff", "$dffe", "$sdff", "$sdffe", "$sdffce", "$mem_v2", "$mux", "$pmux"),
    *("$not", "$and", "$or", "$xor", "$neg", "$add", "$sub", "$mul"),
    *("$logic_not", "$reduce_and", "$reduce_or", "$reduce_xor", "$reduce_bool"),
    *("$eq", "$ne", "$lt", "$gt", "$le", "$ge"),
}


def beyond_lean(module: Mapping[str, Any]) -> str | None:
    """Name a cell that ``lean.h`` cannot simulate, if there is one."""
    for cell in module["cells"].values():
        kind, parameters = cell["type"], cell["parameters"]
        widths = [len(nets) for nets in cell["connections"].values()]
        signed = "1" in parameters.get("A_SIGNED", "") + parameters.get("B_SIGNED", "")
        if (
            kind not in _LEAN_CELLS
            or (kind == "$mul" and max(widths) > 64)
            or (kind in _SHIFTS and (signed or len(cell["connections"]["B"]) > 64))
            or int(parameters.get("WR_PORTS", "0"), 2) > LEAN_WRITE_PORTS
        ):
            return f"a {kind} cell"
    return None


def one_wire_per_cell(module: Mapping[str, Any]) -> str:
    """Return RTLIL for a module as ``write_json`` gives it, after ``memory_collect``."""
    return "\n".join(["module \\top", *_statements(module), "end", ""])


def _statements(module: Mapping[str, Any]) -> Iterator[str]:
    inits = {
        net: value
        for wire in module["netnames"].values()
        for net, value in zip(wire["bits"], reversed(wire["attributes"].get("init", "")))
        if value == "1"
    }
    drivers: dict[int | str, tuple[str, int]] = {}

    for number, (name, port) in enumerate(module["ports"].items(), 1):
        yield f"wire width {len(port['bits'])} {port['direction']} {number} \\{name}"
        if port["direction"] == "input":
            drivers |= {net: (f"\\{name}", bit) for bit, net in enumerate(port["bits"])}

    cells = list(module["cells"].values())
    for nets in (nets for cell in cells for nets in _outputs(cell)):
        if any(net in inits for net in nets):
            yield f"attribute \\init {_constant([inits.get(net, '0') for net in nets])}"
        yield f"wire width {len(nets)} $n{nets[0]}"
        drivers |= {net: (f"$n{nets[0]}", bit) for bit, net in enumerate(nets)}

    for number, cell in enumerate(cells):
        yield f"cell {cell['type']} $c{number}"
        for name, value in cell["parameters"].items():
            if name == "INIT" and "1" not in value:
                value = "x" * len(value)  # CXXRTL starts from zeros, without a line for each.
            shown = f'"\\\\m{number}"' if name == "MEMID" else _constant(value[::-1])
            yield f"parameter \\{name} {shown}"
        for name, nets in cell["connections"].items():
            yield f"connect \\{name} {_signal(nets, drivers)}"
        yield "end"

    for name, port in module["ports"].items():
        if port["direction"] == "output":
            yield f"connect \\{name} {_signal(port['bits'], drivers)}"


def _outputs(cell: Mapping[str, Any]) -> Iterator[Bits]:
    """Yield the nets of a cell's output; for a memory, those of each read port."""
    for name, nets in cell["connections"].items():
        if name in _OUTPUTS and nets:
            width = int(cell["parameters"]["WIDTH"], 2) if name == "RD_DATA" else len(nets)
            yield from (nets[start : start + width] for start in range(0, len(nets), width))


def _constant(bits: Sequence[str]) -> str:
    return f"{len(bits)}'{''.join(reversed(bits))}"


def _signal(nets: Bits, drivers: Mapping[int | str, tuple[str, int]]) -> str:
    parts: list[tuple[str, range] | str] = []
    for net in nets:
        last = parts[-1] if parts else None
        if net not in drivers:
            parts.append(_constant(net if isinstance(net, str) else "0"))
            continue
        wire, bit = drivers[net]
        if isinstance(last, tuple) and (last[0], last[1].stop) == (wire, bit):
            parts[-1] = wire, range(last[1].start, bit + 1)
        else:
            parts.append((wire, range(bit, bit + 1)))
    shown = (p if isinstance(p, str) else f"{p[0]} [{p[1][-1]}:{p[1][0]}]" for p in parts[::-1])
    return f"{{ {' '.join(shown)} }}"
