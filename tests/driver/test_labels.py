"""A LoD and a scale describe a tensor's contents, and change when a step runs."""

import numpy as np
import pytest

from streampe.benchmark.growth import peak_bytes
from streampe.driver import ConcatPE, CopyPE, Program, SequenceExpandPE, SplitPE
from streampe.golden.rules.lod import concat_lod
from support.jobs.guarded import open_compiled, run

ROWS = np.arange(4, dtype="f2").reshape(4, 1)


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


def expand_then_overwrite(device, lod):
    t = device.tensor(ROWS, lod=[[0, 1, 4]], scale=(1, 1))
    expand = SequenceExpandPE(device, x=t, y_lod=[[0, 2, 3]])
    overwrite = ConcatPE(
        device, inputs=[device.tensor(ROWS + 4, lod=lod, scale=(2, 0.5))], output=t
    )
    return t, expand, overwrite


@pytest.mark.parametrize("together", [True, False])
def test_a_step_sees_the_labels_from_before_a_later_one(device, together):
    t, expand, overwrite = expand_then_overwrite(device, [[0, 3, 4]])
    tasks = [Program(device, [expand, overwrite])] if together else [expand, overwrite]
    for task in tasks:
        task.init()
    for task in tasks:
        task.apply()
    assert (t.lod, t.scale) == ([[0, 1, 4]], (1, 1))
    for _ in range(2):
        for task in tasks:
            task.dispatch()
        result = expand.param.output
        assert (result.numpy().ravel().tolist(), result.scale) == ([0, 0, 1, 2, 3], (1, 1))
        assert (t.lod, t.scale) == ([[0, 3, 4]], (2, 0.5))
        with pytest.raises(ValueError, match=r"the input's lod .* has changed since apply"):
            tasks[0].dispatch()
        t.write(ROWS)
        t.lod, t.scale = [[0, 1, 4]], (1, 1)


def test_a_scale_that_is_fed_back_arrives_in_the_next_run(device):
    _, expand, overwrite = expand_then_overwrite(device, [[0, 1, 4]])
    program = run(Program(device, [expand, overwrite]))
    assert expand.param.output.scale == (1, 1)
    program.dispatch()
    assert expand.param.output.scale == (2, 0.5)


def test_an_unlabelled_output_tells_later_pes_what_to_expect(device):
    between = device.tensor(ROWS * 0)
    first = ConcatPE(device, inputs=[device.tensor(ROWS, lod=[[0, 1, 4]])], output=between)
    second = SequenceExpandPE(device, x=between, y_lod=[[0, 2, 2]])
    for lod, want in ([[0, 1, 4]], [0, 0]), ([[0, 2, 4]], [0, 1, 0, 1]):
        first.param.inputs[0].lod = lod
        for step in first.apply, second.apply, first.dispatch, second.dispatch:
            step()
        assert second.param.output.numpy().ravel().tolist() == want


def test_integers_of_different_scales_have_none_in_common(device):
    x = np.int8([127, 8])
    small, large = device.tensor(x, scale=(0.5, 2)), device.tensor(x, scale=(2, 0.5))
    joined = device.concat([small, large])
    assert (joined.numpy().tolist(), joined.scale) == ([127, 8, 127, 8], None)
    assert device.concat([small, small]).scale == (0.5, 2)
    device.copy(small[:1], out=large[1:])
    assert large.scale is None


def test_a_lod_that_was_edited_or_merged_out_of_bounds_is_refused(device):
    x = device.tensor(ROWS, lod=[[0, 1, 4]])
    pe = run(CopyPE(device, input=x))
    x.lod[0][-1] = 9
    for call in lambda: device.concat([x, x]), lambda: device.tensor(x), pe.dispatch:
        with pytest.raises(ValueError, match="must end at the number of rows, 4, not at 9"):
            call()
    x.lod = [[0, 2**31 - 1], [0, 4]]
    with pytest.raises(ValueError, match="the limit of an offset is 2,147,483,647"):
        device.concat([x, x])
    with pytest.raises(ValueError, match="the limit of an offset"):
        concat_lod([x.lod] * 2, 0)


def test_the_copy_of_a_tensor_has_its_labels(device):
    x = device.tensor(ROWS, lod=[[0, 1, 4]], scale=(2, 0.5))
    for copy in device.tensor(x), device.copy(x):
        assert (copy.lod, copy.scale) == ([[0, 1, 4]], (2, 0.5))
        copy.lod[0][1] = 2
    assert x.lod == [[0, 1, 4]]
    assert device.tensor(x, lod=[], scale=(1, 1)).lod == []


def test_the_lod_stays_where_every_row_does(device):
    x = device.empty((2, 4, 2, 2), "f2", lod=[[0, 2]], scale=(2, 0.5))
    keep = [
        *(x[:, 1:], x.reshape(2, -1), x.transpose(0, 3, 1, 2), device.reshape(x[:, ::3], (2, 8))),
        *(device.flip(x, 1), device.tile(x, 2), device.upsample(x, [1, 1, 2, 2])),
        *(device.take(x, [3, 0, 1], 1), device.pad(x, [[0, 0], [1, 1], [0, 0], [0, 0]])),
        *(device.depth_to_space(x, 2), device.space_to_depth(x, 2), device.channel_shuffle(x, 2)),
    ]
    lose = [
        *(x[::-1], x[1], x.transpose(2, 1, 0, 3), device.reshape(x, (4, 8)), device.flip(x, 0)),
        *(device.tile(x, [2, 1, 1, 1, 1]), device.take(x, [1, 0], 0), device.pad(x, 1)),
        device.slice(x, [0], [None], [None], [-1]),
    ]
    assert [y.lod for y in keep + lose] == [[[0, 2]]] * len(keep) + [[]] * len(lose)
    assert {y.scale for y in keep + lose} == {(2, 0.5)}


def test_a_view_of_some_rows_has_a_lod_of_its_own(device):
    x = device.tensor(ROWS, lod=[[0, 4]])
    tail = x[1:]
    tail.lod = [[0, 1, 3]]
    assert device.sequence_expand(tail, [[0, 0, 2]]).numpy().ravel().tolist() == [2, 3, 2, 3]
    assert x.lod == [[0, 4]]


def test_the_parts_of_a_split_share_one_lod(device):
    def peak(count):
        x = device.empty((1, count), "u1", lod=[[0] * count + [1]])
        pe = SplitPE(device, input=x, num=count)
        nbytes = peak_bytes(pe.init)
        assert pe.param.outputs[-1].lod == x.lod
        return nbytes

    assert peak(1000) < 15 * peak(100)
