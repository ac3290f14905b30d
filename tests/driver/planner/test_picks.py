"""Irregular positions on several axes: right, and planned in time that follows the indices."""

import numpy as np
import pytest

from streampe import golden
from streampe.driver import Form, trace
from streampe.driver.operators.nodes import Span
from streampe.driver.operators.picks import spans
from streampe.driver.planner.ways import one_block
from support.jobs.guarded import assert_same, open_compiled, random_array


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


@pytest.fixture
def searches(monkeypatch):
    """Lists each bundle that is offered to Shuffle."""
    bundles, shuffled = [], one_block.shuffled

    def recording(bundle, *arguments):
        bundles.append(bundle)
        return shuffled(bundle, *arguments)

    monkeypatch.setattr(one_block, "shuffled", recording)
    return bundles


def test_a_lone_fill_or_position_is_a_span_of_its_own():
    assert spans(np.array([0, 2, 4, -1, 7])) == (Span(0, 3, 2), Span(None, 1), Span(7, 1))


def two_takes(rng, shape, counts):
    rows, columns = (rng.integers(1, size, count) for size, count in zip(shape, counts))
    return lambda d, x: {"y": d.copy(d.take(d.take(x, rows, 0), columns, 1), dtype="f4")}


@pytest.mark.parametrize("counts", [(150, 90), (90, 400), (400, 80)])
def test_two_takes_with_a_conversion(device, rng, counts):
    x, function = random_array(rng, (200, 130), "int8"), two_takes(rng, (200, 130), counts)
    [y] = device.load(trace(function, {"x": x})).run(None, {"x": x})
    assert_same(y, function(golden, x)["y"])


@pytest.mark.parametrize(
    ("old", "new"), [((149, 101, 3), (127, 83, 3)), ((67, 71, 5), (101, 97, 2))]
)
def test_a_resize_whose_rows_do_not_repeat(device, rng, old, new):
    x = random_array(rng, old, "uint8")
    assert_same(device.resize(x, new), golden.resize(x, new))


def test_the_inner_pick_is_not_planned_for_each_row(rng, searches):
    trace(two_takes(rng, (900, 900), (900, 900)), {"x": Form((900, 900), np.dtype("f2"))})
    trace(lambda d, x: {"y": d.resize(x, (797, 1067))}, {"x": Form((375, 500), np.dtype("f4"))})
    assert sum(bundle.shared < len(bundle.blocks[0].axes) for bundle in searches) < 60


def test_a_run_of_columns_among_far_ones_stays_whole(device, rng):
    x = random_array(rng, (6, 12_000))
    far = rng.integers(0, 12_000, 200)
    columns = np.concatenate([far[:100], np.arange(70, 77), np.arange(50, 9000, 900), far[100:]])
    assert_same(device.take(x, columns, 1), x[:, columns])


def test_far_columns_share_their_plans(device, rng, searches):
    x, columns = random_array(rng, (6, 12_000)), rng.integers(0, 12_000, 600)
    assert_same(device.take(x, columns, 1), x[:, columns])
    assert len(searches) < 40
