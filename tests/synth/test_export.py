# amaranth: UnusedElaboratable=no
"""What `streampe export` writes and refuses. test_export_tools.py gives it to other tools."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from amaranth import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

import streampe
from streampe.cli import main
from streampe.hdl import Crop
from streampe.synth import export
from support.hdl.icarus import ports_of

PACKET = ["tdata", "tkeep", "tlast", "tvalid", "tready"]
BARE = ["tdata", "tvalid", "tready"]
VIDEO = ["tdata", "tuser", "tlast", "tvalid", "tready"]
JOIN = "concat --input-shape 4,4,3 4,4,1 --axis 2"
RELEASED = json.loads((Path(__file__).parents[1] / "support/released_ports.json").read_text())


def exported(tmp_path, command):
    assert main(["export", *command.split(), "-o", str(tmp_path)]) == 0
    return (tmp_path / f"streampe_{command.split()[0]}.v").read_text()


def test_no_wire_is_named_like_a_bit_of_another(tmp_path):
    """Yosys's ABC9 would take the two for one."""
    names = re.findall(r"\\(\S+) ", exported(tmp_path, "crop"))
    assert any(name.endswith("(1)") for name in names), "it has no item of an array"
    assert not [name for name in names if name.endswith("]")]


@pytest.mark.parametrize(
    ("command", "buses", "widths"),
    [
        (
            "concat --inputs 2 --lanes 2",
            {"s_axis_cmd": BARE, "s00_axis": PACKET, "s01_axis": PACKET, "m_axis": PACKET},
            {"s_axis_cmd_tdata": 160, "s00_axis_tdata": 32, "m_axis_tkeep": 4},
        ),
        (
            "crop --framing count --element-bits 8 --dimensions 1",
            {"s_axis_cmd": BARE, "s_axis": BARE, "m_axis": PACKET},
            {"s_axis_tdata": 32, "m_axis_tkeep": 4},
        ),
        (
            "logical --op not --input-shape 4,4 --lanes 1",
            {"s_axis": PACKET, "m_axis": PACKET},
            {"s_axis_tdata": 16, "s_axis_tkeep": 2},
        ),
        (
            "concat --framing video --element-bits 8 --input-shape 4x6x3 4x6x1 --axis -1",
            {"s00_axis": VIDEO, "s01_axis": VIDEO, "m_axis": VIDEO},
            {"s00_axis_tdata": 24, "s01_axis_tdata": 8, "m_axis_tdata": 32},
        ),
    ],
)
def test_ports_are_conventional_ordered_and_tagged(tmp_path, command, buses, widths):
    verilog = exported(tmp_path, command)
    ports = ports_of(verilog)
    pins = [(bus, pin) for bus, names in buses.items() for pin in names]
    assert list(ports) == ["aclk", "aresetn", *(f"{bus}_{pin}" for bus, pin in pins), "status"]
    assert {name: ports[name][1] for name in widths} == widths
    for bus, pin in pins:
        inward = (bus == "m_axis") == (pin == "tready")
        assert ports[f"{bus}_{pin}"][0] == ("input" if inward else "output")
        tag = f'"xilinx.com:interface:axis:1.0 {bus} {pin.upper()}" \\*\\)\n.* {bus}_{pin},'
        assert re.search(tag, verilog)
    assert f"ASSOCIATED_BUSIF {':'.join(buses)}, ASSOCIATED_RESET aresetn" in verilog


@pytest.mark.parametrize(
    ("command", "unit"),
    [
        ("crop --input-shape 9,9,3 --offsets 1,0,0 --shape -1,9,3", "Crop(dimensions=1, lanes=4"),
        ("concat --input-shape 2,2 --input-shape 2,2 2,1 --axis 1", "Concat(inputs=3, lanes=4"),
        ("split --input-shape 2,6 --axis 1 --sections 1,-1,2", "Split(outputs=3, lanes=4"),
        ("concat --input-shape 2,6 2,3 --axis 1 --framing count --lanes 3", "beats=[3, 3, 3]"),
    ],
)
def test_a_fixed_shape_sizes_its_unit(tmp_path, command, unit):
    assert unit in exported(tmp_path, command).splitlines()[0]


@pytest.mark.parametrize("command", RELEASED)
def test_the_first_releases_flags_give_its_ports(tmp_path, monkeypatch, command):
    monkeypatch.setattr("streampe.synth.ip.to_verilog", lambda *_: "")
    ports = ports_of(exported(tmp_path, command))
    pins = (f"{name}{'<' if way == 'input' else '>'}{bits}" for name, (way, bits) in ports.items())
    assert " ".join(pins) == RELEASED[command]


def test_a_fixed_shapes_table_does_not_grow_with_its_rows(tmp_path):
    few, many = (
        exported(
            tmp_path, f"sequence_expand --input-shape {rows},1 --repeats 2 --depth 1 --lanes 1"
        )
        for rows in (255, 268435455)
    )
    assert len(many) < 1.05 * len(few)


def test_a_border_needs_a_few_lines_of_memory_and_export_says_how_much(tmp_path, capsys):
    exported(
        tmp_path,
        "pad --framing count --pixels 1 --element-bits 8 --input-shape 224,224,3 "
        "--pad-width 1,1,1,1,0,0 --mode reflect",
    )
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 4
    bits = int(re.match(r"Memory: ([\d,]+) bits", printed.err)[1].replace(",", ""))
    line = 224 * 3 * 8
    assert 2 * line < bits < 10 * line


class Scaler(wiring.Component):
    def __init__(self, domain="sync", **more):
        self.domain = domain
        packets = stream.Signature(data.StructLayout({"data": 12, "last": 1}))
        ports = {"i": In(packets), "o": Out(stream.Signature(9)).array(2), "gain": In(3)}
        super().__init__({**ports, **more})

    def elaborate(self, platform):
        m = Module()
        m.d[self.domain] += self.o[1].payload.eq(self.i.payload.data * self.gain)
        return m


def test_any_component_becomes_a_core(tmp_path):
    verilog, *_ = export(Scaler(), tmp_path)
    assert verilog.name == "streampe_scaler.v"
    ports = ports_of(verilog.read_text())
    outputs = [f"m_axis_o_{k}_{pin}" for k in (0, 1) for pin in BARE]
    inputs = [f"s_axis_i_{pin}" for pin in PACKET if pin != "tkeep"]
    assert list(ports) == ["aclk", "aresetn", *inputs, *outputs, "gain"]
    assert ports["s_axis_i_tdata"] == ("input", 16)
    assert ports["m_axis_o_1_tdata"] == ("output", 16)
    assert ports["gain"] == ("input", 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"domain": "pixel"}, "clock domain 'pixel'"),
        ({"wire": In(1)}, "not 'wire'"),
        ({"aclk": In(1)}, "not 'aclk'"),
        ({"tap": Out(stream.Signature(8, always_ready=True))}, "tap needs both valid and ready"),
    ],
)
def test_a_component_that_would_make_a_broken_core_is_refused(tmp_path, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        export(Scaler(**arguments), tmp_path / "ip")
    assert not (tmp_path / "ip").exists()


def test_output_is_reproducible_and_holds_no_local_path(tmp_path):
    def run(folder, seed):
        command = ["export", "sequence_expand", "--depth", "16", "-o", folder]
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-m", "streampe", *command], env=environment, check=True)
        return {path.name: path.read_text() for path in folder.iterdir()}

    first, second = run(tmp_path / "a", "1"), run(tmp_path / "b c", "2")
    assert first == second
    endings = [".core", ".h", ".v", "_package.tcl"]
    assert sorted(first) == [f"streampe_sequence_expand{ending}" for ending in endings]
    for text in first.values():
        for path in (tmp_path, Path(streampe.__file__).parent, sys.prefix, ".py"):
            assert str(path) not in text


def test_a_name_renames_every_file_and_module(tmp_path):
    paths = export(Crop(dimensions=1, lanes=1), tmp_path, name="Roi_2")
    assert all(path.name.startswith("Roi_2") for path in paths)
    assert re.findall(r"^module (\w+)", paths[0].read_text(), re.M) == ["Roi_2", "Roi_2__core"]
    assert not any("streampe_crop" in path.read_text().lower() for path in paths)


@pytest.mark.parametrize(
    "name",
    [
        "",
        "2d",
        "a b",
        "a-b",
        "../up",
        "a;b",
        "a\n",
        "a__core",
        "a_",
        "é",
        "x" * 65,
        "logic",
        "aclk",
    ],
)
def test_a_name_that_some_tool_would_misread_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="name must"):
        export(Crop(dimensions=1, lanes=1), tmp_path / "ip", name=name)
    assert not (tmp_path / "ip").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("crop --lanes 3", "lanes must be one of 1, 2, 4, 8, not 3"),
        ("crop --inputs 2 --depth 9", "crop takes no --inputs or --depth"),
        ("logical --element-bits 8", "logical takes no --element-bits"),
        ("engine --lanes 4", "engine takes no --lanes"),
        ("engine --framing count", "engine takes no --framing"),
        ("engine --input-shape 4", "engine takes no --input-shape"),
        ("engine --operators concat,pool", "'pool'"),
        ("crop --op and", "crop takes no --op"),
        ("logical --op and", "needs --input-shape"),
        ("crop --input-shape 4,4 --offsets 1,1", "needs --shape"),
        ("crop --framing video", "--framing video for crop needs --input-shape"),
        ("logical --framing video", "for units that take and give pixels, not logical"),
        ("concat --input-shape 4,4 --axis 0", "at least 2 inputs"),
        ("concat --input-shape 4,4 3,3 --axis 0", "differ in a dimension"),
        ("concat --input-shape 4 3 --axis 0 --inputs 3", "takes 3 input shapes, not 2"),
        ("crop --input-shape 4,4 --offsets 1,1 --shape 4,4", "does not fit"),
        ("crop --input-shape 99999,99999 --offsets 0,0 --shape 1,1", "268,435,455"),
        ("crop --input-shape [] --offsets [] --shape [] --framing video", "at least 1"),
        ("crop --element-bits 12", "TKEEP cannot count 12-bit elements"),
        ("crop --framing count --lanes 64", "--lanes 64 for crop needs --input-shape"),
        ("crop --beats 3", "--beats needs --framing count"),
        ("crop --pixels 2", "--pixels needs --framing count or video"),
        ("engine --pixels 2", "engine takes no --pixels"),
        (f"{JOIN} --framing count --beats 3,1", "each of the 3 ports"),
        (f"{JOIN} --framing count --beats 0", "above zero"),
        (f"{JOIN} --framing count --beats 99999999999", "at most 1,024 elements and 8,192 bits"),
        (f"{JOIN} --framing count --pixels 1 --lanes 4", "leave out --lanes"),
        (f"{JOIN} --framing video --pixels 3", "pixels must be one of 1, 2, 4, 8, not 3"),
        ("convert --input-shape 4 --to int8", "needs --from"),
        ("convert --input-shape 4 --from float16 --to int8 --scale 3", "nearest are 2.0 and 4.0"),
        ("transpose", "needs --input-shape and --axes"),
        ("transpose --input-shape 2,3 2,3 --axes 1,0", "takes 1 input shape, not 2"),
        ("transpose --input-shape 2,3 --axes 1,1", "each dimension of (2, 3) once"),
        ("transpose --input-shape 9999,9999 --axes 1,0", "holds at most 65,536"),
        ("pad --input-shape 2,3 --pad-width 1,1,1", "two numbers"),
        ("pad --input-shape 2 --pad-width 1,1 --value 65536", "does not fit 16 bits"),
        ("pad --input-shape 2 --pad-width 1,1 --mode edge --value 1", "takes no value"),
        ("pad --input-shape 2 --pad-width 1,99999999 --mode wrap", "below 1,048,576"),
        ("pad --input-shape 2 --pad-width 1,99999999999", "at most 268,435,455"),
        ("upsample --input-shape 2,3 --factors 2,0", "above zero"),
        ("upsample --input-shape 2 --factors 99999999", "below 1,048,576"),
        ("upsample --input-shape 2,3 --factors 9999,999", "fewer than 1,048,576"),
        ("crop --compare", "crop takes no --compare"),
        ("split --input-shape 4,6 --axis 1", "either num or sections"),
        ("split --input-shape 4,6 --axis 1 --num 4", "cannot be split into 4 equal parts"),
        ("split --input-shape 4,6 --axis 1 --sections 6,-1", "into sections [6, -1]"),
        ("split --input-shape 4,6 --axis 1 --num 99999999999", "from 2 to 8"),
        ("split --input-shape 4,6 --axis 2 --num 2", "axis must lie in"),
        ("sequence_expand --input-shape 4,4 --repeats 99999999999999", "at most 4,294,967,295"),
        ("sequence_expand --input-shape 268435456,1 --repeats 2", "at most 268,435,455"),
        (f"sequence_expand --input-shape {10**20},1 --repeats 2", "at most 268,435,455"),
        ("sequence_expand --input-shape 268435455,1 --repeats 40000", "1,048,576 entries"),
    ],
)
def test_a_mistake_gets_one_line_and_no_files(tmp_path, capsys, command, cause):
    assert main(["export", *command.split(), "-o", str(tmp_path / "ip")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "ip").exists()
