"""Comparisons of every type through the whole engine, against Python's own numbers."""

from fractions import Fraction

import numpy as np
import pytest

from streampe import golden
from streampe.driver import open_device
from support.hdl.comparisons import TYPES, extremes
from support.hdl.puppet import needs_compiler
from support.relations import RELATIONS

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def device():
    with open_device("sim") as opened:
        yield opened


def values(dtype):
    return np.array([False, True]) if dtype == "?" else extremes(dtype)


def assert_compares(device, x, y, others):
    """``others`` holds what y means, for each element of the result."""
    pairs = list(zip(np.broadcast_to(x, others.shape).ravel().tolist(), others.ravel().tolist()))
    for op, relation in RELATIONS.items():
        expected = [relation(a, b) for a, b in pairs]
        for each in device, golden:
            assert np.asarray(getattr(each, op)(x, y)).ravel().tolist() == expected, (op, y)


@pytest.mark.parametrize("dtype", ["?", *TYPES])
def test_every_pair_of_extremes_streamed_and_held(device, dtype):
    x, y = np.meshgrid(values(dtype), values(dtype))
    assert_compares(device, x, y, y)
    assert_compares(device, x, y[:, :1], y)
    assert_compares(device, y[:, :1], x, x)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "i8", "u8"])
def test_a_number_is_compared_exactly_with_integers(device, dtype):
    x = values(dtype)
    low, high = int(x.min()), int(x.max())
    numbers = [
        low - 1,
        low,
        high - 1,
        high,
        high + 1,
        float(high),
        0.5,
        -0.5,
        Fraction(2 * high - 1, 2),
    ]
    for y in *numbers, True, np.float32(1), np.array(2**63, "u8"), 10**400, -np.inf, np.nan:
        meant = y.item() if isinstance(y, np.generic | np.ndarray) else y
        assert_compares(device, x, y, np.full(x.shape, meant, object))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_number_is_rounded_to_a_float_type(device, dtype):
    x = np.concatenate([extremes(dtype), np.array([0.1, 2049], dtype)])
    for y in 0.1, 2049, -0.0, 1e-45, 1e39, np.nan:
        with np.errstate(over="ignore"):
            assert_compares(device, x, y, np.full(x.shape, y).astype(dtype))


def test_no_integer_passes_through_a_float(device):
    assert device.less_than(np.int64([3, 2048, 2049]), 2049).numpy().tolist() == [True, True, False]
    assert device.equal(np.int64([2**53, 2**53 + 1]), 2**53 + 1).numpy().tolist() == [False, True]


def test_tensors_of_two_types_are_refused(device):
    for each in device, golden:
        with pytest.raises(TypeError, match="y has type uint8, but x has type int8"):
            each.equal(np.int8([1]), np.uint8([1]))
