"""Imported Verilog computes what Icarus computes, clock by clock."""

import random
import shutil
import subprocess

import pytest
from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator

from streampe.synth.cores import import_verilog

CLOCKS = 150
EXPRESSIONS = """
    a[7:0] + b[3:0] ; sa - sb ; sa * sb ; a[69:0] * b[69:0] ; -sa ; ~sb ; sa ~^ sb ; sa & sb
    sa / (sb | 4'sd1) ; sa % (sb | 4'sd1) ; a[59:0] / (b[40:0] | 2) ; a[9:0] % 10 ; sa / 4 ; sa ** 3
    a[3:0] ** b[2:0] ; sa < sb ; sa >= sb ; a[7:0] > sb ; sa <= 3 ; a === b ; a[1:0] !== b[1:0]
    a[2:0] && b[1:0] ; a[1:0] || b[0] ; !a[1:0] ; &a[2:0] ; ~^a ; ^b ; |a[1:0] ; a << b[7:0]
    a[7:0] << b ; sa << b[3:0] ; sa >> b[3:0] ; sa >>> b[4:0] ; a >>> b[7:0] ; sa <<< sb
    sa >>> b ; a[b[3:0] * 5 +: 5] ; a[sb + 8 -: 1] ; b[0] ? sa : sb ; {3{sb}}
"""
ARITHMETIC = [e.strip() for line in EXPRESSIONS.splitlines() for e in line.split(";") if e.strip()]
BODIES = {
    "arithmetic": "".join(
        f"assign y[{100 * n} +: 100] = {expression};\n" for n, expression in enumerate(ARITHMETIC)
    ),
    "registers": """
        reg [7:0] up = 5, low = 0, loaded = 0, picked, placed = 0;
        reg [1:0] seen = 0;
        wire [8:0] carry;
        assign carry = {carry[7:0] & a[7:0], b[0]};
        always @(posedge clk or posedge a[0]) if (a[0]) up <= 8'h31; else if (b[1]) up <= up + 1;
        always @(posedge clk or negedge seen[1]) if (!seen[1]) low <= 0; else low <= low + sa;
        always @(posedge clk) begin
            seen <= #1 {seen[0], |b[3:1]};
            placed[b[1:0] * 2 +: 2] <= a[5:4];
            if (a[3]) loaded <= b; else if (a[4]) loaded <= 0;
        end
        always @* casez (a[3:0])
            4'b1???: picked = b; 4'b01?0: picked = up; 4'b0011: picked = 7; default: picked = sa;
        endcase
        assign y = {up, low, loaded, picked, placed, carry};
    """,
    "memories": """
        reg [15:0] lanes [0:7], twice [4:9], rom [0:3], registered = 0;
        integer n;
        initial begin
            for (n = 0; n < 8; n = n + 1) lanes[n] = n;
            for (n = 4; n < 10; n = n + 1) twice[n] = 100 + n;
            $readmemh("rom.hex", rom);
        end
        always @(posedge clk) begin
            if (a[0]) lanes[b[2:0]][7:0] <= a[17:10];
            if (a[1]) lanes[b[2:0]][15:8] <= a[27:20];
            if (a[2]) registered <= lanes[b[5:3]];
            if (a[3]) twice[b[9:6]] <= a[45:30];
            if (a[4]) twice[b[10] + 4] <= a[65:50];
        end
        assign y = {registered, lanes[a[8:6]], twice[4 + b[13:12]], twice[9], rom[b[15:14]]};
    """,
}
WIDTH = 100 * len(ARITHMETIC)
MODULE = f"""module dut (input clk, input [99:0] a, b, output [{WIDTH - 1}:0] y);
wire signed [7:0] sa = a[7:0];
wire signed [3:0] sb = b[3:0];
%s
endmodule
"""
BENCH = f"""module bench;
reg clk = 0; reg [99:0] a = 0, b = 0; reg [199:0] inputs [0:{CLOCKS - 1}];
wire [{WIDTH - 1}:0] y; integer n;
dut dut (clk, a, b, y);
initial begin
    $readmemh("inputs.hex", inputs);
    for (n = 0; n < {CLOCKS}; n = n + 1) begin
        {{b, a}} = inputs[n]; #5 $display("%h", y); clk = 1; #5 clk = 0;
    end
end
endmodule
"""


def simulate(dut, inputs):
    m, outputs = Module(), []
    m.domains.sync, m.submodules.dut = ClockDomain("sync"), dut

    async def bench(ctx):
        for values in inputs:
            for name, value in values.items():
                ctx.set(getattr(dut, name), value)
            outputs.append(ctx.get(dut.y))
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return outputs


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize("reader", ["slang", "the other"])
@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_icarus(name, reader, tmp_path):
    rng = random.Random(0)
    inputs = [
        {"a": rng.getrandbits(100), "b": rng.getrandbits(rng.choice([3, 16, 100]))}
        for _ in range(CLOCKS)
    ]
    # SystemVerilog has taken this word, so slang refuses the file.
    body = BODIES[name] + ("" if reader == "slang" else "wire final;")
    (tmp_path / "dut.v").write_text(MODULE % body)
    (tmp_path / "bench.v").write_text(BENCH)
    (tmp_path / "rom.hex").write_text("dead beef\n// a comment\n0 1234\n")
    (tmp_path / "inputs.hex").write_text("\n".join(f"{i['b']:025x}{i['a']:025x}" for i in inputs))
    subprocess.run(["iverilog", "-o", "bench", "bench.v", "dut.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "bench"], cwd=tmp_path, text=True).split()

    got = simulate(import_verilog("dut", [tmp_path / "dut.v"]), inputs)
    for ours, theirs in zip(got, printed, strict=True):
        wrong = ours ^ int(theirs, 16)
        assert not wrong, f"field {(wrong.bit_length() - 1) // 100} of y differs"


def test_includes_defines_and_parameters_stay_text(tmp_path):
    folder = tmp_path / 'it\'s a: "b"; $c #1 [*]'
    (folder / "more").mkdir(parents=True)
    (folder / "more" / "step.vh").write_bytes(b"\xef\xbb\xbf`define STEP (`BASE + 1) // \xe9\r\n")
    (folder / "a b;.hex").write_text("2a\n2b\n")
    (folder / "top one.sv").write_text("""
        `include "more/step.vh"
        module top #(parameter int OFFSET = 0, parameter FILE = "") (input clk, output [31:0] y);
            logic [7:0] rom [2];
            initial $readmemh(FILE, rom);
            assign y = rom[1] + `STEP + OFFSET;
        endmodule
    """)
    settings = {"defines": {"BASE": "3 * 4"}, "parameters": {"OFFSET": -2, "FILE": "a b;.hex"}}
    dut = import_verilog("top", [folder / "top one.sv"], **settings)
    assert simulate(dut, [{}]) == [0x2B + 13 - 2]


def test_systemverilog_may_instantiate_verilog_that_slang_refuses(tmp_path):
    (tmp_path / "old.v").write_text("""
        module old (clk, a, y);
            parameter bits = 1;
            input clk; input [bits - 1:0] a; output [bits - 1:0] y;
            reg [bits - 1:0] delay [0:1];
            always @(posedge clk) begin delay[1] = delay[0]; delay[0] <= a; end
            assign y = delay[1];
        endmodule
    """)
    (tmp_path / "top.sv").write_text("""
        module top (input logic clk, input logic [7:0] a, output logic [7:0] y);
            old #(.bits(8)) inner (.*);
        endmodule
    """)
    dut = import_verilog("top", [tmp_path / "top.sv", tmp_path / "old.v"])
    assert simulate(dut, [{"a": n} for n in (200, 201, 202, 203)]) == [0, 0, 200, 201]


def test_a_type_reference_needs_no_var(tmp_path):
    (tmp_path / "top.sv").write_text("""
        module top (input logic [7:0] a, output logic [8:0] y);
            always_comb begin
                automatic type(a) twice = a + a;
                y = twice;
            end
        endmodule
    """)
    assert simulate(import_verilog("top", [tmp_path / "top.sv"], clock=None), [{"a": 130}]) == [4]


def test_a_long_chain_of_logic_is_no_trouble(tmp_path):
    (tmp_path / "count.v").write_text("""
        module count (input [599:0] a, output reg [9:0] y);
            integer n;
            always @* begin y = 0; for (n = 0; n < 600; n = n + 1) y = y + a[n]; end
        endmodule
    """)
    dut = import_verilog("count", [tmp_path / "count.v"], clock=None)
    assert simulate(dut, [{"a": 0b1011 << 596}]) == [3]
