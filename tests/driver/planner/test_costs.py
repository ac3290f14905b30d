"""Moves that nobody tuned for run near the bus rate, as the planner foresees."""

from itertools import pairwise

import numpy as np
import pytest

from streampe.abi import MAX_TENSOR_BYTES, OPERATORS, EngineParameters
from streampe.abi.descriptors import Operator, assemble, image_bytes
from streampe.driver.operators.nodes import Copy, Mask, Move
from streampe.driver.planner import RUN_CLOCKS, plan
from support.jobs import random_moves
from support.jobs.guarded import open_compiled
from support.jobs.nodes import array_of, copy_of, dense, looked_up, padded, remade, run_node, spans

ENGINE = EngineParameters()
ONE_MOVE_KINDS = [
    random_moves.permutation,
    random_moves.pad,
    random_moves.flip,
    random_moves.upsample,
]


def large_moves(count, most):
    """Yield nodes of 64 KiB to ``most`` bytes, each with the words of its larger side."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        node = ONE_MOVE_KINDS[seed % 4](rng, int(2 ** rng.uniform(16, np.log2(most))))
        [move] = node.moves
        yield node, max(move.source.space.nbytes, move.target.space.nbytes) // ENGINE.word_bytes


def test_the_estimates_of_300_moves_are_near_their_bound():
    clocks = [(plan(node, ENGINE).clocks, bound) for node, bound in large_moves(300, 1 << 20)]
    assert all(bound <= estimate for estimate, bound in clocks)
    assert sum(estimate + RUN_CLOCKS > 1.35 * bound + 1500 for estimate, bound in clocks) <= 3


@pytest.mark.parametrize(
    ("count", "most"), [(16, 1 << 17), pytest.param(300, 1 << 20, marks=pytest.mark.verify)]
)
def test_counted_cycles_are_near_the_bound_and_the_estimate(count, most):
    with open_compiled() as device:
        runs = [(*run_node(device, node), bound) for node, bound in large_moves(count, most)]
    cycles, estimates, bounds = np.array(runs).T
    shares = bounds / cycles
    print(f"share: mean {np.exp(np.log(shares).mean()):.3f}, least {min(shares):.3f}")
    print(f"counted / estimated: {min(cycles / estimates):.3f} to {max(cycles / estimates):.3f}")
    assert (cycles <= 1.35 * bounds + 1500).mean() >= 0.95
    assert (abs(estimates - cycles) <= 0.1 * cycles).mean() >= 0.9


@pytest.mark.parametrize("kind", [random_moves.concat, random_moves.split, random_moves.window])
def test_estimates_hold_for_rows_and_windows(kind):
    with open_compiled() as device:
        runs = [run_node(device, kind(np.random.default_rng(seed), 60_000)) for seed in range(10)]
    cycles, estimates = np.array(runs).T
    assert (abs(estimates - cycles) <= 0.1 * cycles).mean() >= 0.9


@pytest.mark.parametrize(
    "make",
    [
        lambda n: copy_of(remade(dense([n + 1, n + 3, 3], "u1"), lambda a: a.transpose(2, 1, 0))),
        lambda n: copy_of(remade(dense([n + 1, n + 3, 3], "u2"), lambda a: a[::-1, ::-1])),
        lambda n: padded(dense([n, n // 10, 30], "u1"), [(2, 2)] * 3, "reflect"),
    ],
)
def test_descriptors_do_not_grow_with_the_tensor(make):
    for n in 100, 1000, 6000:
        planned = plan(make(n), ENGINE)
        steps = planned.bind({space: k << 28 for k, space in enumerate(planned.spaces)})
        assert len(steps) <= 16
        assert len(assemble(steps, 1 << 31)) == image_bytes(steps) <= 40_000


@pytest.mark.parametrize(
    "node",
    [
        copy_of(dense([MAX_TENSOR_BYTES // 3, 3], "u1")[:, ::-1]),
        looked_up(*(dense([MAX_TENSOR_BYTES - 9], "u1") for _ in "xy"), np.zeros((1, 256), "u1")),
    ],
    ids=["a move", "a look-up"],
)
def test_the_largest_tensor_and_its_table_do_not_share_a_packet(node):
    packets = [step.command["elements"] for step in plan(node, ENGINE).steps]
    assert max(packets) <= MAX_TENSOR_BYTES < sum(packets)


@pytest.mark.parametrize(
    ("shape", "axes", "dtype", "limit"),
    [
        pytest.param([7, 4, 70], (2, 0, 1), "u1", 620, id="a table that repeats is loaded once"),
        pytest.param([200, 10], (1, 0), "u2", 740, id="a tile grows to fit the extent"),
        pytest.param([3, 61, 9], (2, 0, 1), "u1", 490, id="a tile's runs start on words"),
        pytest.param([98, 100], (1, 0), "u4", 5250, id="a tile may grow by more than half"),
    ],
)
def test_a_small_transpose_wastes_little(shape, axes, dtype, limit):
    with open_compiled() as device:
        assert run_node(device, copy_of(dense(shape, dtype).transpose(axes)))[0] <= limit


def test_a_tile_may_leave_larger_than_the_ring():
    columns = dense([90, 300, 1], "u1").transpose((1, 2, 0))
    with open_compiled() as device:
        assert run_node(device, copy_of(columns.broadcast_to((300, 3, 90))))[0] <= 11_100


@pytest.mark.parametrize(("length", "pitch"), [(124, 132), (128, 132), (136, 144), (144, 152)])
def test_estimates_count_the_clocks_lost_after_a_short_last_burst(length, pitch):
    node = Copy((Move(dense([400, length], "u1"), dense([400, pitch], "u1")[:, :length]),))
    with open_compiled() as device:
        cycles, estimate = run_node(device, node, engine=EngineParameters(operators=OPERATORS))
    assert abs(estimate - cycles) <= 0.01 * cycles


def test_narrow_parts_are_joined_even_after_a_wide_one():
    y, edges = dense([100, 2062], "u1"), [0, *range(2047, 2063, 3)]
    node = Copy(tuple(Move(dense([100, b - a], "u1"), y[:, a:b]) for a, b in pairwise(edges)))
    steps = plan(node, ENGINE).steps
    assert max(len(step.reads) for step in steps if step.operator == Operator.SHUFFLE) >= 5


@pytest.mark.parametrize("hold", [7, 8, 9])
def test_estimates_hold_for_a_mask_whose_elements_share_words(hold):
    def apply(node, memories):
        x, y, out = (array_of(v, memories[v.space]) for v in (node.x, node.y, node.target))
        out[...] = np.logical_and(x, y)

    shape = 2000, hold
    y = dense([2000, 1], "u1").broadcast_to(shape)
    node = Mask("and", dense(shape, "u1"), y, dense(shape, bool))
    with open_compiled() as device:
        cycles, estimate = run_node(device, node, apply, scratch=False)
    assert abs(estimate - cycles) <= 0.1 * cycles


def test_a_slow_operand_passes_through_scratch_if_it_may():
    x, y = dense([200, 300], "u1").transpose((1, 0)), dense([300, 200], "u1")
    words = y.size / 8
    for node, passes in [
        (looked_up(x, y, np.zeros((1, 256), "u1")), 2),
        (Mask("and", x, y, dense(y.shape, bool)), 3),
    ]:
        assert plan(node, ENGINE).clocks < 1.15 * passes * words
        assert not plan(node, ENGINE, scratch=False).scratch


def test_parts_with_neighbours_on_both_sides_are_joined_where_it_pays():
    xs, ys = ([dense([256, 32], "f4") for _ in range(2)] for _ in "xy")
    halves = [(j, k) for j in range(2) for k in range(2)]
    node = Copy(tuple(Move(xs[j][:, k::2], ys[k][:, 16 * j : 16 * j + 16]) for j, k in halves))
    with open_compiled() as device:
        assert run_node(device, node)[0] < 1.1 * 2 * 256 * 32 * 4 / 8


@pytest.mark.parametrize("count", [20, pytest.param(200, marks=pytest.mark.verify)])
def test_concats_of_up_to_four_inputs_lose_few_cycles(count):
    with open_compiled() as device:
        for seed in range(count):
            rng = np.random.default_rng(seed)
            widths = np.exp(rng.uniform(0, np.log(501), rng.integers(2, 5))).astype(int)
            y = dense([60_000 // widths.sum(), widths.sum()], "f2")
            parts = (y[:, stop - width : stop] for stop, width in zip(np.cumsum(widths), widths))
            node = Copy(tuple(Move(dense(part.shape, "f2"), part) for part in parts))
            assert run_node(device, node)[0] <= 1.01 * y.space.nbytes / 8 + 200, seed


@pytest.mark.parametrize("width", [33, 117, 400])
def test_rows_taken_at_random_share_descriptors(rng, width):
    x, y = dense([3000, width], "u1"), dense([400, width], "u1")
    node = Copy((Move(x, y, (spans(rng.integers(-1, 3000, 400).tolist()), None)),))
    with open_compiled() as device:
        cycles, estimate = run_node(device, node)
    assert cycles <= 400 * (width / 8 + 5) + 200
    assert abs(estimate - cycles) <= 0.1 * cycles


def test_only_a_plan_that_may_asks_for_scratch():
    many = next(
        node
        for seed in range(100)
        if plan(node := random_moves.split(np.random.default_rng(seed), 60_000), ENGINE).scratch
    )
    assert not plan(many, ENGINE, scratch=False).scratch
    assert plan(many, ENGINE, scratch=False).clocks > plan(many, ENGINE).clocks


def test_what_needs_a_missing_unit_names_the_build_option():
    engine, x = EngineParameters(operators=OPERATORS), dense([4], "u1")
    nodes = {
        "shuffle": looked_up(x, dense([4], "u1"), np.zeros((1, 256), "u1")),
        "convert": copy_of(x, "f2"),
        "compare": Mask("equal", x, 3, dense([4], bool)),
    }
    for unit, node in nodes.items():
        with pytest.raises(ValueError, match=f"--operators {','.join(OPERATORS)},{unit}$"):
            plan(node, engine)
