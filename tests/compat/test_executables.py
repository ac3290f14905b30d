"""Files of format version 1 run from Python and from C. They are never saved again."""

from pathlib import Path

import numpy as np
import pytest

from streampe.driver import Executable
from support.executables.c_runtime import Board, bytes_of, tensors_in
from support.jobs.guarded import ALIGNED, open_compiled, stored_bytes

FOLDER = Path(__file__).with_name("version_1")
X = np.random.default_rng(0).normal(size=(2, 3, 5, 7)).astype(np.float16)
TRACED = {
    "joined": np.concatenate([X, np.ones((2, 1, 5, 7), np.float16)], axis=1),
    "padded": np.pad(X.transpose(0, 2, 3, 1), [(0, 0), (1, 1), (2, 2), (0, 0)], "reflect"),
    "bytes": np.rint(X.astype(np.float32) * 16).astype(np.int8),
    "repeated": X[[0, 0, 1]],
    "mask": X > 0.5,
}
"""The first is aligned."""


@pytest.fixture
def device():
    with open_compiled() as opened:
        yield opened


def test_a_traced_function(device):
    loaded = device.load(FOLDER / "traced.spe")
    for got, want in zip(loaded.run([*TRACED], {"x": X}), TRACED.values()):
        assert got.dtype == want.dtype and np.array_equal(got, want)
    assert loaded.outputs["repeated"].lod == [[0, 1, 2, 3]]
    assert loaded.outputs["bytes"].scale == (1 / 16, 16)

    in_c = Board(device.backend).open().load((FOLDER / "traced.spe").read_bytes())
    wanted = {name: y.tobytes() for name, y in TRACED.items()}
    assert in_c.run(x=X.tobytes()) == wanted | {"joined": stored_bytes(TRACED["joined"], **ALIGNED)}


def test_a_model_with_a_part_for_the_host(device):
    class Negate:
        def prepare(self, part):
            assert b"Neg" in part.onnx
            return lambda: part.outputs["n"].write(-part.inputs["x"].numpy())

    def negate(part):
        x, y = bytes_of(tensors_in(part.inputs)["x"]), bytes_of(tensors_in(part.outputs)["n"])
        y.view(X.dtype)[:] = -x.view(X.dtype)
        return 0

    content, want = (FOLDER / "model.spe").read_bytes(), np.hstack([X, -X]).transpose(0, 2, 3, 1)
    [got] = device.load(Executable.from_bytes(content), host=Negate()).run(None, {"x": X})
    assert np.array_equal(got, want)
    in_c = Board(device.backend).open().load(content, host=negate)
    assert in_c.run(x=X.tobytes()) == {"y": want.tobytes()}
