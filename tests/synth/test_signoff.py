"""The whole open flow on a design that has every kind of cell, and faults planted in its bits."""

import json
import re
from pathlib import Path

import pytest

import support.tools
from streampe.abi.manifest import Manifest
from streampe.synth import BOARDS, ToolError, build, design
from streampe.synth.xc7 import fasm, flow, placement, programs
from streampe.synth.xc7.database import Database
from streampe.synth.xc7.signoff import sign_off

pytestmark = [
    pytest.mark.synth,
    pytest.mark.skipif(programs.find() is None, reason=f"needs `{programs.INSTALL}`"),
]

BOARD = BOARDS["zybo_z7_10"]
EVERY_CELL = Path(*support.tools.__path__, "every_cell.v")


def build_every_cell(folder, patch):
    patch.setattr(design.Design, "logic", lambda self: {"streampe_top.v": EVERY_CELL.read_text()})
    return build(BOARD.name, directory=folder, toolchain="openxc7", clock_mhz=100)


def planted_faults(features, places):
    """Yield the name of each fault, the FASM that has it, and what the sign-off must say."""

    def flipped(feature, bit=-1):
        """Flip one bit of the first value whose feature matches."""
        line = re.search(rf"^{feature}\[\d+:0\] = \d+'b([01]+)$", features, re.MULTILINE)
        at = range(*line.span(1))[bit]
        opposite = "0" if features[at] == "1" else "1"
        return features[:at] + opposite + features[at + 1 :]

    def without(feature):
        return re.sub(rf"^{feature}\n", "", features, count=1, flags=re.MULTILINE)

    def lut_of(prefix, letter=None):
        place = next(place for name, place in places.items() if name.startswith(prefix))
        return place.beside(f"{letter or place.name[0]}LUT")

    # The upper half is what O6 gives when its sixth pin is tied high or is in use.
    adder = re.search(r"^(\S+)\.PRECYINIT\.CIN$", features, re.MULTILINE)[1]
    yield "a LUT's bit", flipped(rf"{adder}\.ALUT\.INIT", 0), "differs .* the input data of cells"
    switch = r"INT_[LR]_X\d+Y\d+\.IMUX\w+\.LOGIC_OUTS\w+"
    yield "a switch", without(switch), "differs .* the input"
    yield "a flip-flop's mode", without(r"\S+\.FFSYNC"), "differs .* the mode of cells"
    yield "a flip-flop's start", without(r"\S+\.AFF\.ZINI"), "differs .* the initial value of cells"
    yield "a ROM's contents", flipped(r"\S+\.INIT_00"), "differs .* the contents of cells"
    ram = flipped(rf"{lut_of('cells.shallow', 'A')}\.INIT")
    yield "a LUT RAM's contents", ram, "differs .* the contents of cells.shallow"
    shifter = re.search(r"^(\S+LUT)\.SRL$", features, re.MULTILINE)[1]
    yield "a shift register's contents", flipped(rf"{shifter}\.INIT", 0), "differs .* the contents"


def test_every_cell_is_signed_off_and_each_kind_of_fault_is_caught(tmp_path, monkeypatch):
    done = build_every_cell(tmp_path, monkeypatch)
    record = Manifest.read(tmp_path / "streampe.json").sign_off
    assert 100e6 < record.highest_clock_hz < 200e6
    assert re.search(r"Worst paths .* -> cells\.product\[\d\] data", done.report)

    top = json.loads((tmp_path / "streampe_top.json").read_bytes())["modules"]["streampe_top"]
    assert {cell["type"] for cell in top["cells"].values()} >= {
        *("LUT6", "MUXF7", "MUXF8", "CARRY4", "FDRE", "FDSE", "FDCE", "FDPE"),
        *("SRL16E", "RAM32M", "RAM64M", "RAMB18E1"),
    }
    features = (tmp_path / "streampe_top.fasm").read_text()
    assert "BRAM_CASC" not in features

    database = Database(programs.find().database, BOARD.part)
    places = placement.read_places(json.loads((tmp_path / "placement.json").read_text()), database)
    for fault, faulty, cause in planted_faults(features, places):
        assert faulty != features, fault
        bits = fasm.assemble(faulty.splitlines(), database).bits
        with pytest.raises(ToolError, match=cause):
            sign_off(bits, top, places, database)


def test_a_slow_path_that_computes_the_right_thing_leaves_no_bitstream(tmp_path, monkeypatch):
    synthesise = flow.synthesise

    def with_a_detour(top, directory):
        """nextpnr gets 40 buffers before one flip-flop; the sign-off gets the netlist without."""
        module = synthesise(top, directory)
        netlist = json.loads((directory / f"{top}.json").read_bytes())
        cells, nets = (netlist["modules"][top][key] for key in ("cells", "netnames"))
        outputs = {cell["connections"].get("Q", [0])[0]: cell for cell in cells.values()}
        pins = outputs[nets["cells.less"]["bits"][0]]["connections"]
        for net in range(10**6, 10**6 + 40):
            cells[f"detour{net}"] = {
                "type": "LUT1",
                "parameters": {"INIT": "10"},
                "port_directions": {"I0": "input", "O": "output"},
                "connections": {"I0": pins["D"], "O": [net]},
            }
            pins["D"] = [net]
        (directory / f"{top}.json").write_text(json.dumps(netlist))
        return module

    monkeypatch.setattr(flow, "synthesise", with_a_detour)
    with pytest.raises(ToolError, match="timing was missed at 100 MHz"):
        build_every_cell(tmp_path, monkeypatch)
    assert re.search(r"4\d LUTs: \S+ -> cells.less data", (tmp_path / "report.txt").read_text())
    assert not list(tmp_path.glob("*.bi[nt]"))
