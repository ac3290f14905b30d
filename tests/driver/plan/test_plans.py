"""What the planner chooses, and that it stays within its tensors. No simulator is needed."""

import numpy as np
import pytest

from streampe.abi import MAX_TENSOR_BYTES, OPERATORS, EngineParameters
from streampe.abi.descriptors import Loop, Operator, Pattern, assemble
from streampe.driver.plan import View, plan_concat, plan_logical, plan_select, plan_sequence_expand

ENGINE = EngineParameters(operators=OPERATORS)
COPY, CONCAT, CROP, LOGICAL, EXPAND, _ = Operator
OUT = 1 << 30


def operators(steps):
    assemble(steps, 0)  # Every field must fit.
    return [step.operator for step in steps]


def concat(rows, widths, itemsize=2, engine=ENGINE):
    inputs = [View.of(n << 24, (rows, width), itemsize) for n, width in enumerate(widths)]
    return plan_concat(inputs, View.of(OUT, (rows, sum(widths)), itemsize), 1, engine)


def select(shape, ranges, itemsize=2, engine=ENGINE):
    output = View.of(OUT, tuple(map(len, ranges)), itemsize)
    return plan_select(View.of(4096, shape, itemsize), ranges, output, engine)


def expand(width, lengths, repeats, itemsize=2, engine=ENGINE):
    x = View.of(0, (sum(lengths), width), itemsize)
    output = View.of(OUT, (int(np.dot(lengths, repeats)), width), itemsize)
    return plan_sequence_expand(x, lengths, repeats, output, engine)


def test_a_view_merges_what_is_contiguous():
    view = View.of(100, (2, 3, 4, 5), 2)
    assert view.pattern() == Pattern(100, 240)
    assert view.cut(2, 1, 2).pattern() == Pattern(110, 20, (Loop(6, 40),))
    assert View.of(0, (2, 3, 4, 5), 2, padding=24).pattern() == Pattern(0, 40, (Loop(6, 64),))


@pytest.mark.parametrize(
    ("rows", "widths", "itemsize", "want"),
    [
        (1000, [3, 1], 2, [CONCAT]),
        (1000, [3, 1], 1, [CONCAT]),
        (1000, [3, 0, 0, 0, 0, 1], 2, [CONCAT]),
        (1000, [1] * 8, 2, [CONCAT] * 2),
        (1000, [58, 58], 2, [CONCAT]),
        (1000, [256, 512], 2, [COPY] * 2),
        (1000, [301, 401], 1, [COPY] * 2),
        (1, [3001, 5, 777], 2, [COPY] * 3),
        (0, [3, 1], 2, []),
    ],
)
def test_concat_uses_the_unit_where_runs_are_short(rows, widths, itemsize, want):
    assert operators(concat(rows, widths, itemsize)) == want


def test_only_odd_runs_of_bytes_go_at_half_rate():
    assert [concat(1000, widths, 1)[0].narrow for widths in ([3, 1], [4, 2])] == [True, False]


def test_the_bus_is_shared_in_proportion():
    assert [read.lookahead for read in concat(1000, [3, 1])[0].reads] == [96, 32]


@pytest.mark.parametrize(
    ("shape", "ranges", "want"),
    [
        ((500, 4), [range(500), range(1, 4)], [CROP]),
        ((500, 3, 3), [range(500), range(2), range(2)], [CROP]),
        ((500, 400), [range(500), range(1, 4)], [COPY]),
        ((500, 400), [range(7, 90), range(400)], [COPY]),
        ((500, 4), [range(0), range(4)], []),
    ],
)
def test_select_reads_through_narrow_gaps_only(shape, ranges, want):
    assert operators(select(shape, ranges)) == want


def test_select_never_reads_outside_its_tensor(rng):
    for _ in range(2000):
        shape = tuple(rng.integers(1, 40, rng.integers(1, 5)).tolist())
        ranges = [range(rng.integers(min(n, 3)), n, rng.integers(1, 4)) for n in shape]
        itemsize = int(rng.choice([1, 2, 4]))
        steps = select(shape, ranges, itemsize)
        assert len(steps) <= len(shape) + 1
        for step in steps:
            read = step.reads[0].source
            assert read.address >= 4096 and read.end <= 4096 + np.prod(shape) * itemsize


@pytest.mark.parametrize(
    ("width", "lengths", "repeats", "itemsize", "want"),
    [
        (3, [1] * 5000, [2, 0] * 2500, 2, [EXPAND]),
        (ENGINE.expand_depth, [1, 1], [2, 3], 2, [EXPAND]),
        (ENGINE.expand_depth + 1, [1, 1], [2, 3], 2, [COPY] * 2),
        (9000, [1] * 500, [3] * 500, 2, [COPY]),
        (10, [1, 2, 900, 1, 900, 0], [2, 1, 2, 3, 0, 5], 2, [EXPAND, COPY, COPY]),
        (1001, [1, 1], [2, 3], 1, [COPY] * 2),
        (101, [1, 1], [2, 3], 1, [EXPAND]),
        (3, [1, 1], [0, 0], 2, []),
    ],
)
def test_expand_replays_what_fits_the_buffer(width, lengths, repeats, itemsize, want):
    assert operators(expand(width, lengths, repeats, itemsize)) == want


@pytest.mark.parametrize(
    ("lengths", "repeats", "table_bytes"),
    [
        ([1] * 4000, [1, 0] * 1999 + [1, 1], 1000),
        ([1, 2] * 2000, [1] * 4000, 4),
        ([1], [70_000], 12),
        ([1, 3] * 1000 + [1], [1, 0] * 1000 + [2], 1001),
        ([1, 3] * 1000, [1, 2] * 1000, 8000),
    ],
)
def test_tables_stay_small(lengths, repeats, table_bytes):
    assert len(expand(4, lengths, repeats)[0].reads[1].source) == table_bytes


def test_a_broadcast_longer_than_a_command_is_split():
    x, y = View.of(0, (9001, 1), 8), View.of(1 << 20, (1, 9001), 8)
    steps = plan_logical("and", x, y, View.of(OUT, (9001, 9001), 1), ENGINE, floating=False)
    assert operators(steps) == [LOGICAL] * 4
    assert all(step.reads[0].source.nbytes <= MAX_TENSOR_BYTES for step in steps)
    writes = [step.write.pattern for step in steps]
    assert [write.address for write in writes] == [OUT, *(write.end for write in writes[:-1])]
    assert writes[-1].end == OUT + 9001**2


@pytest.mark.parametrize(
    ("size", "floating", "as_float"), [(2, True, 1), (2, False, 0), (1, True, 0)]
)
def test_only_floats_have_a_negative_zero(size, floating, as_float):
    x = View.of(0, (8,), size)
    (step,) = plan_logical("not", x, None, View.of(OUT, (8,), 1), ENGINE, floating=floating)
    assert step.command["mode"]["floating"] == as_float


def test_an_engine_without_a_unit_copies_or_says_so():
    crop_only, logical_only = (EngineParameters(operators=[name]) for name in ("crop", "logical"))
    assert operators(concat(1000, [3, 1], engine=crop_only)) == [COPY] * 2
    assert operators(select((500, 4), [range(500), range(3)], engine=logical_only)) == [COPY]
    assert operators(expand(3, [1, 1], [2, 3], engine=crop_only)) == [COPY] * 2
    view = View.of(0, (4,), 1)
    with pytest.raises(ValueError, match="not needs the logical unit"):
        plan_logical("not", view, None, view, crop_only, floating=False)
