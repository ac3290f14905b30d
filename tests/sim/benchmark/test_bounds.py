import pytest

from streampe.sim.benchmark.bounds import Bus
from streampe.sim.benchmark.table import WORKLOADS
from streampe.sim.benchmark.workload import Crop


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("concat_3_1", 64 * 64),
        ("concat_nchw_5_11", 979 + 2154),  # Each input ends in a partial word.
        ("crop_2_of_4_channels", 64 * 64),  # Every word holds something that is needed.
        ("crop_rgb_window", 48 * 37),  # A row of 36 words starts in the middle of one.
        ("shufflenet_upper_half", 28 * 28 * 15),
        ("split_shufflenet", 28 * 28 * 29),
        ("slice_focus_odd", 320 * 480),  # Every other row, whole.
        ("aligned_concat_3_1", 227 * 912 // 4),  # Rows of 908 elements are padded to 912.
        ("aligned_crop", 34 * 720 // 4),
        ("padding_and_causal", 2 * 32 * 128 * 128 // 8),
        ("compare_threshold", 8732 * 21 // 4),
        ("slow_expand_mixed", 2 * 4 * (200 + 1100)),
        ("beam_states", (4 + 1) * 128),  # Four copies and one dropped sequence.
    ],
)
def test_bounds_worked_out_from_the_shapes(name, bound):
    assert WORKLOADS[name].bound(Bus()) == bound


def test_a_wider_bus_has_fewer_words():
    assert WORKLOADS["concat_3_1"].bound(Bus(word_bytes=16)) == 64 * 64 // 2


@pytest.mark.parametrize(("words", "latency", "cost"), [(3, 30, 3), (9, 30, 31 / 8), (9, 63, 8)])
def test_a_short_run_costs_a_share_of_the_latency_or_the_gap_behind_it(words, latency, cost):
    column = Crop("column", [(81, 4 * words)], (0, 0), (81, 4))
    assert column.bound(Bus(read_latency=latency)) == 80 * cost + 1
