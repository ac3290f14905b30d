"""How the open flow reacts to what its tools and the sign-off say. test_signoff has real ones."""

import copy
import json
import os
from dataclasses import dataclass

import pytest

from streampe.abi.bitstream import Bitstream
from streampe.abi.manifest import Manifest, SignOff
from streampe.synth import ToolError, build, design, tools
from streampe.synth.xc7 import chipdb, flow, netlist, placer
from streampe.synth.xc7.signoff import Verdict
from support.boards.bitfiles import PAYLOAD, bit_file
from support.tools.stand_ins import install
from support.tools.xray import write_database

CELLS = {
    "near": ("FDRE", {"D": [9], "Q": [2]}),
    "logic": ("LUT2", {"I0": [2], "I1": [2], "O": [3]}),
    "ram0": ("RAMB18E1", {"DIADI": [2, 3, "0"], "DIPBDIP": [2], "ADDRBWRADDR": [2]}),
    "ram1": ("RAMB18E1", {"DIBDI": [2], "DOADO": [9]}),
}


def top():
    cells = {
        name: {"type": kind, "connections": pins, "parameters": {}}
        for name, (kind, pins) in copy.deepcopy(CELLS).items()
    }
    return {"cells": cells, "netnames": {"unused": {"bits": [10]}, "flag": {"bits": [2]}}}


YOSYS = f"""[ "$1" = -V ] && echo "Yosys ${{YOSYS_VERSION:-0.71}}" && exit
echo '{json.dumps({"modules": {"streampe_top": top()}})}' > streampe_top.json
echo '{{"design": {{"num_cells_by_type": {{"LUT2": '${{LUTS:-1}}'}}}}}}' > cells.json"""

# SEEDS has a word for each seed: the clock that it reaches, "hold", "wrong", "stuck" or "crash".
NEXTPNR = r"""[ "$1" = --version ] && echo "(Version 0.11)" && exit
case "$*" in *pack.py*) exit 0;; esac
echo "$@" >> calls.txt
for seed; do :; done
result=$(echo $SEEDS | cut -d ' ' -f $seed)
echo "INT_X0Y0.EAST.A # $result" > streampe_top.fasm
case $result in
    stuck) seq -f 'Info:     iter=%g wires=9 overused=1' 1000;;
    crash) echo "ERROR: no such bel"; exit 1;;
esac"""

BITREAD = r'printf "bit_00000100_000_00\nbit_00000100_000_01\n${LAST-bit_0000019b_051_00}\n" > "$6"'


@dataclass
class StandInVerdict:
    period_ns: float
    hold_slack_ns: float
    highest_clock_hz = Verdict.highest_clock_hz
    at = Verdict.at

    def rows(self):
        return {"Worst paths": "a -> b\nc -> d"}

    def details(self, clock_hz):
        return f"{self.period_ns:g} ns"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Build, with stand-ins where Debian's packages put their files."""
    usr = tmp_path / "usr"
    write_database(usr / "share/prjxray/database/zynq7")
    (usr / "share/nextpnr/himbaechel/xilinx").mkdir(parents=True)
    (usr / "share/nextpnr/himbaechel/xilinx/chipdb-xc7z010.bin").touch()
    (tmp_path / "made.bit").write_bytes(bit_file())
    scripts = {"yowasp-yosys": YOSYS, "nextpnr-himbaechel-xilinx": NEXTPNR, "bitread": BITREAD}
    for name, script in {**scripts, "xc7frames2bit": 'cp ../made.bit "$8"'}.items():
        install(usr / "bin", name, script)
    monkeypatch.setenv("PATH", f"{usr / 'bin'}{os.pathsep}{os.defpath}")
    monkeypatch.setattr(tools, "search_path", lambda: os.environ["PATH"])
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path / "cache"))
    for variable in "PRJXRAY_DB_DIR", "CHIPDB":
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(design.Design, "logic", lambda self: {})
    monkeypatch.setattr(chipdb, "calibrated", lambda *_: b"")
    monkeypatch.setattr(placer, "place", lambda *_: {})
    monkeypatch.setattr(tools, "find_compiler", lambda: ["c++"])

    def sign_off(*_):
        word = (tmp_path / "out/streampe_top.fasm").read_text().split()[-1]
        if word == "wrong":
            raise ToolError("the bitstream differs from the netlist")
        return (
            StandInVerdict(5, -0.06) if word == "hold" else StandInVerdict(1000 / float(word), 0.05)
        )

    monkeypatch.setattr(flow, "sign_off", sign_off)

    def run(seeds, **options):
        monkeypatch.setenv("SEEDS", seeds)
        return build("zybo_z7_10", directory=tmp_path / "out", toolchain="openxc7", **options)

    return run


def calls(tmp_path):
    return (tmp_path / "out/calls.txt").read_text().splitlines()


def rows_of(done):
    return {line[:13].strip(): line[15:] for line in done.report.splitlines()}


@pytest.mark.parametrize("name", ["nextpnr-himbaechel-xilinx", "nextpnr-himbaechel"])
def test_the_systems_nextpnr_is_found_and_seeds_are_tried_until_the_sign_off_passes(
    run, tmp_path, name
):
    (tmp_path / "usr/bin/nextpnr-himbaechel-xilinx").rename(tmp_path / "usr/bin" / name)
    messages = []
    done = run("120 hold 160", progress=messages.append)
    assert len(calls(tmp_path)) == 3
    assert "Seed 1 reaches 120.0 MHz, and meets hold" in messages
    assert "Seed 2 reaches 200.0 MHz, and misses hold" in messages
    rows = rows_of(done)
    assert (rows["LUTs"], rows["Clock"]) == ("1 of 17,600", "125 MHz")
    assert (rows["Highest clock"], rows["Seed"]) == ("160.0 MHz", "3")
    assert "Worst paths    a -> b\n               c -> d\n" in done.report
    assert Bitstream.parse(done.bitstream.read_bytes()).payload == PAYLOAD
    assert b"1970/01/01" in done.bitstream.read_bytes()
    assert Manifest.read(done.directory / "streampe.json").sign_off == SignOff(
        highest_clock_hz=160_000_000, setup_slack_ns=1.75, hold_slack_ns=0.05
    )


@pytest.mark.parametrize(
    ("seeds", "tries", "best", "clock_hz"),
    [("110 124.9 115", 3, "124.9", 111_111_111), ("hold 80 125", 2, "80", 71_428_571)],
)
def test_with_no_clock_named_the_build_takes_the_highest_usual_rate_and_says_so(
    run, tmp_path, seeds, tries, best, clock_hz
):
    done = run(seeds)
    assert len(calls(tmp_path)) == tries
    assert rows_of(done)["Clock"].startswith(f"{clock_hz / 1e6:g} MHz: 125 MHz was missed")
    assert rows_of(done)["Highest clock"] == f"{float(best):.1f} MHz"
    assert Manifest.read(done.directory / "streampe.json").clock_hz == clock_hz
    assert f"<{clock_hz}>" in (done.directory / "streampe.dts").read_text()
    assert (done.directory / "streampe_top.fasm").read_text().split()[-1] == best


@pytest.mark.parametrize(
    ("seeds", "variables", "tries", "cause"),
    [
        ("88 95 90 125", {}, 3, r"missed at 100 MHz.* reaches 95\.0 MHz"),
        ("62.5 125", {}, 1, r"reaches 62\.5 MHz"),
        ("hold stuck hold", {}, 3, r"hold slack is -0\.060 ns"),
        ("stuck stuck stuck", {}, 3, "routing did not settle in 300 rounds"),
        ("crash 125", {}, 1, "nextpnr failed: ERROR: no such bel"),
        ("wrong 125", {}, 1, "differs from the netlist"),
        ("125", {"LAST": ""}, 1, "1 bits of the bitstream are wrong"),
    ],
)
def test_a_failure_leaves_no_bitstream(run, tmp_path, monkeypatch, seeds, variables, tries, cause):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(ToolError, match=cause):
        run(seeds, clock_mhz=100)
    assert len(calls(tmp_path)) == tries
    assert not [*tmp_path.glob("out/*.bi[nt]"), *tmp_path.glob("out/*.partial")]


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("LUTS", "17601", "needs 17,601 of 17,600 LUTs"),
        ("YOSYS_VERSION", "0.38+92", r"is 0\.38\+92, and Yosys before 0\.65 miswires"),
        ("YOSYS_VERSION", "0.9", r"is 0\.9, and Yosys before 0\.65"),
    ],
)
def test_what_cannot_work_is_refused_before_it_is_placed(
    run, tmp_path, monkeypatch, variable, value, cause
):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ToolError, match=cause):
        run("125")
    assert not (tmp_path / "out/calls.txt").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"type": "DSP48E1"}, "a DSP48E1, which flag is"),
        ({"parameters": {"IS_C_INVERTED": "1"}}, "a FDRE with IS_C_INVERTED, which flag is"),
    ],
)
def test_a_cell_that_the_sign_off_does_not_know_is_refused_by_name(change, cause):
    netlist.refuse_unknown_cells(module := top())
    module["cells"]["$1"] = module["cells"].pop("near") | change
    with pytest.raises(ToolError, match=cause):
        netlist.refuse_unknown_cells(module)


def test_each_register_that_feeds_block_ram_data_gets_one_delay():
    module = top()
    netlist.repair_hold(module)
    pins = {name: cell["connections"] for name, cell in module["cells"].items()}
    assert pins.keys() - CELLS.keys() == {"hold_lut_11"}
    assert pins["hold_lut_11"] == {"I0": [2], "O": [11]}
    assert pins["ram0"] == {"DIADI": [11, 3, "0"], "DIPBDIP": [11], "ADDRBWRADDR": [2]}
    assert pins["ram1"]["DIBDI"] == [11]
    assert pins["logic"] == CELLS["logic"][1]
