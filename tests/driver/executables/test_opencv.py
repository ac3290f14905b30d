"""OpenCV's DNN module as a host, against onnxruntime."""

import sys

import numpy as np
import pytest

pytest.importorskip("onnx_ir", reason="needs the onnx extra")
pytest.importorskip("cv2")

import onnx

from streampe.driver import Executable, OpenCv
from streampe.model import compile_model
from support.jobs.guarded import open_compiled
from support.models.graphs import reference

NETWORK = """g (float[1,3,8,8] x) => (float[1,64,7] scores, float[1,64,7] other)
    <int64[3] to = {1,7,64}> {
    a = Conv<kernel_shape=[3,3], pads=[1,1,1,1]>(x, w)
    r = Relu(a)  s = Sigmoid(x)  c = Concat<axis=1>(r, s)
    f = Reshape(c, to)  t = Transpose<perm=[0,2,1]>(f)
    scores = Softmax<axis=2>(t)  other = Tanh(t) }"""


def model_of(graph):
    return onnx.parser.parse_model(
        f'<ir_version: 7, opset_import: ["": 13, "ai.onnx.ml": 1]> {graph}'
    )


@pytest.fixture
def device():
    with open_compiled() as opened:
        yield opened


@pytest.mark.parametrize("channels_last", [False, True])
def test_parts_agree_with_onnxruntime(device, rng, channels_last):
    model, weights = model_of(NETWORK), rng.normal(size=(4, 3, 3, 3)).astype("f4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    content = compile_model(model, min_bytes=0, channels_last=channels_last).to_bytes()
    loaded = device.load(Executable.from_bytes(content), host=OpenCv())
    assert len(loaded.executable.stages) == 3
    for _ in range(2):
        feed = {"x": rng.normal(size=(1, 3, 8, 8)).astype("f4")}
        for got, want in zip(loaded.run(None, feed), reference(model, feed), strict=True):
            assert got.shape == want.shape and np.allclose(got, want, atol=1e-5)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("g (int32[4] x) => (int32[4] y) { y = Neg(x) }", "'x' is int32, and only float32"),
        ("g (float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }", ".*Binarizer"),
    ],
)
def test_a_part_that_it_cannot_run_is_named_at_the_load(device, graph, cause):
    with pytest.raises(ValueError, match=rf"cannot run the part from \['x'\] to \['y'\]: {cause}"):
        device.load(compile_model(model_of(graph)), host=OpenCv())


def test_a_missing_opencv_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ValueError, match="python3-opencv"):
        OpenCv()
