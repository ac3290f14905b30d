"""The operators' rules, and the faults that Paddle Lite and similar products have."""

import numpy as np
import pytest

from streampe import golden
from streampe.driver import (
    ConcatPE,
    CropPE,
    LogicalPE,
    SequenceExpandPE,
    SlicePE,
    SplitPE,
    Stats,
    open_device,
)
from support.hdl.puppet import SIMULATORS
from support.jobs.guarded import (
    ALIGNED,
    CHANNELS_LAST,
    COMPARES,
    DENSE,
    Playground,
    assert_same,
    check_every_operator,
    open_compiled,
    random_array,
    run,
)

layouts = pytest.mark.parametrize("layout", [DENSE, CHANNELS_LAST, ALIGNED], ids=str)


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


@pytest.mark.parametrize("name", SIMULATORS)
def test_every_operator_and_the_raw_bytes_on_both_simulators(name, rng):
    with open_device(name, progress=False) as device:
        check_every_operator(device)
        ground = Playground(device, rng)
        x, y = random_array(rng, (1, 3, 2, 3), "i1"), random_array(rng, (1, 2, 2, 3), "i1")
        inputs = [ground.input(x, **CHANNELS_LAST), ground.input(y, **ALIGNED)]
        output = ground.output(golden.concat([x, y], 1), **ALIGNED)
        run(ConcatPE(device, inputs=inputs, output=output, axis=1))
        ground.check()


@pytest.mark.parametrize(
    ("shapes", "result"), [([(2, 3), (2, 3)], (2, 6)), ([(2, 2, 3), (2, 2, 5)], (2, 2, 8))]
)
def test_concat_on_the_last_axis(device, rng, shapes, result):
    arrays = [random_array(rng, shape) for shape in shapes]
    out = device.concat(arrays, -1)
    assert out.shape == result
    assert_same(out, np.concatenate(arrays, -1))


@layouts
@pytest.mark.parametrize("axis", range(-4, 4))
def test_concat_heeds_axis_and_batch_and_may_be_repeated(device, rng, layout, axis):
    x, y = random_array(rng, (2, 3, 4, 5)), random_array(rng, (2, 3, 4, 5))
    a, b = device.tensor(x, **layout), device.tensor(y, **layout)
    pe = ConcatPE(device, inputs=[a, b, a], axis=axis)
    for _ in range(2):
        run(pe)
        assert_same(pe.param.output, np.concatenate([x, y, x], axis))
    assert (pe.param.output.channels_last, pe.param.output.aligned) == (a.channels_last, a.aligned)
    assert_same(a, x)
    assert_same(b, y)


def test_scales(device, rng):
    x = random_array(rng, (2, 2))
    small, large = device.tensor(x, scale=(0.5, 2)), device.tensor(x, scale=(2, 0.5))
    out = device.concat([small, large, small])
    assert out.scale == (2, 0.5)
    assert_same(out, np.concatenate([x, x, x]))
    assert device.concat([small, x]).scale is None
    assert device.logical_not(small).scale is None
    copies = [
        device.crop(small, [0, 0], [1, 1]),
        device.slice(small, [0], [0], [1], decrease_axis=[0]),
        device.sequence_expand(small, [[0, 1, 2]]),
        *device.split(small, 2),
    ]
    assert [copy.scale for copy in copies] == [(0.5, 2)] * 5


def test_lods(device):
    a = device.tensor(np.ones((3, 2), "f2"), lod=[[0, 1, 3]])
    b = device.tensor(np.ones((3, 2), "f2"), lod=[[0, 3]])
    assert device.concat([a, b]).lod == [[0, 1, 3, 6]]
    assert device.concat([a, b], -2).lod == [[0, 1, 3, 6]]
    assert device.concat([b, a], 1).lod == [[0, 3]]
    assert device.concat([a, a.numpy()]).lod == [[0, 1, 3]]
    assert device.crop(a, [0, 0], [-1, -1]).lod == device.logical_not(a).lod == []
    assert device.split(a, 2, 1)[1].lod == device.slice(a, [1], [0], [1]).lod == [[0, 1, 3]]
    assert device.split(a, 3, 0)[1].lod == device.slice(a, [0], [0], [1]).lod == []


def test_crop_with_minus_one(device, rng):
    x = random_array(rng, (3, 4))
    assert_same(device.crop(x, [0, 1], [2, -1]), x[:2, 1:])


@layouts
@pytest.mark.parametrize(
    ("param", "index"),
    [
        ({"offsets": [1, 2], "shape": [2, 3]}, np.s_[:, :, 1:3, 2:5]),
        ({"offsets": [1], "shape": [2, 3, 2, 3]}, np.s_[:, :, 1:3, 1:4]),
        ({"axis": 1, "offsets": [1, 0, 2], "shape": [2, 4, 3]}, np.s_[:, 1:3, :, 2:5]),
        ({"axis": 0, "offsets": 1, "shape": [1, 2, 2, -1]}, np.s_[1:, 1:3, 1:3, 1:]),
        ({"axis": 3, "offsets": [2], "shape": [3]}, np.s_[..., 2:5]),
        ({"axis": 3, "offsets": [1, 1, 1, 1], "shape": [1, 1, 1, 1]}, np.s_[1:, 1:2, 1:2, 1:2]),
    ],
)
def test_crop_in_caffes_form(device, rng, layout, param, index):
    x = random_array(rng, (2, 3, 4, 5))
    source = device.tensor(x, **layout)
    assert_same(run(CropPE(device, input=source, **param)).param.output, x[index])

    output = device.empty(x[index].shape, x.dtype, **layout)
    run(CropPE(device, input=source, output=output, **(param | {"shape": None})))
    assert_same(output, x[index])


@pytest.mark.parametrize(
    ("param", "message"),
    [
        ({"offsets": [1, 1]}, "shape must be set"),
        ({"shape": [1, 1]}, r"offsets must have .* not \[\]"),
        ({"offsets": [0, 0, 0], "shape": [1, 1]}, r"offsets must have .* not \[0, 0, 0\]"),
        ({"offsets": [0], "shape": [1]}, r"shape must have .* not \[1\]"),
        ({"offsets": [0], "shape": [1], "axis": 4}, "axis must lie"),
        ({"offsets": [3], "shape": [2, 2]}, "overrun dimension 2"),
    ],
)
def test_crop_refuses(device, param, message):
    with pytest.raises(ValueError, match=message):
        CropPE(device, input=device.empty((2, 3, 4, 5), "f2"), **param).init()


@layouts
@pytest.mark.parametrize("dropped", [[0], [1], [2], [3], [0, 2], [0, 1, 2, 3]])
def test_decrease_axis_gives_logical_order(device, rng, layout, dropped):
    x, count = random_array(rng, (2, 3, 4, 5)), len(dropped)
    bounds = {"axes": dropped, "starts": [1] * count, "ends": [2] * count}
    pe = SlicePE(device, input=device.tensor(x, **layout), decrease_axis=dropped, **bounds)
    want = x[tuple(1 if at in dropped else slice(None) for at in range(4))]
    assert_same(run(pe).param.output, np.atleast_1d(want))
    assert not pe.param.output.channels_last


def test_split_by_num_sections_or_outputs(device, rng):
    x = random_array(rng, (2, 6))
    pe = SplitPE(device, input=device.tensor(x), num=3)
    for part, want in zip(run(pe).param.outputs, np.split(x, 3, 1), strict=True):
        assert_same(part, want)
    kept = pe.param.outputs[0]
    pe.param.num, pe.param.sections = 0, [2, -1]
    assert run(pe).param.outputs[0] is kept
    assert_same(pe.param.outputs[-1], x[:, 2:])

    outputs = [device.empty((2, 5), "f2"), device.empty((2, 1), "f2")]
    run(SplitPE(device, input=pe.param.input, outputs=outputs))
    assert_same(outputs[1], x[:, 5:])
    for param, message in [
        ({}, "num must be positive"),
        ({"num": 2, "sections": [3, 3]}, "not both"),
        ({"num": 3, "outputs": outputs}, "outputs has 2 tensors, but there are 3 parts"),
        ({"outputs": [outputs[1]] * 6}, r"outputs\[1\].* overlaps outputs\[0\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            SplitPE(device, input=pe.param.input, **param).init()


def test_logical_never_reads_past_a_smaller_y(device, rng):
    ground, x, y = Playground(device, rng), np.ones((4, 3), "f2"), np.float16([0, -0.0, 6e-8])
    output = ground.output(np.tile([False, False, True], (4, 1)))
    run(LogicalPE(device, op="and", x=ground.input(x), y=ground.input(y), output=output))
    ground.check()


def test_an_array_takes_the_layout_beside_it(device, rng):
    x, y = random_array(rng, (2, 3, 4, 5)), random_array(rng, (3, 1, 5))
    out = device.logical_or(y, device.tensor(x, channels_last=True))
    assert out.channels_last
    assert_same(out, golden.logical_or(y, x))
    assert_same(device.logical_and(x, np.float16(1)), golden.logical_or(x, x))


def test_mixed_layouts_are_refused(device):
    first, last = (device.empty((1, 2, 2, 2), "f2", channels_last=flag) for flag in (False, True))
    for call in lambda: device.concat([first, last]), lambda: device.equal(last, first):
        with pytest.raises(ValueError, match="mixed layouts"):
            call()


@pytest.mark.parametrize("op", COMPARES)
def test_compare_by_ieee_rules(device, op):
    bits = [0, 1, 0x3FF, 0x400, 0x3C00, 0x3C01, 0x7BFF, 0x7C00, 0x7C01, 0x7E00]
    x = np.uint16(bits + [0x8000 | b for b in bits]).view(np.float16)
    call, model = getattr(device, op), getattr(golden, op)
    assert_same(call(x[:, None], x), model(x[:, None], x))
    for scalar in (*x, 0.3, 7, 1e9):
        assert_same(call(x, scalar, dtype=np.float16), model(x, scalar, dtype=np.float16))


def test_sequence_expand_invents_no_lod_and_adds_no_level(device, rng):
    x = random_array(rng, (3, 1))
    out = device.sequence_expand(x, [[0, 2, 2, 5]])
    assert_same(out, x[[0, 0, 2, 2, 2]])
    assert out.lod == []
    pe = SequenceExpandPE(device, x=device.tensor(x, lod=[[0, 1, 3]]), y_lod=[[0, 1, 3]])
    for _ in range(2):
        assert run(pe).param.output.lod == [[0, 1, 3, 5]]


def test_no_length_register_limits_a_transfer(device, rng):
    for count in 8192, 8, 1 << 16, 8:
        x = random_array(rng, count)
        assert_same(device.concat([x]), x)


def test_stats_come_from_the_engine_and_are_zero_after_an_empty_result(device):
    x = np.ones(400, np.float16)
    device.concat([x, x])
    stats = device.stats
    assert stats.write_beats == 200 < stats.read_beats < 220
    assert stats.read_beats + 50 < stats.cycles < 600 and not stats.wrapped
    empties = [
        device.concat([x[:0], x[:0]]),
        device.crop(x, [400], [-1]),
        device.slice(x, [0], [3], [1]),
        device.logical_and(x[:0], x[:1]),
        device.sequence_expand(x.reshape(1, -1), [[0, 0]]),
    ]
    assert [out.numpy().shape for out in empties] == [(0,)] * 4 + [(0, 400)]
    assert device.stats == Stats(0, 0, 0)
