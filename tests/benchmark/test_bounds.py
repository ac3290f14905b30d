import pytest

from streampe.benchmark.bounds import MemoryPort
from streampe.benchmark.table import WORKLOADS
from streampe.driver.selftest.workloads import Workload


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
        ("padding_and_causal", 32 * 128 * 128 // 8),  # The result: each operand is read once.
        ("slow_out_3_of_4", 8192),  # Every word of the larger tensor is written.
        ("compare_threshold", 8732 * 21 // 4),
        ("expand_mixed", 2 * 4 * (200 + 1100)),
        ("beam_states", (4 + 1) * 128),  # Four copies and one dropped sequence.
        ("transpose_tokens", 196 * 512 // 4),
        ("flip_bgr", 224 * 224 * 3 // 8),
        ("upsample_planes", 256 * 50 * 50 // 4),  # Four words are written for each that is read.
        ("pad_reflect", 3 * 136 * 136 // 4),
    ],
)
def test_bounds_worked_out_from_the_shapes(name, bound):
    assert MemoryPort().bound(WORKLOADS[name]) == bound


def test_a_wider_bus_has_fewer_words():
    assert MemoryPort(word_bytes=16).bound(WORKLOADS["concat_3_1"]) == 64 * 64 // 2


@pytest.mark.parametrize(("words", "latency", "cost"), [(3, 30, 3), (9, 30, 31 / 8), (9, 63, 8)])
def test_a_short_run_costs_a_share_of_the_latency_or_the_gap_behind_it(words, latency, cost):
    column = Workload("column", "crop", [(81, 4 * words)], {"offsets": (0, 0), "shape": (81, 4)})
    assert MemoryPort(read_latency=latency).bound(column) == 80 * cost + 1


def test_a_broadcast_operand_can_count_as_often_as_it_is_used():
    bound = MemoryPort().bound(WORKLOADS["padding_and_causal"], expanded=True)
    assert bound == 2 * 32 * 128 * 128 // 8
