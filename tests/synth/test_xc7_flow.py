"""How the open flow reacts to what its tools say. support.tools.check_build has the real ones."""

import json
import os
import sys

import pytest

from streampe.abi.bitstream import Bitstream
from streampe.synth import ToolError, build, design, tools
from streampe.synth.xc7 import netlist
from support.boards.bitfiles import PAYLOAD, bit_file
from support.tools.stand_ins import install
from support.tools.xray import write_database

CELLS = {
    "near": ("FDRE", {"D": [9], "Q": [2]}),
    "logic": ("LUT2", {"I0": [2], "I1": [2], "O": [3]}),
    "ram0": ("RAMB36E1", {"DIADI": [2, 3, "0"], "DIPBDIP": [2], "ADDRBWRADDR": [2]}),
    "ram1": ("RAMB18E1", {"DIBDI": [2], "DOADO": [9]}),
    "small": ("RAM64X1S", {"O": [4], **{f"A{n}": [n] for n in range(6)}}),
}


def top():
    cells = {
        name: {"type": kind, "connections": pins, "port_directions": dict.fromkeys(pins, "")}
        for name, (kind, pins) in json.loads(json.dumps(CELLS)).items()
    }
    return {"cells": cells, "netnames": {"unused": {"bits": [10]}}}


YOSYS = f"""[ "$1" = -V ] && echo "Yosys 0.71" && exit
echo '{json.dumps({"modules": {"streampe_top": top()}})}' > streampe_top.json
echo '{{"design": {{"num_cells_by_type": {{"LUT2": '${{LUTS:-1}}'}}}}}}' > cells.json"""

# SEEDS has a word for each seed: the clock that it reaches, "hold", "stuck" or "crash".
NEXTPNR = r"""[ "$1" = --version ] && echo "(Version 0.11)" && exit
echo "$@" >> calls.txt
for seed; do :; done
result=$(echo $SEEDS | cut -d ' ' -f $seed)
echo INT_X0Y0.EAST.A > streampe_top.fasm
case $result in
    stuck) seq -f 'Info:     iter=%g wires=9 overused=1' 1000; exit;;
    crash) echo "ERROR: no such bel"; exit 1;;
esac
cat > nextpnr.log <<LOG
Info: Router2 time 9.00s
Info: Max frequency for clock 'clk': $(echo $result | sed s/hold/150/) MHz
LOG
[ $result != hold ] || cat >> nextpnr.log <<LOG
ERROR: Hold/min time violation for clock 'posedge clk':
Info:       hold -0.67 ${HOLD:--0.06} Source ram.DIADI1
LOG
[ $result != hold ] && [ $result -ge 100 ]"""

BITREAD = r'printf "bit_00000100_000_00\nbit_00000100_000_01\n${LAST-bit_0000019b_051_00}\n" > "$6"'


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

    def run(seeds, **options):
        monkeypatch.setenv("SEEDS", seeds)
        return build("zybo_z7_10", directory=tmp_path / "out", toolchain="openxc7", **options)

    return run


def calls(tmp_path):
    return (tmp_path / "out/calls.txt").read_text().splitlines()


def test_debians_own_install_is_found_and_seeds_are_tried_until_timing_is_met(run, tmp_path):
    messages = []
    done = run("90 hold 125", progress=messages.append)
    assert len(calls(tmp_path)) == 3
    assert f"--chipdb {tmp_path}/usr/share/nextpnr/" in calls(tmp_path)[0]
    assert "Seed 1 missed timing: setup slack is -1.111 ns" in messages
    assert "Seed 2 missed timing: hold slack is -0.060 ns" in messages
    rows = {line[:13].strip(): line[15:] for line in done.report.splitlines()}
    assert rows["LUTs"] == "1 of 17,600"
    assert (rows["Highest clock"], rows["Seed"]) == ("125.0 MHz", "3")
    assert rows["Tools"] == "Yosys 0.71, nextpnr-himbaechel-xilinx 0.11"
    assert Bitstream.parse(done.bitstream.read_bytes()).payload == PAYLOAD
    assert b"1970/01/01" in done.bitstream.read_bytes()


@pytest.mark.parametrize(
    ("seeds", "variables", "tries", "cause"),
    [
        ("80 95 90 125", {}, 3, r"missed at 100 MHz.* reaches 95\.0 MHz"),
        ("60 125", {}, 1, r"reaches 60\.0 MHz"),
        ("hold stuck hold", {"HOLD": "0.00"}, 3, r"hold slack is -0\.001 ns"),
        ("stuck stuck stuck", {}, 3, "routing did not settle in 300 rounds"),
        ("crash 125", {}, 1, "nextpnr failed: ERROR: no such bel"),
        ("125", {"LAST": ""}, 1, "1 bits of the bitstream are wrong"),
    ],
)
def test_a_failure_leaves_no_bitstream(run, tmp_path, monkeypatch, seeds, variables, tries, cause):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(ToolError, match=cause):
        run(seeds)
    assert len(calls(tmp_path)) == tries
    assert not [*tmp_path.glob("out/*.bi[nt]"), *tmp_path.glob("out/*.partial")]


def test_a_design_too_large_is_refused_before_it_is_placed(run, tmp_path, monkeypatch):
    monkeypatch.setenv("LUTS", "17601")
    with pytest.raises(ToolError, match="needs 17,601 of 17,600 LUTs"):
        run("125")
    assert not (tmp_path / "out/calls.txt").exists()


def test_the_script_in_the_folder_gives_the_same_bitstream(run, tmp_path):
    made = run("125").bitstream.read_bytes()
    by_hand = ["sh", "openxc7.sh"], tmp_path / "out", "by_hand.log"
    # The stand-in has to lead the path that the script's own streampe searches, too.
    python = f'exec {sys.executable} -c "$LED" "$@"'
    install(tmp_path, "python", python)
    led = (
        "import os, runpy, sys; from streampe.synth import tools; del sys.argv[1:3];"
        "tools.search_path = lambda: os.environ['PATH'];"
        "runpy.run_module('streampe.synth.xc7', run_name='__main__')"
    )
    variables = {"PYTHON": str(tmp_path / "python"), "LED": led}
    assert tools.call(*by_hand, **variables) is None
    assert (tmp_path / "out/streampe.bit").read_bytes() == made
    assert "timing was not met" in tools.call(*by_hand, **variables, SEEDS="60")
    assert not (tmp_path / "out/streampe.bit").exists()


def test_each_register_that_feeds_block_ram_data_gets_one_delay():
    module = top()
    assert netlist.repair_hold(module) == 1
    pins = {name: cell["connections"] for name, cell in module["cells"].items()}
    assert pins["hold_lut_11"] == {"I0": [2], "O": [11]}
    assert pins["ram0"] == {"DIADI": [11, 3, "0"], "DIPBDIP": [11], "ADDRBWRADDR": [2]}
    assert pins["ram1"]["DIBDI"] == [11]
    assert pins["logic"] == CELLS["logic"][1]


def test_nextpnr_is_spared_single_port_ram():
    netlist.avoid_single_port_ram(module := top())
    ram = module["cells"]["small"]
    addresses = {f"{port}{n}": [n] for port in ("A", "DPRA") for n in range(6)}
    assert (ram["type"], ram["connections"]) == ("RAM64X1D", {"DPO": [4], **addresses})
