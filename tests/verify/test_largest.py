"""Just below each limit, no counter wraps. tests/driver/test_limits.py has the refusals."""

import numpy as np
import pytest

from streampe.abi import MAX_RANK, MAX_TENSOR_BYTES
from streampe.driver import open_device
from streampe.driver.operators.sequences import MAX_SEQUENCES
from support.hdl.rig import ENGINES
from support.jobs.guarded import assert_same

pytestmark = pytest.mark.verify


@pytest.fixture
def device():
    options = {"memory_bytes": 1 << 30, **ENGINES["128 bits"]}
    with open_device("cxxrtl", progress=False, **options) as device:
        yield device


@pytest.fixture
def largest(rng):
    return np.frombuffer(rng.bytes(MAX_TENSOR_BYTES), np.uint8)


def test_the_largest_tensor_and_extent(device, largest):
    x = largest & 1
    assert_same(device.logical_not(x), x == 0)
    assert device.stats.write_beats == (MAX_TENSOR_BYTES + 1) // 16


def test_the_largest_rank_and_strides(device, largest):
    x = largest.reshape(3, 5, 29, 43, 113, 127)
    assert x.ndim == MAX_RANK
    steps = [2, 4, 28, 42, 112, 126]
    axes, starts = list(range(MAX_RANK)), [0] * MAX_RANK
    want = x[tuple(slice(None, None, step) for step in steps)]
    assert_same(device.slice(x, axes, starts, x.shape, steps), want)


def test_more_rows_than_16_bits_count(device, largest):
    x = largest.reshape(-1, 3 * 29 * 43)
    assert len(x) > 1 << 16
    assert_same(device.crop(x, [0, 3700], [-1, 7]), x[:, 3700:3707])


def test_thousands_of_inputs(device, rng):
    pieces = [rng.integers(0, 256, (2, n % 7 + 1), np.uint8) for n in range(50)]
    tensors = list(map(device.tensor, pieces))
    assert_same(device.concat(tensors * 100, 1), np.concatenate(pieces * 100, 1))


def test_the_longest_lod_and_most_repeats(device, rng):
    x = rng.integers(0, 1 << 16, (3, 1), np.uint16)
    repeats = [1, MAX_SEQUENCES - 3, 2]
    out = device.sequence_expand(device.tensor(x, lod=[[0, 1, 2, 3]]), [np.cumsum([0, *repeats])])
    assert_same(out, np.repeat(x, repeats, 0))
    assert len(out.lod[0]) == MAX_SEQUENCES + 1
