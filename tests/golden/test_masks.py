import numpy as np
import pytest

from streampe import golden
from support.relations import RELATIONS

SPECIALS = np.uint16([0, 0x8000, 1, 0x8001, 0x3C00, 0xBC00, 0x7BFF, 0x7C00, 0xFC00, 0x7C01, 0xFE00])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "f2", "i4", "f4", "u8", "f8"])
def test_only_zero_and_a_floats_sign_bit_are_false(dtype):
    size = int(dtype[1])
    x = np.array([0, *(1 << k for k in range(8 * size))], f"u{size}").view(dtype)
    assert golden.logical_not(x).tolist() == [True] + [False] * (8 * size - 1) + [dtype[0] == "f"]


@pytest.mark.parametrize(
    ("op", "table"), [("and", [0, 0, 0, 1]), ("or", [0, 1, 1, 1]), ("xor", [0, 1, 1, 0])]
)
def test_truth_tables_with_broadcasting_both_ways(op, table):
    x, y = np.float16([[-0.0], [np.nan]]), np.float16([0, 6e-8])
    model = getattr(golden, f"logical_{op}")
    assert model(x, y).tobytes() == bytes(table)
    mask = model(x, y, dtype=np.float16)
    assert mask.view(np.uint16).ravel().tolist() == [0x3C00 * bit for bit in table]


def test_a_true_byte_other_than_one_gives_one():
    x = np.uint8([2, 255, 0]).view(bool)
    assert golden.logical_and(x, np.ones(3, bool)).tobytes() == b"\1\1\0"


@pytest.mark.parametrize("name", RELATIONS)
def test_compare_agrees_with_python_floats(name):
    x = SPECIALS.view(np.float16)
    want = [[RELATIONS[name](a, b) for b in x.tolist()] for a in x.tolist()]
    assert getattr(golden, name)(x[:, None], x).tolist() == want
    for column, scalar in zip(zip(*want), x.tolist()):
        assert getattr(golden, name)(x, scalar).tolist() == list(column)


def test_a_scalar_is_rounded_to_float16():
    x = np.float16([0.3, np.inf, -np.inf])
    assert golden.equal(x, 0.3).tolist() == golden.equal(x, np.float64(0.3)).tolist() == [1, 0, 0]
    assert golden.equal(x, 1e9).tolist() == [0, 1, 0]
    assert golden.equal(x, -(10**400)).tolist() == [0, 0, 1]
