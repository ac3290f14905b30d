"""What `streampe build` does with no toolchain, and what it refuses."""

import importlib
import inspect
import pkgutil
import re

import amaranth_boards
import pytest
from amaranth.vendor import XilinxPlatform

from streampe.abi import UNITS, EngineParameters
from streampe.abi.manifest import Manifest
from streampe.cli import main
from streampe.hdl import Engine
from streampe.hdl.parts.fifo import Fifo
from streampe.hdl.zynq import ZynqTop
from streampe.synth import BOARDS, tools
from streampe.synth.boards import Board, part_of
from streampe.synth.design import Design
from streampe.synth.ulx3s import pll_dividers
from streampe.synth.verilog import to_verilog

SMALL = ["--operators", "crop", "--inputs", "2"]


@pytest.fixture(autouse=True)
def no_tools(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tools, "search_path", lambda: str(tmp_path / "bin"))


@pytest.mark.filterwarnings("ignore")
def test_every_zynq_board_of_amaranth_boards_is_listed(capsys):
    zynqs = {}
    for module in pkgutil.iter_modules(amaranth_boards.__path__):
        members = vars(importlib.import_module(f"amaranth_boards.{module.name}")).values()
        for cls in filter(inspect.isclass, members):
            if issubclass(cls, XilinxPlatform) and str(cls.device).startswith(("xc7z", "xczu")):
                zynqs[cls] = cls.__module__.rpartition(".")[2]
    assert len(zynqs) >= 10
    for cls, module in zynqs.items():
        assert any(n.startswith(module) and b.part == part_of(cls) for n, b in BOARDS.items()), cls

    assert main(["boards"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert rows.keys() >= BOARDS.keys()
    assert rows["pynq_z2"].split()[2:] == ["xc7z020clg400-1", "vivado,", "openxc7,", "yosys"]
    assert rows["rfsoc4x2"].split()[3:] == ["xczu48dr-ffvg1517-2-e", "vivado,", "yosys"]
    assert rows["cora_z7_07s"].split()[3:] == ["xc7z007sclg400-1", "vivado,", "yosys"]
    offered = {BOARDS[name].part[:8] for name in BOARDS if "openxc7" in rows[name]}
    assert offered == {"xc7z010c", "xc7z020c"}


@pytest.mark.parametrize(
    ("part", "family"),
    [
        ("xc7z045ffg900-2", "zynq7000"),
        ("XC7Z010ICLG225-1L", "zynq7000"),
        ("xa7z020clg484-1q", "zynq7000"),
        ("xczu9eg-ffvb1156-2-e", "zynqmp"),
        ("xck24-ubva530-2LV-c", "zynqmp"),
    ],
)
def test_a_part_tells_its_family(part, family):
    assert Board.with_part(part).family == family


def test_without_a_toolchain_the_folder_is_complete_and_the_status_is_failure(tmp_path, capsys):
    assert main(["build", "--board", "PYNQ-Z2", "--clock", "142.857", *SMALL]) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert "no bitstream was made: vivado is not on PATH" in error
    assert "run `streampe toolchain install`" in error
    assert "`vivado -mode batch -nojournal -source vivado.tcl` in that folder" in error

    folder = tmp_path / "build/pynq_z2"
    assert {path.name for path in folder.iterdir()} == {
        *("streampe_top.v", "streampe_top.xdc", "streampe.dts", "streampe.json", "report.txt"),
        *("vivado.tcl", "yosys.ys", "memories.txt", "shifters.v", ".streampe-files"),
    }
    assert Manifest.read(folder / "streampe.json") == Manifest(
        board="pynq_z2",
        part="xc7z020clg400-1",
        family="zynq7000",
        clock_hz=142_857_000,
        parameters=EngineParameters(inputs=2, operators=["crop"]),
        toolchain="none",
        sha256={},
    )
    assert "-period 7.000 " in (folder / "streampe_top.xdc").read_text()


def test_a_board_whose_network_runs_through_the_fabric_gets_a_warning(capsys):
    assert main(["build", "--board", "ebaz4205", "--sources-only", *SMALL]) == 0
    for stream in capsys.readouterr():
        assert re.search("Warning.*loading the bitstream cuts its network", stream)


def test_block_ram_is_written_as_vivado_expects_it():
    verilog = to_verilog(Fifo(70, 512, block=True), "fifo", None)
    assert re.search(r'ram_style = "block" \*\)\s+reg \[69:0\] \\ram.words', verilog)
    assert re.search(r"<= \\ram.words \[head\]", verilog)
    assert not re.search(r"assign .*ram.words", verilog)


def test_initial_values_are_on_registers_alone():
    verilog = to_verilog(ZynqTop("zynq7000", inputs=2, operators=["crop"]), "top", [])
    assert "(* init" not in verilog
    assert "reg [15:0] resetting = 16'hffff;" in verilog


@pytest.fixture
def rebuild(monkeypatch):
    monkeypatch.setattr(Design, "logic", lambda self: {"streampe_top.v": "// logic"})
    return lambda: main(["build", "--part", "xczu3eg-sbva484-1-e", "--sources-only", "-o", "out"])


def test_an_earlier_bitstream_is_kept_apart_from_new_sources(tmp_path, capsys, rebuild):
    folder = tmp_path / "out"
    folder.mkdir()
    for name in ("streampe.bit", "streampe.bin", "streampe.json", "notes.txt"):
        (folder / name).write_text("earlier")
    assert rebuild() == 0
    assert "Bitstream  none" in capsys.readouterr().out
    assert not list(folder.glob("*.bi?"))
    assert [path.read_text() for path in (folder / "kept/1").iterdir()] == ["earlier"] * 3
    assert (folder / "notes.txt").exists()
    manifest = Manifest.read(folder / "streampe.json")
    assert (manifest.board, manifest.parameters.data_width) == (None, 128)


@pytest.mark.parametrize(
    "name", ["streampe.bin", "report.txt", "streampe_top.xdc", "streampe_top.v", "timing.txt"]
)
def test_a_file_that_the_user_put_or_changed_outlives_every_later_build(
    tmp_path, capsys, rebuild, name
):
    folder = tmp_path / "out"
    assert rebuild() == rebuild() == 0
    assert not (folder / "kept").exists()
    for text in "first", "second":
        (folder / name).write_text(text)
        assert rebuild() == rebuild() == 0
    assert f"Moving {name}, which this build would replace, to " in capsys.readouterr().err
    assert [path.read_text() for path in sorted(folder.glob(f"kept/*/{name}"))] == [
        "first",
        "second",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--board pynq", "did you mean pynq_z1 or pynq_z2?"),
        ("--board kv620", "did you mean kv260?"),
        ("--part xc7a35tcsg324-1", "part must be a Zynq"),
        ("--part xc7z020", "package and speed grade"),
        ("--part xc7z020clg400-1;exit", "part must be a Zynq"),
        ("--board kv260 --toolchain openxc7", "Kria KV260 must be one of 'vivado', 'yosys'"),
        ("--board cora_z7_07s --toolchain openxc7", "database has no xc7z007sclg400-1"),
        ("--board ulx3s_85f --toolchain vivado", "one of 'trellis', 'yosys'"),
        ("--board pynq_z2 --clock 100e6", "1 to 250 MHz"),
        ("--board pynq_z2 --clock nan", "1 to 250 MHz"),
        ("--board pynq_z2 --inputs 9", "inputs must be"),
        ("--board pynq_z2 --operators crop,conv", "'conv'"),
        ("--board pynq_z2 --baud 9600", "no serial link"),
        ("--board pynq_z2 --memory 1000", "multiple of 4,096"),
        ("--board ulx3s_85f --memory 1M", "up to 393,216"),
        ("--board ulx3s_85f --clock 49.9", "nearest clock that it can is 50 MHz"),
        ("--board ulx3s_85f --baud 40000000", "baud"),
    ],
)
def test_a_mistake_is_named_before_anything_is_elaborated_or_written(
    tmp_path, capsys, monkeypatch, options, cause
):
    monkeypatch.setattr(Engine, "elaborate", lambda *_: pytest.fail("the engine was elaborated"))
    assert main(["build", *options.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mhz", [10, 25, 50, 62.5, 80, 100])
def test_the_pll_gives_the_exact_clock_within_its_range(mhz):
    multiple, divider = pll_dividers(round(mhz * 1e6))
    assert 400 <= 25 * multiple <= 800
    assert 25 * multiple / divider == mhz


def test_the_ulx3s_gets_the_units_that_fit_beside_its_memory():
    def design(kibibytes, operators=None):
        options = {"clock_mhz": None, "inputs": 4, "baud": None, "operators": operators}
        return Design.checked(BOARDS["ulx3s_85f"], memory_bytes=kibibytes << 10, **options)

    roomy, tight, chosen = design(256), design(384), design(384, ["shuffle"])
    assert (roomy.parameters.operators, roomy.warnings) == (UNITS, ())
    assert {*UNITS} - {*tight.parameters.operators} == {"shuffle"}
    assert "384K of memory leaves no block RAM for shuffle" in tight.warnings[0]
    assert (chosen.parameters.operators, chosen.warnings) == (("shuffle",), ())
