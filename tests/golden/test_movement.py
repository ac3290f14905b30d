import numpy as np
import pytest

from streampe import abi, golden
from streampe.golden.rules import arguments, lod
from streampe.golden.rules.lod import concat_lod
from streampe.golden.rules.scales import concat_scale
from streampe.golden.rules.windows import caffe_window, crop_window

GRID = np.arange(12, dtype=np.float16).reshape(3, 4)


def test_golden_and_the_engine_share_one_rank_limit():
    assert arguments.MAX_RANK == abi.MAX_RANK


def test_concat_of_unequal_shapes_on_a_negative_axis():
    a, b = np.int8([[1, 2], [3, 4]]), np.int8([[5], [6]])
    assert golden.concat([a, b, a[:, :0], b], -1).tolist() == [[1, 2, 5, 5], [3, 4, 6, 6]]


def test_every_bit_is_kept_and_results_are_new_native_arrays():
    bits = np.uint16([[0x7C01, 0xFE55], [0x8000, 0x0001]])
    for x in bits.view(np.float16), bits.astype(">u2", order="F").view(">f2"):
        results = [
            golden.concat([x]),
            golden.crop(x, [0, 0], [-1, -1]),
            golden.slice(x, [], [], []),
            *golden.split(x, 1),
            golden.sequence_expand(x, [[0, 1, 2]])[0],
        ]
        for result in results:
            assert (result.dtype, result.tobytes()) == (np.float16, bits.tobytes())
            assert result.flags.c_contiguous and not np.shares_memory(result, x)


def test_crop():
    assert golden.crop(GRID, [0, 1], [2, -1]).tolist() == [[1, 2, 3], [5, 6, 7]]
    assert golden.crop(GRID, np.array([3, 1]), (-1, 2)).shape == (0, 2)


@pytest.mark.parametrize(
    ("axis", "offsets", "shape", "window"),
    [
        (2, [1, 2], [3, 4], [(0, 2), (0, 3), (1, 4), (2, 6)]),
        (2, 1, [2, 3, 3, 4], [(0, 2), (0, 3), (1, 4), (1, 5)]),
        (1, [1], [2, 3, -1], [(0, 2), (1, 3), (1, 4), (1, 6)]),
        (-3, [1, 2, 0], [2, 1, 1, 1], [(0, 2), (1, 2), (2, 3), (0, 1)]),
        (0, [1], [1, 1, 1, 1], [(1, 2)] * 4),
        (3, [4], [2], [(0, 2), (0, 3), (0, 5), (4, 6)]),
        (9, [1, 0, 0, 2], [1, 1, 1, -1], [(1, 2), (0, 1), (0, 1), (2, 6)]),
    ],
)
def test_caffe_form(axis, offsets, shape, window):
    found = caffe_window((2, 3, 5, 6), axis, offsets, shape)
    assert [(kept.start, kept.stop) for kept in found] == window


def test_slice_bounds_are_numpys():
    row, huge = np.arange(5), 1 << 70
    for start in (-huge, *range(-7, 8), huge):
        for end in (-huge, *range(-7, 8), huge):
            for step in 1, 2, 3, huge:
                got = golden.slice(row, [-1], [start], [end], [step])
                assert got.tolist() == row.tolist()[start:end:step]


def test_no_steps_mean_steps_of_one():
    assert golden.slice(GRID, [0, 1], [2, 1], [3, 3], []).tolist() == [[9, 10]]


def test_decrease_axis_leaves_at_least_one_dimension():
    assert golden.slice(GRID, [1], [2], [3], decrease_axis=[-1]).tolist() == [2, 6, 10]
    assert golden.slice(GRID, [0, 1], [1, 2], [2, 3], decrease_axis=[0, 1]).tolist() == [6]


def test_split():
    assert [x.tolist() for x in golden.split(GRID[0], 2)] == [[0, 1], [2, 3]]
    assert [x.tolist() for x in golden.split(GRID[0], [1, 0, -1, 1])] == [[0], [], [1, 2], [3]]


def test_sequence_expand_without_a_lod_has_none():
    out, lod = golden.sequence_expand(np.int8([[0], [1], [2]]), [[0, 2, 2, 5]])
    assert (out.ravel().tolist(), lod) == ([0, 0, 2, 2, 2], [])


def test_sequence_expand_has_an_entry_for_each_copy():
    x, x_lod = np.int8([[0], [1], [2]]), [[0, 2, 2, 3]]
    out, lod = golden.sequence_expand(x, [[0, 2, 4, 5], [0, 0, 0, 0]], 0, x_lod)
    assert (out.ravel().tolist(), lod) == ([0, 1, 0, 1, 2], [[0, 2, 4, 4, 4, 5]])
    out, lod = golden.sequence_expand(x, [[0, 2, 4, 5], [0, 0, 0, 0]], -1, x_lod)
    assert (out.shape, lod) == ((0, 1), [[0]])


def test_row_counts_do_not_wrap_at_32_bits():
    expansion = lod.expansion((1 << 16, 1), [[0, 1 << 16]], -1, [[0, 1 << 16]])
    assert expansion.shape == (1 << 32, 1)
    with pytest.raises(ValueError, match="overrun"):
        crop_window((100,), np.int8([100]), np.int8([100]))


def test_concat_lods_merge_only_on_axis_0_and_when_all_have_one():
    a, b = [[0, 2], [0, 1, 3]], [[0, 1], [0, 2]]
    assert concat_lod([a, b, b], 0) == [[0, 2, 3, 4], [0, 1, 3, 5, 7]]
    assert concat_lod([a, b], 1) == concat_lod([a, []], 0) == a
    assert concat_lod([[], a], 0) == []
    with pytest.raises(ValueError, match=r"inputs\[1\] has 1 levels"):
        concat_lod([a, [[0, 2]]], 0)


def test_concat_takes_the_largest_scale():
    assert concat_scale([(0.5, 2), (2, 0.5), (1, 1)]) == (2, 0.5)
    assert concat_scale([(0.5, 2), None]) is None
