"""The life cycle of a PE: outputs, changed parameters, and what dispatch costs."""

import gc
import sys

import numpy as np
import pytest

from streampe.driver import ConcatPE, CropPE, LogicalPE, Program, SequenceExpandPE, SplitPE
from streampe.driver.backend import Backend
from support.jobs.guarded import assert_same, open_compiled, open_spied, random_array, run


@pytest.fixture(scope="module")
def device():
    with open_spied() as device:
        yield device


def test_defaults_and_unknown_names(device):
    assert (ConcatPE(device).param.axis, CropPE(device).param.axis) == (0, 2)
    assert (SplitPE(device).param.axis, SequenceExpandPE(device).param.ref_level) == (1, -1)
    with pytest.raises(AttributeError, match="no 'axes'; it has inputs, output, axis"):
        ConcatPE(device).param.axes = 1
    with pytest.raises(AttributeError, match=r"set param\.axis"):
        ConcatPE(device).axis = 1
    with pytest.raises(AttributeError, match="no 'offset'"):
        CropPE(device, offset=1)


def test_misuse(device):
    x = device.empty(4, "f2")
    with open_compiled() as other:
        stranger = other.empty(4, "f2")
    for pe, error, message in [
        (CropPE(device), TypeError, "input must be a tensor from device.tensor.., not None"),
        (ConcatPE(device, inputs=[x.numpy()]), TypeError, r"inputs\[0\] must be a tensor"),
        (ConcatPE(device, inputs=x), TypeError, "inputs must be a list"),
        (ConcatPE(device, inputs=[x, stranger]), ValueError, r"inputs\[1\].* another device"),
        (ConcatPE(device, inputs=[x], output=stranger), ValueError, "output.* another device"),
        (LogicalPE(device, op="nand", x=x, y=x), ValueError, "op must be one of .* not 'nand'"),
        (LogicalPE(device, op="and", x=x), TypeError, "y must be a tensor"),
        (LogicalPE(device, op="not", x=x, y=x), ValueError, "y must be None"),
    ]:
        with pytest.raises(error, match=message):
            pe.init()
    with pytest.raises(ValueError, match=r"call apply\(\)"):
        ConcatPE(device, inputs=[x]).dispatch()
    with pytest.raises(TypeError, match="device must come from open_device"):
        ConcatPE("sim")


@pytest.mark.parametrize(
    ("shape", "dtype", "channels_last", "error"),
    [
        ((1, 2, 2, 3), "f2", False, ValueError),
        ((8,), "f2", False, ValueError),
        ((1, 2, 2, 2), "f2", True, ValueError),
        ((1, 2, 2, 2), "i2", False, TypeError),
    ],
)
def test_a_given_output_must_fit(device, shape, dtype, channels_last, error):
    output = device.empty(shape, dtype, channels_last=channels_last)
    pe = ConcatPE(device, inputs=[device.empty((1, 2, 2, 2), "f2")], output=output)
    with pytest.raises(error, match="output"):
        pe.apply()
    assert pe.param.output is output


@pytest.mark.parametrize(("start", "refused"), [(8, 0), (9, 1), (16, 1), (23, 1), (24, 0)])
def test_an_output_must_not_overlap_an_input_by_one_byte(device, start, refused):
    block = device.tensor(np.arange(40, dtype="u1"))
    x, y = (device.from_address(block.device_address + at, 8, "u1") for at in (16, start))
    pe = ConcatPE(device, inputs=[x], output=y)
    if refused:
        with pytest.raises(ValueError, match=r"output.* overlaps inputs\[0\]"):
            pe.init()
    else:
        assert run(pe).param.output.numpy().tolist() == list(range(16, 24))


def test_apply_keeps_an_output_that_still_fits(device, rng):
    x = random_array(rng, (4, 4))
    pe = CropPE(device, input=device.tensor(x), offsets=[0, 0], shape=[2, 2])
    first = run(pe).param.output
    pe.param.offsets = [1, 2]
    assert run(pe).param.output is first
    pe.param.shape = [3, 1]
    assert_same(run(pe).param.output, x[1:, 2:3])
    assert_same(first, x[1:3, 2:])


EDITS = {
    "assigned": lambda param, x: setattr(param, "ref_level", 0),
    "same value, other type": lambda param, x: setattr(param, "ref_level", -1.0),
    "another tensor": lambda param, x: setattr(param, "x", x),
    "no output": lambda param, x: setattr(param, "output", None),
    "deleted": lambda param, x: delattr(param, "output"),
    "appended": lambda param, x: param.y_lod.append([0, 1, 2]),
    "shortened": lambda param, x: param.y_lod.pop(),
    "nested list": lambda param, x: param.y_lod[0].__setitem__(1, 2),
    "array": lambda param, x: param.y_lod[1].__setitem__(1, 2),
    "array reshaped": lambda param, x: param.y_lod[1].resize((3, 1), refcheck=False),
    "lod assigned": lambda param, x: setattr(param.x, "lod", [[0, 2, 3]]),
    "lod in place": lambda param, x: param.x.lod[0].__setitem__(1, 2),
}


@pytest.mark.parametrize("edit", EDITS)
def test_dispatch_notices_every_change(device, edit):
    x, twin = (device.empty((3, 2), "f2", lod=[[0, 1, 3]]) for _ in range(2))
    pe = run(SequenceExpandPE(device, x=x, y_lod=[[0, 1, 2], np.array([0, 1, 3])]))
    EDITS[edit](pe.param, twin)
    device.backend.calls.clear()
    for _ in range(2):
        with pytest.raises(ValueError, match=r"has changed since apply\(\)"):
            pe.dispatch()
    assert not device.backend.calls


def test_reordered_inputs_and_lists_inside_tuples_are_noticed(device):
    pe = run(ConcatPE(device, inputs=[device.empty(2, "u1"), device.empty(2, "u1")]))
    pe.param.inputs.reverse()
    with pytest.raises(ValueError, match=r"param\.inputs of ConcatPE has changed"):
        pe.dispatch()
    pe = run(SequenceExpandPE(device, x=device.empty((1, 2), "u1"), y_lod=([0, 1],)))
    pe.param.y_lod[0][1] = 2
    with pytest.raises(ValueError, match=r"param\.y_lod"):
        pe.dispatch()


def test_equal_values_are_no_change(device):
    x = device.tensor(np.arange(2000, dtype="i2"))
    pe = run(CropPE(device, input=x, offsets=[1000], shape=[2]))
    pe.param.offsets, pe.param.shape = np.array([1000]), (np.int8(2),)
    assert pe.dispatch()
    pe.param.offsets[0] = 5
    with pytest.raises(ValueError, match=r"param\.offsets"):
        pe.dispatch()
    pe = run(LogicalPE(device, op="equal", x=device.empty(2, "f2"), y=float("nan")))
    pe.param.y = float("nan")
    assert pe.dispatch()


def test_dispatch_passes_on_new_scales_and_lods(device):
    a, b = (device.empty((2, 1), "f2", lod=[[0, 2]], scale=(1, 1)) for _ in range(2))
    pe = run(ConcatPE(device, inputs=[a, b]))
    b.scale, a.lod = (4, 0.25), [[0, 1, 2]]
    pe.dispatch()
    assert (pe.param.output.scale, pe.param.output.lod) == ((4, 0.25), [[0, 1, 2, 4]])


def test_a_shared_output_has_the_scale_of_whoever_wrote_it(device):
    output = device.empty(2, "f2")
    inputs = [device.empty(2, "f2", scale=(k, 1 / k)) for k in (1, 2)]
    pes = [run(ConcatPE(device, inputs=[x], output=output)) for x in inputs]
    for pe in pes * 2:
        pe.dispatch()
        assert output.scale == pe.param.inputs[0].scale


def test_a_lod_that_the_user_gives_a_result_stays(device):
    pe = run(CropPE(device, input=device.empty((4, 1), "f2"), offsets=[0, 0], shape=[3, 1]))
    pe.param.output.lod = [[0, 1, 3]]
    assert run(pe).param.output.lod == [[0, 1, 3]]


def driver_calls(function):
    """Count Python and built-in calls. One that enters the back end counts once."""
    count = depth = 0

    def profile(frame, event, argument):
        nonlocal count, depth
        if depth:
            depth += (event == "call") - (event == "return")
        elif event in ("call", "c_call"):
            count += 1
            depth = int(event == "call" and isinstance(frame.f_locals.get("self"), Backend))

    gc.disable()  # A collection would add other people's callbacks to the count.
    sys.setprofile(profile)
    try:
        function()
    finally:
        sys.setprofile(None)
        gc.enable()
    return count


def test_dispatch_costs_the_same_whatever_the_job(device):
    def concat(count, size):
        return ConcatPE(device, inputs=[device.empty(size, "f2") for _ in range(count)])

    rows = device.empty((300, 2), "f2", lod=[range(301)])
    tasks = [
        concat(1, 1),
        concat(2, 20000),
        concat(200, 4),
        SequenceExpandPE(device, x=rows, y_lod=[list(range(301)), np.arange(301)]),
        Program(device, [concat(1, 1)]),
        Program(device, [concat(2, 4) for _ in range(50)]),
    ]
    for task in tasks:
        task.apply()
    costs = []
    for task in tasks:
        device.backend.calls.clear()
        assert 10 < driver_calls(task.dispatch) <= 60
        assert device.backend.accesses <= 6
        device.backend.calls.clear()
        costs.append(driver_calls(task.dispatch))
        assert device.backend.calls == {"write": 2, "read": 1}
    assert len(set(costs[:4])) == len(set(costs[4:])) == 1
