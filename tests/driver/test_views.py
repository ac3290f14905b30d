"""Views as inputs and outputs. Random chains of them are among the jobs of test_properties."""

import gc

import numpy as np
import pytest

from streampe.driver import CopyPE
from support.jobs.guarded import ALIGNED, assert_same, open_spied, random_array

X = np.arange(24, dtype="i2").reshape(2, 3, 4)


@pytest.fixture(scope="module", params=[False, True], ids=["cache", "copy"])
def device(request):
    with open_spied(copied=request.param) as device:
        yield device


def test_a_view_runs_nothing_and_keeps_its_memory(device):
    x = device.tensor(X)
    address = x.device_address
    device.backend.calls.clear()
    view = x[1, ::-1].transpose().reshape(2, 2, 3)[None].broadcast_to((2, 2, 2, 3))
    assert not device.backend.calls
    assert (view.device_address, view.nbytes, x[1, 2, 3].shape) == (address + 40, 48, (1,))
    assert [row.numpy().tolist() for row in x] == X.tolist()
    del x
    gc.collect()
    assert address in device.backend.live
    assert not view.view().flags.writeable
    del view
    assert address not in device.backend.live


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda x: x[2], IndexError, r"index 2 is outside dimension 0 of \(2, 3, 4\)"),
        (lambda x: x[0, 0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[..., ...], IndexError, "too many indices"),
        (lambda x: x[[0, 1]], TypeError, r"not \[0, 1\]; device.take"),
        (lambda x: x[True], TypeError, "not True"),
        (lambda x: x[::0], ValueError, "step cannot be zero"),
        (lambda x: x[None, None, None, None], ValueError, "the limit is rank 1 to 6"),
        (lambda x: x.transpose(0, 1), ValueError, "axes must name every dimension"),
        (lambda x: x.transpose().reshape(-1), ValueError, r"device\.reshape\(\) makes a copy"),
        (lambda x: x.broadcast_to((3, 4)), ValueError, "does not broadcast"),
        (lambda x: x.broadcast_to((1 << 40, 2, 3, 4)), ValueError, "the limit of a tensor"),
        (lambda x: x.broadcast_to((2, *X.shape)).write([X, X]), ValueError, "elements coincide"),
    ],
)
def test_refusals(device, make, error, message):
    with pytest.raises(error, match=message):
        make(device.tensor(X))


def test_layouts_mix_where_there_is_a_view_and_the_result_is_plain(device, rng):
    x = random_array(rng, (2, 3, 4, 5))
    last = device.tensor(x, **ALIGNED)
    for inputs in [last, device.tensor(x)[...]], [last[...], last]:
        joined = device.concat(inputs, 1)
        assert (joined.channels_last, joined.aligned) == (False, False)
        assert_same(joined, np.concatenate([x, x], 1))


def test_a_result_of_rank_4_keeps_the_layout(device, rng):
    x = device.tensor(random_array(rng, (1, 4, 2, 2)), **ALIGNED)
    kept = [device.flip(x), device.tile(x, 2), device.pad(x, 1), device.take(x, [0], 1)]
    kept += [device.depth_to_space(x, 2), device.channel_shuffle(x, 2), device.copy(x)]
    plain = [device.transpose(x), device.reshape(x, x.shape), device.take(x, 0, 1)]
    plain += [device.copy(x, channels_last=False)]
    assert all(y.aligned for y in kept) and not any(y.channels_last for y in plain)
    output = device.empty(x.shape, x.dtype)
    assert device.copy(x, out=output) is output
    assert device.transpose(output, range(4), out=x) is x
    with pytest.raises(ValueError, match="give one of that shape and layout"):
        device.copy(x, channels_last=True, out=output)


def test_an_output_may_interleave_with_its_input_but_never_meet_it(device):
    x, want = device.tensor(X), X.copy()
    device.flip(x[..., ::2], 1, out=x[..., 1::2])
    want[..., 1::2] = X[:, ::-1, ::2]
    assert_same(x, want)
    for source, target in (x, x), (x[::-1], x), (x[..., :2], x[..., 1:3]), (x[0, 0], x[0, 0, ::-1]):
        with pytest.raises(ValueError, match=r"output.* overlaps input"):
            device.copy(source, out=target)
    with pytest.raises(ValueError, match=r"outputs\[.\].* overlaps outputs\[.\]"):
        device.split(X[..., :2], 2, 2, out=[x[..., :1], x[::-1, :, :1]])
    assert_same(x, want)


def test_writing_a_part_keeps_what_the_engine_wrote_beside_it(device):
    pe = CopyPE(device, input=device.tensor(X))
    pe.apply()
    pe.dispatch(wait=False)
    pe.param.output[:, 1].write(X[:, 0])
    assert_same(device.copy(pe.param.output), X[:, [0, 0, 2]])


def test_a_reshape_that_neither_side_can_express(device):
    output = device.empty((4, 6), X.dtype)
    device.reshape(device.tensor(X).transpose(), (6, 4), out=output.transpose())
    assert_same(output, X.T.reshape(6, 4).T)


def test_truth_and_equality(device):
    a, b = device.tensor(np.float16([1])), device.tensor(np.float16([2]))
    assert not device.equal(a, b)
    assert device.less_than(a, b)
    with pytest.raises(ValueError, match="a mask of 2 elements is ambiguous"):
        bool(device.tensor([True, True]))
    assert device.empty(0, "f2") and device.tensor(np.float16([0]))
    for compare in lambda: a == 0, lambda: a != 0, lambda: a == X, lambda: a == [1.0]:
        with pytest.raises(TypeError, match=r"device\.equal"):
            compare()
    assert a == a != b and a not in (None, b, a[:]) and len({a, a, b}) == 2
