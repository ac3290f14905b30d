"""Traced functions: what they fuse, what they refuse, and how they are loaded."""

import numpy as np
import pytest

from streampe import golden
from streampe.abi import EngineParameters
from streampe.driver import DeviceError, Form, trace
from support.jobs.guarded import assert_same, open_compiled, open_spied, random_array
from support.jobs.random_functions import Numpy

X = np.arange(48, dtype=np.int16).reshape(1, 4, 3, 4)


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


def flipped(d, x):
    return {"y": d.flip(x)}


def shuffle_unit(d, x):
    return dict(zip("ab", d.split(d.channel_shuffle(d.concat([x, x[:, ::-1]], 1), 2), 2, 1)))


def padded_planes(d, x):
    window = d.transpose(x, (0, 2, 3, 1))[:, 1:, ::2]
    return {"y": d.pad(d.resize(window, (1, 30, 23, 8)), [(0, 0), (2, 2), (0, 0), (0, 0)], value=1)}


def reshaped_concat(d, x):
    return {"y": d.copy(d.reshape(d.concat([x, x], 3), (8, -1))[:, 48:], dtype="f4")}


def two_tables(d, x):
    first = d.lookup(d.reshape(TABLE, (16, 16)), TABLE[::-1])
    return {"y": d.lookup(first, TABLE.astype("f4"))}


def mask_of_a_transpose(d, x):
    return {"y": d.less_than(d.transpose(d.flip(x, 1), (1, 0, 2, 3)), 0.5)}


TABLE = np.arange(256, dtype=np.uint8) * 7


@pytest.mark.parametrize(
    "function", [shuffle_unit, padded_planes, reshaped_concat, two_tables, mask_of_a_transpose]
)
def test_only_the_results_are_written(device, rng, function):
    x = random_array(rng, (1, 8, 24, 24))
    executable = trace(function, {"x": x})
    [run] = executable.runs
    assert {part.buffer for part in run.writes} == {y.buffer for y in executable.outputs}
    loaded = device.load(executable)
    for got, want in zip(loaded.run(None, {"x": x}), function(Numpy(), x).values(), strict=True):
        assert_same(got, want)
    assert loaded.stats.cycles == pytest.approx(executable.cycles, rel=0.3, abs=100)


def test_what_nobody_reads_is_not_done():
    def function(d, x):
        d.logical_not(d.tile(x, 9))
        return flipped(d, x)

    assert trace(function, {"x": X}) == trace(function, {"x": X})
    assert trace(function, {"x": X}).buffers == trace(flipped, {"x": X}).buffers == (96, 96)


def test_a_chain_that_cannot_fuse_reuses_its_buffers():
    def function(d, x):
        for _ in range(50):
            x = d.logical_not(x)
        return {"y": x}

    assert len(trace(function, {"x": X}).buffers) == 4


def test_inputs_and_results_may_coincide_or_be_empty(device):
    def function(d, x):
        y = d.flip(x)
        return {"x": x, "y": y, "again": y, "none": x[:, :0]}

    results = device.load(trace(function, {"x": X})).run(None, {"x": X})
    for got, want in zip(results, (X, np.flip(X), np.flip(X), X[:, :0]), strict=True):
        assert_same(got, want)


def test_a_captured_array_is_stored_as_it_was(device):
    border = np.ones_like(X)
    executable = trace(lambda d, x: {"y": d.concat([x, border], 1)}, {"x": X})
    border[...] = 9
    assert_same(*device.load(executable).run(None, {"x": X}), np.hstack([X, np.ones_like(X)]))


def test_layouts_and_lods_come_from_the_examples(device):
    rows = device.tensor(X.reshape(6, 8), lod=[[0, 1, 6]])

    def function(d, image, rows):
        return {"image": d.flip(image, 1), "rows": d.sequence_expand(rows, [[0, 2, 3]])}

    forms = {"image": Form(X.shape, X.dtype, channels_last=True, aligned=True), "rows": rows}
    loaded = device.load(trace(function, forms))
    image, expanded = loaded.run(None, {"image": X, "rows": rows})
    assert_same(image, X[:, ::-1])
    assert_same(expanded, X.reshape(6, 8)[[0, 0, 1, 2, 3, 4, 5]])
    assert loaded.outputs["image"].aligned
    assert loaded.outputs["rows"].lod == [[0, 1, 2, 7]]
    loaded.inputs["rows"].lod = [[0, 3, 6]]
    with pytest.raises(ValueError, match="was compiled with"):
        loaded.dispatch()


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda d, x: 1 if d.equal(x, 0)[0, 0, 0, 0] else 2, TypeError, "cannot branch"),
        (lambda d, x: x.numpy(), TypeError, "no elements"),
        (lambda d, x: np.asarray(x), TypeError, "no elements"),
        (lambda d, x: x > 0, TypeError, "no elements"),
        (lambda d, x: d.take(x, x), TypeError, "cannot be a tensor"),
        (lambda d, x: d.flip(d.copy(x), out=x), ValueError, "input of the traced function"),
        (lambda d, x: d.flip(y := d.copy(x), out=y), ValueError, "overlaps"),
        (lambda d, x: d.flip(x), TypeError, "must return a dictionary"),
        (lambda d, x: {"y": 3}, TypeError, "the result 'y' must be a tensor"),
    ],
)
def test_mistakes_are_named(body, error, message):
    with pytest.raises(error, match=message):
        trace(body, {"x": X})


def test_a_captured_tensor_is_refused(device):
    captured = device.tensor(X)
    with pytest.raises(TypeError, match="captured from outside"):
        trace(lambda d, x: {"y": d.concat([x, captured])}, {"x": X})


def test_an_executable_needs_only_the_units_that_it_uses():
    needs = trace(lambda d, x: {"y": d.logical_not(x)}, {"x": X}).requirements
    needs.check(EngineParameters(operators=["logical"], inputs=2))
    with pytest.raises(ValueError, match="--operators crop,logical"):
        needs.check(EngineParameters(operators=["crop"]))
    with pytest.raises(ValueError, match="64 bits, but this engine has 128"):
        needs.check(EngineParameters(data_width=128))


def test_the_users_own_tensors_are_used_where_they_lie(device):
    x, y = device.tensor(X), device.empty(X.shape, X.dtype)
    loaded = device.load(trace(flipped, {"x": X}), tensors={"x": x, "y": y})
    assert (loaded.inputs["x"], loaded.outputs["y"]) == (x, y)
    loaded.dispatch(wait=False)
    device.tile(x, 50)
    assert_same(y, np.flip(X))
    assert 0 < loaded.stats.write_beats < device.stats.write_beats


def test_tensors_that_do_not_fit_are_refused(device):
    executable, x = trace(flipped, {"x": X}), device.tensor(X)
    alias = device.from_address(x.device_address, X.shape, X.dtype)
    for tensors, message in [
        ({"z": x}, "no tensor 'z'"),
        ({"x": x[...]}, "is a view"),
        ({"y": device.tensor(X, channels_last=True)}, "was compiled as"),
        ({"x": x, "y": alias}, "overlaps"),
    ]:
        with pytest.raises(ValueError, match=message):
            device.load(executable, tensors=tensors)


def test_a_failed_run_spoils_its_outputs_and_not_the_next(device):
    loaded = device.load(trace(lambda d, x: {"y": d.logical_not(d.logical_not(x))}, {"x": X}))
    start = loaded.inputs["x"].device_address
    device.backend.fail("read", start, start + 1)
    loaded.dispatch(wait=False)
    with pytest.raises(DeviceError, match="was to write this tensor failed"):
        loaded.outputs["y"].numpy()
    with pytest.raises(DeviceError, match="logical_not, call 1"):
        loaded.wait()
    device.backend.clear_faults()
    assert_same(*loaded.run(None, {"x": X}), X != 0)


@pytest.mark.parametrize("copied", [False, True])
def test_caches_are_kept_in_step_and_memory_is_given_back(rng, copied):
    with open_spied(copied) as device:
        loaded = device.load(trace(lambda d, x: {"y": d.logical_not(d.concat([x, X]))}, {"x": X}))
        for _ in range(3):
            x = random_array(rng, X.shape, X.dtype)
            assert_same(*loaded.run(None, {"x": x}), golden.logical_not(np.vstack([x, X])))
        del loaded
        assert not device.backend.live
