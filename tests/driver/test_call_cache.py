"""A repeated call reuses its plan, and never one that was made for anything else."""

import numpy as np
import pytest

from streampe.driver import DequantizePE, LookupPE
from streampe.driver.runtime import caller
from support.jobs.guarded import Playground, assert_same, open_compiled, random_array


@pytest.fixture
def device():
    with open_compiled() as device:
        yield device


@pytest.fixture
def plans(monkeypatch):
    """Grows by one for each call that is planned."""
    made, compile_in_place = [], caller.compile_in_place

    def counted(*arguments, **options):
        made.append(None)
        return compile_in_place(*arguments, **options)

    monkeypatch.setattr(caller, "compile_in_place", counted)
    return made


def test_other_tensors_of_the_same_forms_share_a_plan(device, rng, plans):
    results = []
    for _ in range(3):
        x = random_array(rng, (5, 7))
        results.append((device.transpose(device.tensor(x)[1:]), x[1:].T))
    assert len(plans) == 1
    for got, want in results:
        assert_same(got, want)


def test_every_alignment_is_right(device, rng):
    ground = Playground(device, rng, 1 << 17)
    for _ in range(20):
        x = random_array(rng, (9, 5), "uint8")
        device.crop(ground.input(x), [1, 1], [7, 3], out=ground.output(x[1:8, 1:4]))
    ground.check()


def test_arguments_that_are_edited_or_merely_equal_are_told_apart(device):
    x, indices = np.arange(6, dtype=np.float16), np.array([0, 3, 1])
    for last in 1, 5:
        indices[-1] = last
        assert_same(device.take(x, indices), x[indices])
    for value in 0.0, -0.0, 2:
        assert_same(device.pad(x, 1, value=value), np.pad(x, 1, constant_values=np.float16(value)))
    for number in 2, 3:
        assert_same(device.less_than(x, number), x < number)
    device.flip(x, 0)
    with pytest.raises(TypeError):
        device.flip(x, 0.0)


def test_one_tensor_twice_is_not_two_tensors(device):
    a, b = (device.tensor(np.full(4, n, np.int8)) for n in (1, 2))
    assert device.concat([a, a]).numpy().tolist() == [1] * 8
    assert device.concat([a, b]).numpy().tolist() == [1] * 4 + [2] * 4
    device.flip(a, out=b)
    with pytest.raises(ValueError, match="overlaps"):
        device.flip(a, out=device.from_address(a.device_address, 4, np.int8))


def test_a_new_lod_is_planned_and_a_new_scale_only_passed_on(device, plans):
    rows = np.arange(8, dtype=np.int8).reshape(4, 2)
    x = device.tensor(rows, lod=[[0, 1, 4]])
    assert_same(device.sequence_expand(x, [[0, 2, 3]]), rows[[0, 0, 1, 2, 3]])
    x.lod[0][1] = 3
    for scale in 0.5, 0.25:
        x.scale = scale, 1 / scale
        y = device.sequence_expand(x, [[0, 2, 3]])
        assert_same(y, rows[[0, 1, 2, 0, 1, 2, 3]])
        assert (y.lod, y.scale) == ([[0, 3, 6, 7]], (scale, 1 / scale))
    assert len(plans) == 2


@pytest.mark.parametrize(("limit", "value"), [("MAX_CALLS", 3), ("MAX_BYTES", 1500)])
def test_the_least_recently_used_plan_goes(device, plans, monkeypatch, limit, value):
    monkeypatch.setattr(caller, limit, value)
    x = device.tensor(np.arange(40, dtype=np.int8))
    for size in range(2, 30):
        device.crop(x, [0], [1])
        device.crop(x, [0], [size])
    assert len(plans) == 29
    device.crop(x, [0], [2])
    assert len(plans) == 30


def test_a_tensor_as_an_argument_is_read_by_each_call_and_refused_by_a_pe(device):
    x, table = device.tensor(np.uint8([1, 2])), device.tensor(np.zeros(256, np.int8))
    for value in 3, 4:
        table.write(np.full(256, value, np.int8))
        assert device.lookup(x, table).numpy().tolist() == [value] * 2
    scale = device.tensor(np.float32([0.5]))
    for pe in LookupPE(device, input=x, table=table), DequantizePE(device, input=x, scale=scale):
        with pytest.raises(TypeError, match="cannot be a tensor"):
            pe.apply()


def test_a_call_replaces_the_labels_of_an_earlier_result(device):
    y = device.flip(np.ones((4, 2), np.float16))
    y.scale, y.lod = (0.5, 2), [[0, 1, 4]]
    device.flip(np.ones((4, 2), np.float16), out=y)
    assert (y.scale, y.lod) == (None, [])


def test_a_fill_is_covered_by_the_scale_and_exact_in_the_type(device):
    padded = device.pad(device.tensor(np.float16([1, -1]), scale=(1 / 127, 127)), 1, value=114)
    assert padded.scale == pytest.approx((114 / 127, 127 / 114))
    with pytest.raises(ValueError, match=r"1\.5"):
        device.pad(np.int8([1]), 1, value=1.5)
