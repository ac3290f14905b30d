"""The golden models and the driver refuse the same things in the same words."""

import numpy as np
import pytest

from streampe import golden
from support.jobs.guarded import assert_same, open_spied

X = np.zeros((3, 4), np.float16)

CASES = [
    ("concat", ([],), ValueError, "inputs must hold at least one"),
    ("concat", (X,), TypeError, "inputs must be a list"),
    ("concat", ([X, None],), TypeError, r"inputs\[1\] must be an array.*None"),
    ("concat", ([X, X], 2), ValueError, r"axis must lie in \[-2, 2\).* not 2"),
    ("concat", ([X, X], -3), ValueError, "axis .* not -3"),
    ("concat", ([X, X], 1.0), TypeError, "axis must be an integer, not 1.0"),
    ("concat", ([X, X], True), TypeError, "axis must be an integer, not True"),
    ("concat", ([X, X[:2]], 1), ValueError, r"inputs\[1\] has shape \(2, 4\)"),
    ("concat", ([X, X[:, 0]], 1), ValueError, r"inputs\[1\] has shape \(3,\)"),
    ("concat", ([X, X.astype("i2")],), TypeError, r"inputs\[1\] has type int16"),
    ("concat", ([X.astype("c8")],), TypeError, "not complex64"),
    ("concat", ([X.astype("U1")],), TypeError, "not <U1"),
    ("concat", ([X[0, 0]],), ValueError, "rank 0; the limit is rank 1 to 6"),
    ("concat", ([np.zeros((1,) * 7)],), ValueError, "rank 7; the limit is rank 1 to 6"),
    ("crop", (X, [0, -1], [1, 1]), ValueError, r"offsets must not be negative: \[0, -1\]"),
    ("crop", (X, [0, 1], [3, 4]), ValueError, "overrun dimension 1"),
    ("crop", (X, [4, 0], [-1, 4]), ValueError, "overrun dimension 0"),
    ("crop", (X, [4, 0], [0, 4]), ValueError, "overrun dimension 0"),
    ("crop", (X, [0, 0], [1, -2]), ValueError, r"shape must .*\[1, -2\]"),
    ("crop", (X, [0], [1, 1]), ValueError, "offsets must have one value per dimension"),
    ("crop", (X, [0, 0], []), ValueError, "shape must have one value per dimension"),
    ("crop", (X, [0, 0.5], [1, 1]), TypeError, r"offsets\[1\] must be an integer, not 0.5"),
    ("crop", (X, "00", [1, 1]), TypeError, "offsets must be a list"),
    ("slice", (X, [0], [0], [2], [0]), ValueError, r"steps must not be zero: \[0\]"),
    ("slice", (X, [1, -1], [0, 0], [1, 1]), ValueError, "axes must not name a dimension twice"),
    ("slice", (X, [2], [0], [1]), ValueError, "axes must lie in"),
    ("slice", (X, [0], [0], [1, 2]), ValueError, "ends must have one value"),
    ("slice", (X, [0], [0], [2], None, [0]), ValueError, "decrease_axis .* extent 1"),
    ("split", (X, 3, 1), ValueError, "num must be a positive divisor of 4.* not 3"),
    ("split", (X, 0, 1), ValueError, "num must be a positive"),
    ("split", (X, [1, 2], 1), ValueError, r"sections \[1, 2\] must add up to 4"),
    ("split", (X, [5, -1], 1), ValueError, "must add up to 4"),
    ("split", (X, [-1, -1], 1), ValueError, "at most one -1"),
    ("split", (X, [6, -2], 1), ValueError, "sections must list extents"),
    ("split", (X, [], 1), ValueError, "sections must list extents"),
    ("logical_and", (X, X[:2]), ValueError, "do not broadcast"),
    ("logical_or", (X, X.astype(bool)), TypeError, "y has type bool"),
    ("logical_not", (X[0, 0],), ValueError, "rank 0"),
    ("less_than", (X.astype("f4"), X), TypeError, "y has type float16, but x has type float32"),
    ("equal", (X, X.astype("f4")), TypeError, "y has type float32"),
    ("equal", (X, None), TypeError, "y must be an array"),
    ("sequence_expand", (X[0], [[0, 1, 2, 3, 4]]), ValueError, "rank 2 or more"),
    (
        "sequence_expand",
        (X, [[0, 1, 2]]),
        ValueError,
        r"x has 3 sequences, but y_lod\[-?[01]\] has 2",
    ),
    ("sequence_expand", (X, []), ValueError, "y_lod must have at least one level"),
    ("sequence_expand", (X, [0, 1, 2, 3]), TypeError, "y_lod must be a list of levels"),
    ("sequence_expand", (X, [[1, 2, 3, 4]]), ValueError, "start at 0"),
    ("sequence_expand", (X, [[0, 2, 1, 3]]), ValueError, "never decrease, but 1 follows 2"),
    ("sequence_expand", (X, [[0, 1, 2, 3]], 1), ValueError, "ref_level .* not 1"),
    ("sequence_expand", (X, [[0, 1, 2, 3]] * 2, -2), ValueError, "ref_level .* not -2"),
    ("sequence_expand", (X, [[0, 1, 2, 1 << 31]]), ValueError, "limit of an offset"),
    ("crop", (X, range(10**20), [1]), ValueError, "offsets is too long.* limit is rank 1 to 6"),
    ("slice", (X, [0], [0] * 10**6, [1]), ValueError, r"^starts is too long: .{,40}; the limit"),
    ("split", (X, [1] * 10**5, 1), ValueError, r"^sections .{,40} must add up to 4"),
    ("split", (X[:0], 10**8), ValueError, "the limit of an operator is 1,677,721"),
    ("split", (X, range(10**12)), ValueError, "the limit of an operator is 1,677,721"),
    ("concat", ([X] * 2_000_000,), ValueError, "the limit of an operator is 1,677,721"),
    ("concat", ([np.ma.array([1, 2], mask=[0, 1])],), ValueError, r"inputs\[0\] has masked"),
    ("copy", ([[np.ma.array([1, 2], mask=[0, 1])]],), ValueError, "x has masked elements"),
    ("copy", (range(10**12),), ValueError, "the limit of a list is 268,435,456"),
    ("sequence_expand", (X, [range(10**12)]), ValueError, "the limit of a list"),
    ("transpose", (X, [0]), ValueError, "axes must name every dimension"),
    ("transpose", (X, [1, -1]), ValueError, "axes must not name a dimension twice"),
    ("reshape", (X, [5, -1]), ValueError, "cannot hold exactly the 12 elements"),
    ("reshape", (X[:0], [0, -1]), ValueError, "cannot hold exactly the 0 elements"),
    ("reshape", (X, [-1, -1]), ValueError, "at most one -1"),
    ("reshape", (X[:1, :1], []), ValueError, "the limit is rank 1 to 6"),
    ("flip", (X, 2), ValueError, "axis must lie in"),
    ("tile", (X, [2, -1]), ValueError, "reps must not be negative"),
    ("tile", (X, [1] * 7), ValueError, "the limit is rank 1 to 6"),
    ("upsample", (X, [2]), ValueError, "one positive value per dimension"),
    ("upsample", (X, [1, 0]), ValueError, "one positive value per dimension"),
    ("upsample", (X, [1, 1.5]), TypeError, r"factors\[1\] must be an integer"),
    ("take", (X, [0, 3], 0), ValueError, "indices holds 3, which is outside dimension 0"),
    ("take", (X, -5, 1), ValueError, "indices holds -5"),
    ("take", (X, np.uint64([2**64 - 1]), 1), ValueError, "indices holds 18446744073709551615"),
    ("take", (X, [0.0], 0), TypeError, "indices must be integers"),
    ("take", (X, [True, False, True], 0), TypeError, "indices must be integers"),
    ("pad", (X, -1), ValueError, "pad_width must not be negative"),
    ("pad", (X, [1, 2, 3]), ValueError, "pad_width must be a width, a pair"),
    ("pad", (X, [[1, 1]] * 3), ValueError, "pad_width must be a width, a pair"),
    ("pad", (X, 0.5), TypeError, r"pad_width\[0\] must be an integer"),
    ("pad", (X, 1, "mean"), ValueError, "mode must be one of 'constant', .* not 'mean'"),
    ("pad", (X[:0], 1, "edge"), ValueError, "cannot extend the empty dimension 0"),
    ("pad", (X.astype("i1"), 1, "constant", 128), ValueError, "128 does not fit the type int8"),
    ("pad", (X.astype("i1"), 1, "constant", np.nan), ValueError, "nan does not fit"),
    ("pad", (X, 1, "constant", [1, 2]), TypeError, "value must be a number"),
    ("depth_to_space", (X, 2), ValueError, "x must have rank 4"),
    ("depth_to_space", (X[None, :, None], 2), ValueError, "square divide the 3 channels, not 2"),
    ("depth_to_space", (X[None, :, None], 1, "dcr"), ValueError, "mode must be 'DCR' or 'CRD'"),
    ("space_to_depth", (X[None, None], 2), ValueError, "divisor of the height 3 and the width 4"),
    ("channel_shuffle", (X, 3), ValueError, "divisor of the 4 channels, not 3"),
    ("channel_shuffle", (X[0], 2), ValueError, "rank 2 or more"),
]
each_case = pytest.mark.parametrize(("op", "arguments", "error", "message"), CASES)


@pytest.fixture(scope="module")
def device():
    with open_spied() as device:
        yield device


@each_case
def test_golden(op, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(golden, op)(*arguments)


@each_case
def test_driver_before_any_bus_traffic(device, op, arguments, error, message):
    device.backend.calls.clear()
    with pytest.raises(error, match=message):
        getattr(device, op)(*arguments)
    assert not device.backend.calls


def test_masks_are_bool_or_float16(device):
    for target in golden, device:
        with pytest.raises(ValueError, match="dtype must be bool or float16, not int8"):
            target.logical_not(X, dtype=np.int8)
    assert_same(device.logical_not(X, dtype="float16"), X + 1)


@pytest.mark.parametrize(
    ("x_lod", "message"),
    [([[0, 1], [0, 3]], "at most one level"), ([[0, 2]], "must end at the number of rows, 3")],
)
def test_the_lod_of_x(device, x_lod, message):
    with pytest.raises(ValueError, match=message):
        golden.sequence_expand(X, [[0, 1]], x_lod=x_lod)
    with pytest.raises(ValueError, match=message):
        device.sequence_expand(device.tensor(X, lod=x_lod), [[0, 1]])
