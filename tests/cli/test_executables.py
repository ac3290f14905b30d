"""`streampe compile`, and `run` and `inspect` on what it saves."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("onnx_ir", reason="needs the onnx extra")

import onnx

from streampe.abi import EngineParameters
from streampe.abi.manifest import Manifest
from streampe.cli import main, run_model
from streampe.driver import Executable, trace
from support.hdl.puppet import needs_compiler

MODEL = """<ir_version: 9, opset_import: ["": 19]> g (float[n,4,6,6] x) => (float[n,6,6,8] y) {
    r = Relu(x)  c = Concat<axis=1>(x, r)  y = Transpose<perm=[0,2,3,1]>(c) }"""
X = np.random.default_rng(0).normal(size=(2, 4, 6, 6)).astype(np.float32)
Y = np.concatenate([X, np.maximum(X, 0)], 1).transpose(0, 2, 3, 1)
COMPILE = "compile m.onnx --input-shape 2,4,6,6 -o m.spe"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.parser.parse_model(MODEL), "m.onnx")
    np.save("x.npy", X)


def streampe(command):
    return main(shlex.split(command))


@needs_compiler
@pytest.mark.parametrize("options", ["", "--channels-last", "--data-width 128 --on-host Concat"])
def test_a_compiled_model_runs(options, monkeypatch):
    if "128" in options:  # The other tests have compiled the simulator with these addresses.
        monkeypatch.setattr(run_model, "device_options", lambda args: {"address_width": 40})
    assert streampe(f"{COMPILE} {options}") == 0
    first = Path("m.spe").read_bytes()
    assert streampe(f"{COMPILE} {options}") == 0 and Path("m.spe").read_bytes() == first
    assert streampe("run m.spe x.npy -o y.npy") == 0
    assert np.array_equal(np.load("y.npy"), Y)


@needs_compiler
def test_without_onnx_opencv_is_the_host(monkeypatch, capsys):
    pytest.importorskip("cv2")
    assert streampe(COMPILE) == 0
    for name in "onnx", "onnxruntime", "streampe.model":
        monkeypatch.setitem(sys.modules, name, None)
    assert streampe("run m.spe x=x.npy -o y.npz") == streampe("inspect m.spe") == 0
    assert np.array_equal(np.load("y.npz")["y"], Y)
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert streampe("run m.spe x.npy -o y.npy") == 1
    assert "needs the onnx extra or OpenCV" in capsys.readouterr().err


def test_inspect_shows_what_the_file_holds(capsys):
    assert streampe(COMPILE) == 0
    compiled, executable = capsys.readouterr().out, Executable.load("m.spe")
    assert streampe("inspect m.spe") == 0 and capsys.readouterr().out == compiled
    assert "Input: x, float32[2, 4, 6, 6]\nOutput: y, float32[2, 6, 6, 8]\nNeeds: 64" in compiled
    assert streampe("inspect m.spe --json") == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["outputs"][0]["shape"] == [2, 6, 6, 8] and facts["totals"]["host_parts"] == 1
    assert facts["totals"]["cycles"] == executable.cycles > Y.nbytes // 8

    trace(lambda d, x: {"\x1b[2J\n": x}, {"x": X}).save("odd.SPE")
    assert streampe("inspect odd.SPE") == 0 and r"\x1b[2J\n" in capsys.readouterr().out


def test_a_manifest_chooses_the_engine():
    engine = EngineParameters(data_width=128, address_width=40, operators=["crop"])
    build = {"part": "xck26-sfvc784-2lv-c", "family": "zynqmp", "toolchain": "vivado"}
    manifest = Manifest(**build, board="kv260", clock_hz=200_000_000, parameters=engine, sha256={})
    Path("my build.json").write_text(manifest.to_json())
    assert streampe(f"{COMPILE} --manifest 'my build.json'") == 0
    needed = Executable.load("m.spe").requirements
    assert needed.data_width == 128 and set(needed.units) <= {"crop"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compile m.onnx -o m.spe", "input_shape|input-shape"),
        ("compile m.onnx --input-shape 2,4,6,6 -o m.onnx", "would overwrite the input m.onnx"),
        ("compile m.onnx --input-shape 2,4,6,6 -o none/m.spe", "cannot write none/m.spe"),
        ("compile m.spe -o n.spe", "m.spe"),
        (f"{COMPILE} --manifest a.json --data-width 128", "--manifest gives the engine"),
        ("run m.spe x.npy -o m.spe", "would overwrite the input m.spe"),
        ("run m.spe x.npy -o y.npy --min-bytes 0", "give --min-bytes to `streampe compile`"),
        ("run m.spe x.npy -o y.npy --axis 1", "takes no --axis"),
        ("run m.spe -o y.npy", "input 'x' is missing"),
        ("run cut.spe x.npy -o y.npy", "cannot load cut.spe: it is cut short"),
        ("inspect none.spe", "No such file.*none.spe"),
        ("inspect m.spe --channels-last", "already compiled"),
        ("inspect m.spe --measure", "no layers to measure"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(command, cause, capsys):
    assert streampe(COMPILE) == 0
    Path("cut.spe").write_bytes(Path("m.spe").read_bytes()[:200])
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    assert streampe(command) == 1
    assert re.search(cause, capsys.readouterr().err)
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
