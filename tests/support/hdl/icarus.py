"""Push beats through an exported stream core in Icarus Verilog, with random stalls."""

import re
import subprocess
from functools import reduce
from operator import or_
from typing import NamedTuple

SIDEBAND = ("tkeep", "tuser", "tlast")
MAX_CYCLES = 4000


def check(*command, cwd):
    """Run a tool and return its output. A missing tool is a failure like any other."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def ports_of(verilog):
    """Return the direction and width of each port of the first module, in order."""
    header = verilog[: verilog.index("\n);")]
    found = re.findall(r"^ +(input|output) +wire (?:\[(\d+):0\])? *(\w+)", header, re.MULTILINE)
    return {name: (direction, int(top or 0) + 1) for direction, top, name in found}


def to_pins(beats, element_bits):
    """Return the beats of ``framings`` as the values of AXI4-Stream pins, less unkept lanes."""
    result = []
    for beat in beats:
        pins = {f"t{name}": int(value) for name, value in beat.items() if name != "data"}
        lanes = pins["tkeep"].bit_length() if "tkeep" in pins else len(beat["data"])
        if "tkeep" in pins:
            pins["tkeep"] = (1 << -(-lanes * element_bits // 8)) - 1
        data = sum(value << lane * element_bits for lane, value in enumerate(beat["data"][:lanes]))
        result.append({"tdata": data, **pins})
    return result


def buses_of(ports, side):
    """Return the names of the tensor inputs (``side`` "s") or outputs ("m"), in order."""
    return [found[1] for name in ports if (found := re.fullmatch(rf"({side}\d*_axis)_tdata", name))]


class Traffic(NamedTuple):
    """The ``beats`` of each output, the ``cycles`` in which they left, and the union of status."""

    beats: list
    cycles: list
    status: int


def simulate(directory, top, ports, sources, inputs, beats, *, standard="-g2005", stalls=True):
    """Send ``inputs[bus]``, and return the :class:`Traffic`.

    It stops a while after ``beats`` have come in all. An unknown bit in a kept byte fails the test.
    """
    outputs = {
        bus: [pin for pin in ("tdata", *SIDEBAND) if f"{bus}_{pin}" in ports]
        for bus in buses_of(ports, "m")
    }
    lines = ["`timescale 1ns / 1ps", "module bench;"]
    for name, (direction, width) in ports.items():
        lines.append(f"{'reg' if direction == 'input' else 'wire'} [{width - 1}:0] {name};")
        lines += [f"initial {name} = 0;"] * (direction == "input")
    lines += [
        f"{top} dut({', '.join(f'.{name}({name})' for name in ports)});",
        "always #5 aclk = !aclk;",
        "integer seed = 1, cycle = 0, taken = 0, linger = 0;",
    ]
    offers, takes = (f"$random(seed) % {n} != 0" if stalls else "1" for n in (4, 3))
    for bus, queue in inputs.items():
        lines.append(f"integer {bus}_next = 0;")
        # The sources leave reset before the core does.
        lines.append(f"always @(posedge aclk) if (!{bus}_tvalid || {bus}_tready) begin")
        lines.append(f"{bus}_tvalid <= 0; if ({offers}) case ({bus}_next)")
        for n, beat in enumerate(queue):
            pins = "".join(
                f"{bus}_{k} <= {ports[f'{bus}_{k}'][1]}'h{v:x}; " for k, v in beat.items()
            )
            lines.append(f"{n}: begin {pins}{bus}_tvalid <= 1; {bus}_next <= {n + 1}; end")
        lines.append("default: ; endcase end")
    lines += [
        "always @(posedge aclk) begin",
        "cycle <= cycle + 1; aresetn <= cycle > 3;",
        'if (aresetn && status !== 0) $display("status %h", status);',
    ]
    for bus, pins in outputs.items():
        shown = ", ".join(f"{bus}_{pin}" for pin in pins)
        lines += [
            f"{bus}_tready <= {takes};",
            f"if (aresetn && {bus}_tready && {bus}_tvalid !== 0) begin taken = taken + 1;",
            f'$display("{bus} %0d{" %h" * len(pins)}", cycle, {shown}); end',
        ]
    lines += [
        f"if (taken >= {beats}) linger <= linger + 1;",
        f"if (linger == 24 || cycle == {MAX_CYCLES}) $finish;",
        "end endmodule",
    ]
    (directory / "bench.v").write_text("\n".join(lines))
    check("iverilog", standard, "-s", "bench", "-o", "bench", "bench.v", *sources, cwd=directory)
    rows = [line.split() for line in check("vvp", "-n", "bench", cwd=directory).splitlines()]
    return Traffic(
        [[_beat(pins, row[2:]) for row in rows if row[0] == bus] for bus, pins in outputs.items()],
        [[int(row[1]) for row in rows if row[0] == bus] for bus in outputs],
        reduce(or_, (int(row[1], 16) for row in rows if row[0] == "status"), 0),
    )


def _beat(pins, values):
    beat = dict(zip(pins, values))
    if "tkeep" in beat:
        beat["tdata"] = beat["tdata"][-2 * int(beat["tkeep"], 16).bit_length() :]
    return {pin: int(digits, 16) for pin, digits in beat.items()}
