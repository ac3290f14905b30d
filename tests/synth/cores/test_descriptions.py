"""A mistake in a description or its Verilog gets one line that names the file and the cause."""

import codecs
import shutil
from pathlib import Path

import pytest

from streampe.synth.cores import Core, load_cores, read_description

EXAMPLES = Path(__file__).parents[3] / "examples" / "cores"
INPUT = 'type = "uint8"\nshape = [3]'
SUM = "wire [9:0] sum"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(EXAMPLES, tmp_path / "my {cores}; $x"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def complaint(path, load=Core.from_description):
    with pytest.raises(ValueError) as caught:
        load(path)
    [line] = str(caught.value).splitlines()
    assert line.startswith(f"{path}: ")
    return line


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('top = "grey"', "top = grey", "line 1"),
        ('top = "grey"', "", "'top' is missing"),
        ('top = "grey"', 'top = "grey; shell"', "must be a Verilog name"),
        ('top = "grey"', 'top = "gray"', "'gray' is not a valid top-level module"),
        ("clock =", "clok =", "unknown key 'clok'; did you mean 'clock'?"),
        ('clock = "clk"', 'clock = "aclk"', "needs a port aclk"),
        ('clock = "clk"', "clock = 3", "clock must be text"),
        ('reset = "rst"', "", "nothing drives the input rst"),
        ('reset = "rst"', "tie = { rst = 2 }", "tie.rst is 2, which does not fit"),
        ('reset = "rst"', 'reset = "m_axis_tvalid"', "to be an input"),
        ('reset = "rst"', 'reset = "rst"\ncontrol = "lite"', "needs a port lite_awvalid"),
        ('reset = "rst"', 'reset = "rst"\ntimeout_clocks = 0', "timeout_clocks must be"),
        (
            'reset = "rst"',
            'reset = "rst"\nparameters = { WIDTH = 8 }',
            "grey has no parameter WIDTH",
        ),
        ('"grey.v"', '"gray.v"', "gray.v' is not a file"),
        ('"grey.v"', '"grey.toml"', "is not Verilog"),
        ('["grey.v"]', "[]", "sources must list"),
        ('"s_axis"', '"in"', "input.port needs a port in_tdata"),
        (INPUT, 'type = "int16"\nshape = [3]', "s_axis_tdata has 24 bits"),
        (INPUT, 'type = "int33"\nshape = [3]', "not 'int33' in [input]"),
        (INPUT, 'type = "uint8"\nshape = [4]', "per_beat must divide the 4 elements"),
        (INPUT, f"{INPUT}\nlatency = 1", "move it above the first table"),
    ],
)
def test_a_mistake_in_the_description(folder, old, new, cause):
    edit(folder / "grey.toml", old, new)
    assert cause in complaint(folder / "grey.toml")


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("wire wire;", "expected"),
        ("DSP48E1 product ();", "unknown module 'DSP48E1'"),
        ('`include "gone.vh"', "gone.vh"),
        ('reg [7:0] rom [0:1]; initial $readmemh("gone.hex", rom);', "gone.hex"),
        ("always @(negedge clk) extra <= s_axis_tdata;", "falling edge"),
        ("always @(posedge rst) extra <= s_axis_tdata;", "rising edge of rst"),
        ("always @* if (rst) extra = s_axis_tdata;", "extra is a latch"),
        ("wire [7:0] loop = extra + red; always @* extra = loop;", "combinational loop"),
    ],
)
def test_a_mistake_in_the_verilog_has_its_line(folder, new, cause):
    edit(folder / "grey.v", SUM, f"reg [7:0] extra; {new}\n{SUM}")
    edit(folder / "grey.v", "+ blue;", "+ extra;")
    line = complaint(folder / "grey.toml")
    assert f"{folder / 'grey.v'}:13" in line
    assert cause in line


@pytest.mark.parametrize("latency", [0, 1, 2, 3, 4096])
def test_a_latency_must_be_that_of_the_logic(folder, latency):
    (folder / "grey.v").write_text("""
        module grey (input clk, rst, input [23:0] s_axis, output reg [7:0] m_axis);
            reg [23:0] held;
            always @(posedge clk) begin held <= s_axis; m_axis <= held[7:0] + held[15:8]; end
        endmodule
    """)
    edit(path := folder / "grey.toml", "[input]", f"latency = {latency}\n[input]")
    if latency == 2:
        assert Core.from_description(path).parameters.latency == 2
    else:
        assert f"latency is {latency}, but m_axis follows s_axis by 2 clocks" in complaint(path)


def test_a_description_that_cannot_be_read(folder):
    assert "No such file" in complaint(folder / "gone.toml")
    assert "Is a directory" in complaint(folder)
    (folder / "grey.toml").write_text('top = "grey"', encoding="utf-16")
    assert "not UTF-8" in complaint(folder / "grey.toml")


def test_a_design_has_four_cores_at_most_each_with_its_own_name(folder):
    path = folder / "grey.toml"
    assert "another core is called 'grey'" in complaint(path, lambda path: load_cores([path] * 2))
    with pytest.raises(ValueError, match="room for 4 cores, not 5"):
        load_cores([path] * 5)
    with pytest.raises(TypeError, match="must be a list"):
        load_cores(path)


def test_the_digest_follows_the_contents_and_not_their_place_or_line_ends(folder):
    def digest(folder):
        return read_description(folder / "grey.toml").parameters.digest

    for path in folder.glob("grey.*"):
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    digests = [digest(folder)]
    assert digests == [digest(EXAMPLES)]
    for name, old, new in ("grey.v", "+ blue;", "- blue;"), ("grey.toml", "reset =", "reset_n ="):
        edit(folder / name, old, new)
        digests.append(digest(folder))
    assert len(set(digests)) == 3
