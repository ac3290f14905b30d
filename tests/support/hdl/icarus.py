"""Push beats through an exported stream core in Icarus Verilog, with random stalls."""

import re
import subprocess

import numpy as np

SIDEBAND = ("tkeep", "tuser", "tlast")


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
    """Return the beats of ``support.framings`` as the values of AXI4-Stream pins."""
    size, result = element_bits // 8, []
    for beat in beats:
        data = np.array(beat["data"], f"<u{size}").tobytes()
        pins = {f"t{name}": int(value) for name, value in beat.items() if name != "data"}
        if "tkeep" in pins:
            pins["tkeep"] = (1 << pins["tkeep"].bit_length() * size) - 1
        result.append({"tdata": int.from_bytes(data, "little"), **pins})
    return result


def masked(beats):
    """Return pin values without the bytes that TKEEP leaves out."""
    return [
        {**beat, "tdata": beat["tdata"] % 256 ** beat["tkeep"].bit_length()}
        if "tkeep" in beat
        else beat
        for beat in beats
    ]


def simulate(directory, top, ports, sources, inputs, beats, *, standard="-g2005", cycles=4000):
    """Send ``inputs[bus]``; return the beats of m_axis and the union of status.

    It stops a while after ``beats`` have come. An unknown bit in a kept byte fails the test.
    """

    def payload(bus):
        return [f"{bus}_{pin}" for pin in ("tdata", *SIDEBAND) if f"{bus}_{pin}" in ports]

    lines = ["`timescale 1ns / 1ps", "module bench;"]
    for name, (direction, width) in ports.items():
        lines.append(f"{'reg' if direction == 'input' else 'wire'} [{width - 1}:0] {name};")
        lines += [f"initial {name} = 0;"] * (direction == "input")
    lines += [
        f"{top} dut({', '.join(f'.{name}({name})' for name in ports)});",
        "always #5 aclk = !aclk;",
        "integer seed = 1, cycle = 0, taken = 0, linger = 0;",
    ]
    for bus, queue in inputs.items():
        lines.append(f"integer {bus}_next = 0;")
        lines.append(
            f"always @(posedge aclk) if (aresetn && (!{bus}_tvalid || {bus}_tready)) begin"
        )
        lines.append(f"{bus}_tvalid <= 0; if ($random(seed) % 4) case ({bus}_next)")
        for n, beat in enumerate(queue):
            pins = "".join(f"{bus}_{k} <= {ports[f'{bus}_{k}'][1]}'d{v}; " for k, v in beat.items())
            lines.append(f"{n}: begin {pins}{bus}_tvalid <= 1; {bus}_next <= {n + 1}; end")
        lines.append("default: ; endcase end")
    shown = payload("m_axis")
    lines += [
        "always @(posedge aclk) begin",
        "cycle <= cycle + 1; aresetn <= cycle > 3; m_axis_tready <= $random(seed) % 3 != 0;",
        'if (aresetn && status !== 0) $display("status %h", status);',
        "if (m_axis_tready && m_axis_tvalid !== 0) begin taken <= taken + 1;",
        f'$display("beat{" %h" * len(shown)}", {", ".join(shown)}); end',
        f"if (taken >= {beats}) linger <= linger + 1;",
        f"if (linger == 24 || cycle == {cycles}) $finish;",
        "end endmodule",
    ]
    (directory / "bench.v").write_text("\n".join(lines))
    check("iverilog", standard, "-s", "bench", "-o", "bench", "bench.v", *sources, cwd=directory)
    rows = [line.split() for line in check("vvp", "-n", "bench", cwd=directory).splitlines()]
    names = [name.removeprefix("m_axis_") for name in shown]
    received = [dict(zip(names, row[1:])) for row in rows if row[0] == "beat"]
    for beat in received:
        if "tkeep" in beat:
            beat["tdata"] = beat["tdata"][-2 * int(beat["tkeep"], 16).bit_length() :]
    status = 0
    for row in rows:
        status |= int(row[1], 16) if row[0] == "status" else 0
    return [{pin: int(digits, 16) for pin, digits in beat.items()} for beat in received], status
