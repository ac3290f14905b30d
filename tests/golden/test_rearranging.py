"""The rearranging models, beside numpy, ONNX's definitions, and values that users have met."""

from fractions import Fraction

import numpy as np
import pytest

from streampe import golden

X = np.arange(24, dtype=np.int16).reshape(2, 3, 4)


def same(got, want):
    return (got.shape, got.dtype, got.tobytes()) == (want.shape, want.dtype, want.tobytes())


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[("transpose", (axes,)) for axes in (None, (1, -1, 0))],
        *[("reshape", (shape,)) for shape in (-1, 24, (4, -1, 2))],
        *[("flip", (axis,)) for axis in (None, -1, (0, 2), ())],
        *[("tile", (reps,)) for reps in (2, 0, (2, 1), (2, 1, 1, 3))],
        *[("take", each) for each in ((-1, 1), ([[0, 2], [2, -3]], 1), ([23, 0],), ([], 0))],
        *[("pad", (width,)) for width in (1, (2,), (1, 2), ((1, 2),), ((1,), (0,), (2,)))],
        ("copy", ()),
    ],
)
def test_as_numpy(name, arguments):
    result = getattr(golden, name)(X, *arguments)
    assert same(result, getattr(np, name)(X, *arguments))
    assert not np.shares_memory(result, X)


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_pad_goes_round_as_often_as_it_must(mode, size):
    # numpy before 2.0 goes astray where the two widths differ and exceed the size.
    x = np.arange(size, dtype=np.uint8)
    wide = np.pad(x, 12, mode)
    for before, after in np.ndindex(13, 13):
        assert same(golden.pad(x, (before, after), mode), wide[12 - before : 12 + size + after])


def test_a_fill_value_keeps_its_bits_or_is_rounded():
    payload = np.uint16(0x7D01).view(np.float16)
    for value, bits in (payload, 0x7D01), (-0.0, 0x8000), (65519, 0x7BFF), (-np.inf, 0xFC00):
        assert golden.pad(np.float16([]), (1, 0), value=value).view(np.uint16).tolist() == [bits]
    assert golden.pad(np.uint64([0]), (1, 0), value=2**64 - 1).tolist() == [2**64 - 1, 0]
    assert golden.pad(np.int8([0]), (1, 0), value=-3.0).tolist() == [-3, 0]


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("int8", [1.5, -0.5, 128, -129, np.nan, np.inf, np.float16(0.25), Fraction(1, 3)]),
        ("uint64", [-1, 2**64, 2.0**64]),
        ("bool", [2, -1, 0.5, np.nan]),
        ("float16", [65520, -1e9, np.float32(1e9)]),
        ("float32", [1e39]),
        ("float64", [-(10**400)]),
    ],
)
def test_a_fill_value_that_the_type_cannot_hold_is_refused(dtype, values):
    for value in values:
        with pytest.raises(ValueError, match=f"does not fit the type {dtype}"):
            golden.pad(np.zeros(2, dtype), 1, value=value)


def test_resize_takes_the_position_below():
    assert golden.resize([[0, 1, 2, 3, 4]], (2, 3)).tolist() == [[0, 1, 3]] * 2
    assert golden.resize([7, 8], [5]).tolist() == [7, 7, 7, 8, 8]
    assert same(golden.resize(X, (0, 10**8, 4)), np.empty((0, 10**8, 4), X.dtype))
    for x, shape, message in (X, (2, 3), "one extent"), (X, (2, -1, 4), "one"), ([], [1], "no el"):
        with pytest.raises(ValueError, match=message):
            golden.resize(x, shape)


@pytest.mark.parametrize(
    ("mode", "split", "axes"),
    [("DCR", (3, 3, 2), (0, 3, 4, 1, 5, 2)), ("CRD", (2, 3, 3), (0, 1, 4, 2, 5, 3))],
)
def test_depth_to_space_as_onnx_defines_it(mode, split, axes):
    x = np.arange(2 * 18 * 4 * 5).reshape(2, 18, 4, 5)
    want = x.reshape(2, *split, 4, 5).transpose(axes).reshape(2, 2, 12, 15)
    assert same(golden.depth_to_space(x, 3, mode), want)
    assert same(golden.space_to_depth(golden.depth_to_space(x, 3), 3), x)


def test_upsample_and_channel_shuffle():
    assert golden.upsample([[1, 2]], [2, 3]).tolist() == [[1, 1, 1, 2, 2, 2]] * 2
    assert golden.channel_shuffle([range(6)], 2).tolist() == [[0, 3, 1, 4, 2, 5]]


def test_slice_takes_negative_steps_and_open_bounds():
    bounds = [None, -9, -2, 0, 1, 3, 9]
    for start, end, step in ((a, b, s) for a in bounds for b in bounds for s in (-3, -1, 2)):
        assert same(golden.slice(X, [2], [start], [end], [step]), X[..., start:end:step])
