"""Users' cores in what `streampe build` and `streampe export engine` write."""

import re
from pathlib import Path

import pytest

from streampe.abi.manifest import Manifest, read_engine
from streampe.cli import main
from streampe.synth.cores import read_description
from support.hdl.icarus import check, ports_of

GREY = Path(__file__).parents[3] / "examples" / "cores" / "grey.toml"
SMALL = ["--operators", "crop", "--inputs", "2"]
NAME = "net */ [exit] $x"
STREAMS = """
[input]
port = "x"
type = "int4"
shape = [3]
per_beat = 3

[output]
port = "y"
type = "int16"
shape = [1]
per_beat = 1
"""


@pytest.mark.parametrize("board", ["pynq_z2", "ulx3s_85f"])
def test_a_build_has_the_core_in_its_logic_manifest_and_report(board, tmp_path, capsys):
    command = ["build", "--board", board, "--sources-only", "--core", str(GREY), *SMALL]
    assert main([*command, "-o", str(tmp_path)]) == 0
    assert re.search(r"^Cores +grey$", capsys.readouterr().out, re.MULTILINE)
    cores = Manifest.read(tmp_path / "streampe.json").parameters.cores
    assert cores == (read_description(GREY).parameters,)
    assert any("m_axis_tvalid" in path.read_text() for path in tmp_path.glob("streampe_top.*"))


@pytest.mark.parametrize("command", ["build --board pynq_z2", "export engine"])
def test_a_bad_description_gets_one_line_and_no_files(command, tmp_path, capsys):
    (path := tmp_path / "net.toml").write_text(f"top = 'net'\nrest = 'rst'\n{STREAMS}")
    assert main([*command.split(), "--core", str(path), "-o", str(tmp_path / "out")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert f"{path}: unknown key 'rest'" in line
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """An engine for two cores whose sources only Vivado has."""
    folder = tmp_path_factory.mktemp("ip")
    (folder / "0.toml").write_text(f"top = 'net'\nname = '{NAME}'\ncontrol = 'lite'\n{STREAMS}")
    (folder / "1.toml").write_text(f"top = 'pipe'\nlatency = 3\n{STREAMS}")
    cores = [word for n in "01" for word in ("--core", str(folder / f"{n}.toml"))]
    assert main(["export", "engine", *SMALL, *cores, "--name", "engine", "-o", str(folder)]) == 0
    return folder


def test_an_exported_engine_has_ports_for_each_core(exported):
    ports = ports_of((exported / "engine.v").read_text())
    for name, port in {
        "core0_aresetn": ("output", 1),
        "m_axis_core0_tdata": ("output", 16),
        "m_axis_core0_tlast": ("output", 1),
        "m_axis_core0_tready": ("input", 1),
        "s_axis_core0_tdata": ("input", 16),
        "s_axis_core0_tready": ("output", 1),
        "m_axi_core0_araddr": ("output", 28),
        "m_axi_core0_rdata": ("input", 32),
        "core1_input": ("output", 16),
        "core1_output": ("input", 16),
    }.items():
        assert ports[name] == port
    assert not [name for name in ports if name.startswith(("m_axi_core1", "m_axis_core1"))]


def test_the_driver_and_c_learn_of_the_cores_and_no_script_holds_a_name(exported):
    cores = read_engine(exported / "engine.json").cores
    assert cores == tuple(read_description(exported / f"{n}.toml").parameters for n in "01")
    header = (exported / "engine.h").read_text()
    assert re.search(rf"ENGINE_CORE_DIGEST_1 +{cores[1].digest:#x}u", header)
    assert "ENGINE_STREAM_SAMPLES_SHIFT" in header
    holders = [path.name for path in exported.glob("engine*") if NAME in path.read_text()]
    assert holders == ["engine.json"]


@pytest.mark.synth
def test_verilator_and_a_c_compiler_have_nothing_to_say(exported):
    assert check("verilator", "--lint-only", "-Wall", "engine.v", cwd=exported) == ""
    assert check("cc", "-std=c99", "-Wall", "-fsyntax-only", "engine.h", cwd=exported) == ""
