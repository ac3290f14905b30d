"""`streampe inspect`, and `streampe run` on a model."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("onnx_ir", reason="needs the onnx extra")

import onnx

from streampe.cli import main
from support.hdl.puppet import needs_compiler
from support.models.graphs import Builder, assert_equal, reference

NAME = 'mix\x1b[2J\n"\u202e'
SHAPE = "--input-shape image=2,4,6,6 --min-bytes 0"


@pytest.fixture(autouse=True)
def wanted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = Builder()
    image = g.input((2, 4, 6, 6), name="image", declared=["n", 4, 6, 6])
    joined = g.Concat(g.Relu(image), g.input((2, 1, 6, 6), name="a=b"), axis=1, name="join")
    mixed = g.Transpose(joined, perm=[0, 2, 3, 1], name=NAME)
    model = g.model(mixed, g.Neg(g.Flatten(mixed)))
    model.graph.node[-1].output[0] = model.graph.output[1].name = "file"
    onnx.save(model, "m.onnx")
    image, mask = g.feeds.values()
    np.save("image.npy", image)
    np.save("mask.npy", mask)
    np.savez_compressed("named.npz", **dict(reversed(g.feeds.items())))
    np.savez("unnamed.npz", image, mask)
    return reference(model, g.feeds)


def streampe(command):
    return main(shlex.split(command))


def test_inspect_needs_no_device_and_keeps_names_text(capsys, monkeypatch):
    monkeypatch.delattr("streampe.cli.inspect.open_device")
    assert streampe(f"inspect m.onnx {SHAPE}") == 0
    lines = capsys.readouterr().out.split("\n")
    assert all(line.isprintable() for line in lines)
    assert lines[2].split() == [
        "join",
        "Concat",
        "logic",
        "1,440",
        "fused",
        "into",
        ascii(NAME)[1:-1],
    ]
    assert "Layers: 2 in logic, 1 as views, 2 on the host" in lines
    assert "On the host, as the engine has no such operator: 1 Relu, 1 Neg" in lines


def test_inspect_as_json(capsys):
    assert streampe(f"inspect m.onnx {SHAPE} --json") == 0
    text = capsys.readouterr().out
    layers, totals, reasons = json.loads(text).values()
    assert text.isascii() and layers[2]["name"] == NAME
    assert [layer["place"] for layer in layers] == ["host", "logic", "logic", "view", "host"]
    assert totals["cycles"] == layers[2]["cycles"] > totals["bytes_written"] / 8 == 180
    assert reasons == {"the engine has no such operator": {"Relu": 1, "Neg": 1}}


def test_inspect_estimates_for_another_engine(capsys):
    cycles = []
    for engine in "", "--operators concat":
        assert streampe(f"inspect m.onnx {SHAPE} --json {engine}") == 0
        cycles.append(json.loads(capsys.readouterr().out)["totals"]["cycles"])
    assert cycles[0] < cycles[1]


@needs_compiler
def test_inspect_measures(capsys):
    assert streampe(f"inspect m.onnx {SHAPE} --measure --json") == 0
    layers, totals, _ = json.loads(capsys.readouterr().out).values()
    assert totals["measured_cycles"] == layers[2]["measured_cycles"]
    assert totals["measured_cycles"] == pytest.approx(totals["cycles"], rel=0.3)
    assert streampe(f"inspect m.onnx {SHAPE} --measure") == 0
    assert f", {totals['measured_cycles']:,} measured" in capsys.readouterr().out


@needs_compiler
@pytest.mark.parametrize(
    "inputs",
    ["image.npy mask.npy", "a=b=mask.npy image.npy", "named.npz", "unnamed.npz --channels-last"],
)
def test_run(inputs, wanted, capsys):
    assert streampe(f"run m.onnx {inputs} -o out.npz --min-bytes 0") == 0
    with np.load("out.npz") as saved:
        assert saved.files == ["v2_0", "file"]
        assert_equal(saved.values(), wanted)
    report = capsys.readouterr().out
    assert "1 Relu, 1 Neg" in report and "out.npz: file, float32[2, 180]" in report


@needs_compiler
def test_run_into_a_file_for_each_output(wanted):
    assert streampe("run m.onnx named.npz -o a.npy -o b.npy") == 0
    assert_equal([np.load("a.npy"), np.load("b.npy")], wanted)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect m.onnx", "input 'image' has the shape ['n', 4, 6, 6]; give its shape"),
        ("inspect m.onnx --input-shape 2,4,6,6", "needs NAME=, for one of ['image', 'a=b']"),
        (f"inspect m.onnx {SHAPE} {SHAPE}", "given twice"),
        (f"inspect m.onnx {SHAPE} --device pynq", "--device needs --measure"),
        ("inspect image.npy", "image.npy is not an ONNX model"),
        ("inspect none.onnx", "No such file or directory: 'none.onnx'"),
        ("run m.onnx image.npy -o out.npz", "input 'a=b' is missing"),
        ("run m.onnx named.npz mask.npy -o out.npz", "more arrays than the model's inputs"),
        ("run m.onnx named.npz image=image.npy -o out.npz", "input 'image' is given twice"),
        ("run m.onnx mask.npy image.npy -o out.npz", "so it cannot be [2, 1, 6, 6]"),
        ("run m.onnx cut.npz -o out.npz", "cut.npz is not an .npz file, or is damaged"),
        ("run m.onnx named.npz -o out.npy", "one -o OUT.npy for each, or one -o OUT.npz"),
        ("run m.onnx named.npz -o m.onnx -o out.npy", "would overwrite the input m.onnx"),
        ("run m.onnx named.npz -o named.npz", "would overwrite the input named.npz"),
        (f"inspect m.onnx {SHAPE} --on-host joyn", "'joyn', which is no node"),
        ("run copy image.npy -o out.npy --min-bytes 0", "--min-bytes is for a model"),
        ("run m.ort image.npy -o out.npy", "m.ort is in onnxruntime's own format"),
        ("run m.onnx named.npz -o out.npz --axis 1", "--axis"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(command, message, capsys):
    Path("cut.npz").write_bytes(Path("named.npz").read_bytes()[:-40])
    Path("m.ort").write_bytes(b"\x14\0\0\0ORTM")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert streampe(command) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setattr("streampe.cli.models.find_spec", lambda name: None)
    assert streampe("inspect m.onnx") == 1
    assert "pip install 'streampe[onnx]'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "doorbells"),
    [("", 1), ("--min-bytes 9999", 0), ("--on-host join --on-host Transpose", 0)],
)
def test_inspect_counts_the_doorbells_that_the_flags_leave(capsys, flags, doorbells):
    assert streampe(f"inspect m.onnx {SHAPE} {flags}") == 0
    assert f"Doorbells: {doorbells}\n" in capsys.readouterr().out


def test_an_unused_layer_is_not_counted_as_in_logic(capsys):
    g = Builder()
    x = g.input((2, 3))
    g.Transpose(x)
    onnx.save(g.model(g.Neg(x)), "spare.onnx")
    assert streampe("inspect spare.onnx") == 0
    assert "Layers: 1 on the host, 1 unused\n" in capsys.readouterr().out


def test_inspect_gives_the_time_on_a_board(capsys):
    assert streampe(f"inspect m.onnx {SHAPE} --board pynq_z2 --clock 100 --json") == 0
    totals = json.loads(capsys.readouterr().out)["totals"]
    assert totals["microseconds"] == round(totals["cycles"] / 100, 1)
    assert totals["megabytes_per_second"] == round(1440 * 100 / totals["cycles"])


def test_no_output_replaces_the_models_weights(capsys):
    g = Builder()
    model = g.model(g.Add(g.input((2, 1, 6, 6)), np.ones((99, 1, 1, 6, 6), "f4")))
    onnx.save(model, "big.onnx", save_as_external_data=True, location="w.npy")
    weights = Path("w.npy").read_bytes()
    assert streampe("run big.onnx mask.npy -o w.npy") == 1
    assert "would overwrite the input w.npy" in capsys.readouterr().err
    assert Path("w.npy").read_bytes() == weights
