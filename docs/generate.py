"""Rewrite the manual's generated blocks: tables from ``abi``, timing diagrams from simulation."""

import re
from pathlib import Path

import numpy as np

from streampe import abi, hdl
from streampe.abi import commands, conversions, descriptors, registers, shuffle
from streampe.sim import UnitJob, run_unit

BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def field_rows(layout):
    for offset, field in layout:
        bits = offset if field.width == 1 else f"{offset + field.width - 1}:{offset}"
        count = "" if field.count is None else f"[{field.count}]"
        yield bits, f"`{field.name}{count}`", field.doc


def fields(layout):
    return table(["Bits", "Field", "Meaning"], field_rows(layout))


def register_table():
    rows = []
    for register in registers.REGISTERS:
        rows.append([f"{register.offset:#04x}", register.name, register.access, "", register.doc])
        if register.layout.fields[0].name != "value":
            rows += [["", n, "", bits, doc] for bits, n, doc in field_rows(register.layout)]
    return table(["Offset", "Name", "Access", "Bits", "Meaning"], rows)


def body_table():
    rows = []
    for kind, layout in descriptors.BODIES.items():
        for index, row in enumerate([*field_rows(layout)] or [("", "", "Fills the list's end")]):
            rows.append(["" if index else f"{kind.value} {kind.name}", *row])
    return table(["Kind", "Bits", "Field", "Meaning"], rows)


def timing(unit, command, *texts, show=lambda bits: chr(bits)):
    """Draw the clock in which each beat crosses each port. A letter stands for an element."""
    arrays = [np.array([ord(c) if c not in "01" else int(c) for c in t], "u2") for t in texts]
    result = run_unit(unit, UnitJob(command, *arrays))
    output = "".join(map(show, result.output.view("u2").tolist()))
    inputs = [port for port in result.cycles if port not in ("cmd", "o")]
    width, end = unit.lanes + 1, result.cycles["o"][0][-1] + 1
    lines = ["clock " + "".join(f"{n:<{width}}" for n in range(end))]
    for port, text in [("cmd", "#" * 99), *zip(inputs, texts), ("o", output)]:
        beats = (text[n : n + unit.lanes] for n in range(0, len(text), unit.lanes))
        taken = dict(zip(result.cycles[port][0], beats))
        lines.append(f"{port:6}" + "".join(f"{taken.get(n, '.'):{width}}" for n in range(end)))
    return "```text\n" + "".join(line.rstrip() + "\n" for line in lines) + "```\n"


BLOCKS = {
    "registers": register_table,
    "faults": lambda: table(
        ["Code", "Name", "Meaning"],
        ([fault.value, fault.name, text] for fault, text in registers.FAULT_DESCRIPTIONS.items()),
    ),
    "word": lambda: fields(descriptors.DESCRIPTOR_WORD),
    "bodies": body_table,
    "operators": lambda: ", ".join(f"{op.value} {op.name}" for op in descriptors.Operator) + ".\n",
    "expand_step": lambda: fields(commands.EXPAND_STEP),
    "status": lambda: fields(commands.UNIT_STATUS),
    "segment": lambda: fields(commands.SEGMENT),
    "concat_command": lambda: fields(commands.concat_layout(4)),
    "crop_command": lambda: fields(commands.crop_layout(4)),
    "logical_command": lambda: fields(commands.LOGICAL_COMMAND),
    "logical_mode": lambda: fields(commands.LOGICAL_MODE),
    "compare_extension": lambda: fields(commands.COMPARE_EXTENSION),
    "convert_command": lambda: fields(conversions.CONVERT_COMMAND),
    "conversion": lambda: fields(conversions.CONVERSION),
    "shuffle_command": lambda: fields(shuffle.SHUFFLE_COMMAND),
    "expand_command": lambda: fields(commands.EXPAND_COMMAND),
    "concat_timing": lambda: timing(
        hdl.Concat(), abi.concat_command([(4, 3), (4, 1)], 1), "abcdefghijkl", "WXYZ"
    ),
    "crop_timing": lambda: timing(
        hdl.Crop(), abi.crop_command((4, 4), (0, 1), (4, 3)), "AbcdEfghIjklMnop"
    ),
    "logical_timing": lambda: timing(
        hdl.Logical(),
        abi.logical_command("xor", (10,)),
        "0011001101",
        "0101111100",
        show=lambda bits: str(int(bits != 0)),
    ),
}


def render(page):
    return BLOCK.sub(lambda match: match[1] + BLOCKS[match[2]]() + match[3], page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(render(path.read_text()))
