"""The toolchains: Yosys for real, and Vivado through a stand-in."""

import hashlib
import json
import os
import re

import pytest

from streampe.abi.bitstream import Bitstream
from streampe.abi.manifest import Manifest
from streampe.cli import main
from streampe.synth import BOARDS, ToolError, build, design, tools
from support.boards.bitfiles import bit_file
from support.hdl.icarus import check
from support.tools.stand_ins import install_vivado, vivado_calls

pytestmark = pytest.mark.synth

SMALL = {"operators": ["crop"], "inputs": 2}
_LOGIC = {}


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A folder that leads the search path. The logic is generated once for each kind of top."""
    logic, path = design.Design.logic, tools.search_path()

    def remembered(self):
        key = (self.board.family, self.parameters)
        if key not in _LOGIC:
            _LOGIC[key] = logic(self)
        return _LOGIC[key]

    monkeypatch.setattr(design.Design, "logic", remembered)
    monkeypatch.setattr(tools, "search_path", lambda: f"{tmp_path / 'bin'}{os.pathsep}{path}")
    (tmp_path / "made.bit").write_bytes(bit_file())
    monkeypatch.setenv("BIT_FILE", str(tmp_path / "made.bit"))
    return tmp_path / "bin"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a [folder] $name"


def assert_products(folder, toolchain):
    made = {"bit": bit_file(), "bin": Bitstream.parse(bit_file()).to_bin()}
    assert {kind: (folder / f"streampe.{kind}").read_bytes() for kind in made} == made
    manifest = Manifest.read(folder / "streampe.json")
    assert manifest.sha256 == {kind: hashlib.sha256(made[kind]).hexdigest() for kind in made}
    assert manifest.toolchain == toolchain
    assert (folder / "streampe.dtbo").exists()


def assert_no_products(folder):
    assert not list(folder.glob("*.bi?"))
    assert Manifest.read(folder / "streampe.json").sha256 == {}


def test_every_zynq_board_builds_through_the_vivado_script(programs, folder):
    install_vivado(programs)
    for board in (board for board in BOARDS.values() if board.family != "ecp5"):
        done = build(board.name, directory=folder / board.name, clock_mhz=125, **SMALL)
        cell, pin = ("PS7", "FCLKCLK") if board.part.startswith("xc7") else ("PS8", "PLCLK")
        verilog = (done.directory / "streampe_top.v").read_text()
        assert re.search(rf'DONT_TOUCH = "true" \*\)\s+(\(\*.*\s+)*{cell} ', verilog)

        calls = vivado_calls(done.directory)
        assert ["synth_design", "-top", "streampe_top", "-part", board.part] in calls
        assert ["create_clock", "-name", "fabric_clock", "-period", "8.000", ""] in calls
        assert ["get_pins", "-hierarchical", "-filter", f"NAME =~ */{pin}[0]"] in calls
        steps = ["read_xdc", "synth_design", "place_design", "route_design", "write_bitstream"]
        assert [call[0] for call in calls if call[0] in steps] == steps

        assert_products(done.directory, "vivado")
        assert done.report == (done.directory / "report.txt").read_text()
        for row in ("Slice LUTs +5,432 of 53,200", "Tile +7.5 of 140", "Highest clock +129.0 MHz"):
            assert re.search(row, done.report)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("SETUP_SLACK", "-0.417", r"missed at 125 MHz \(setup slack is -0.417 ns\).* 118.8 MHz"),
        ("HOLD_SLACK", "-0.004", r"missed at 125 MHz \(hold slack is -0.004 ns\)"),
        ("SETUP_SLACK", "", "Vivado failed: ERROR: timing was not met"),
        ("CLOCKS", "", r"did not find the pin FCLKCLK\[0\]"),
        ("FAIL_IN", "place_design", r"Command failed: place_design \(see .*vivado.out\)"),
    ],
)
def test_vivado_failing_leaves_no_bitstream_to_load(
    programs, folder, monkeypatch, variable, value, cause
):
    install_vivado(programs)
    build("pynq_z2", directory=folder, **SMALL)
    monkeypatch.setenv(variable, value)
    with pytest.raises(ToolError, match=cause):
        build("pynq_z2", directory=folder, **SMALL)
    assert_no_products(folder)
    assert (folder / "previous/streampe.bit").read_bytes() == bit_file()


def test_a_kria_build_holds_an_app_for_xmutil(programs, folder):
    install_vivado(programs)
    report = build("kv260", directory=folder, **SMALL).report
    assert "xmutil loadapp streampe" in report
    app = {path.name: path.read_bytes() for path in (folder / "app").iterdir()}
    assert json.loads(app.pop("shell.json")) == {"shell_type": "XRT_FLAT", "num_slots": "1"}
    assert app == {name: (folder / name).read_bytes() for name in ("streampe.bin", "streampe.dtbo")}

    build("kv260", directory=folder, sources_only=True, **SMALL)
    assert not list((folder / "app").iterdir())
    assert len(list((folder / "previous/app").iterdir())) == 3


BASE_TREE = """/dts-v1/;
/ {
    fpga_full: fpga-full {};
    clkc: zynqmp_clk: clocks { #clock-cells = <1>; };
    intc: gic: interrupts { interrupt-controller; #interrupt-cells = <3>; #address-cells = <0>; };
    amba: axi {};
};"""


@pytest.mark.parametrize(
    ("board", "node", "reg", "interrupt"),
    [
        ("zedboard", "streampe@40000000", "40000000 1000", "0 29 4"),
        ("kv260", "streampe@a0000000", "0 a0000000 0 1000", "0 89 4"),
    ],
)
def test_the_overlay_compiles_cleanly_and_applies(programs, folder, board, node, reg, interrupt):
    options = "--sources-only --operators crop --inputs 2 --clock 150 --memory 16M"
    assert main(["build", "--board", board, "-o", str(folder), *options.split()]) == 0
    assert (folder / "dtc.log").read_text() == ""
    (folder / "base.dts").write_text(BASE_TREE)
    check("dtc", "-@", "-o", "base.dtb", "base.dts", cwd=folder)
    check("fdtoverlay", "-i", "base.dtb", "-o", "live.dtb", "streampe.dtbo", cwd=folder)

    def read(kind, path, name):
        return check("fdtget", "-t", kind, "live.dtb", path, name, cwd=folder).strip()

    assert read("s", "/fpga-full", "firmware-name") == "streampe.bin"
    assert read("x", f"/axi/{node}", "reg") == reg
    assert read("u", f"/axi/{node}", "interrupts") == interrupt
    assert read("u", "/axi/streampe-clock", "assigned-clock-rates") == "150000000"
    assert read("u", "/axi/streampe-buffer", "size") == str(16 << 20)


@pytest.mark.parametrize(
    ("board", "operators", "cell", "buffer", "clock", "memory"),
    [
        ("pynq_z2", "concat,crop,logical,sequence_expand", "PS7", "BUFG", "FCLKCLK", "SAXIHP0"),
        ("kv260", "sequence_expand", "PS8", "BUFG_PS", "PLCLK", "SAXIGP2"),
    ],
    ids=["PS7", "PS8"],
)
def test_yosys_keeps_the_engine_between_the_processors_ports(
    tmp_path, capsys, board, operators, cell, buffer, clock, memory
):
    options = ["--board", board, "--operators", operators, "--toolchain", "yosys"]
    assert main(["build", *options, "-o", str(tmp_path)]) == 0
    report = capsys.readouterr().out
    assert "Bitstream   none was made: yosys gives only a netlist" in report
    assert int(re.search(r"LUTs +([\d,]+)", report)[1].replace(",", "")) > 2000
    assert not re.findall("^Warning.*", (tmp_path / "yosys.log").read_text(), re.MULTILINE)

    top = json.loads((tmp_path / "streampe_top.json").read_text())["modules"]["streampe_top"]
    pins = {}
    for each in top["cells"].values():
        pins.setdefault(each["type"], []).append(each["connections"])
    (processor,), (buffered,) = pins[cell], pins[buffer]
    assert not top["ports"]
    assert buffered["I"] == processor[clock][:1]
    assert {flip_flop["C"][0] for flip_flop in pins["FDRE"]} == {*buffered["O"]}
    assert processor["MAXIGP0ACLK"] == buffered["O"]
    # A bit that logic drives has a number; a constant is a string.
    for pin in (f"{memory}WDATA", f"{memory}ARVALID", f"{memory}AWVALID", "MAXIGP0RID"):
        assert all(isinstance(bit, int) for bit in processor[pin]), pin


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("wire [3:0] irq = 0; PS7 ps(.IRQF2P(irq));", "Resizing cell port"),
        ("wire lost; PS7 ps(.MAXIGP0ARREADY(lost));", "check -assert"),
        ("wire a, b = a ^ c, c = ~b; PS7 ps(.MAXIGP0WLAST(a), .MAXIGP0RLAST(c));", "check -assert"),
        (
            "wire a, b; reg q; always @* if (a) q = b;"
            "PS7 ps(.MAXIGP0WLAST(a), .MAXIGP0WVALID(b), .MAXIGP0RLAST(q));",
            "latch",
        ),
    ],
    ids=["width", "undriven", "loop", "latch"],
)
def test_the_yosys_script_fails_on_what_it_claims_to_rule_out(tmp_path, monkeypatch, body, cause):
    verilog = {"streampe_top.v": f"module streampe_top; {body} endmodule"}
    monkeypatch.setattr(design.Design, "logic", lambda self: verilog)
    with pytest.raises(ToolError, match=f"(?i){cause}"):
        build("pynq_z2", directory=tmp_path, toolchain="yosys")
