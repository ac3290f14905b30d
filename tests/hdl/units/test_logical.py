import numpy as np
import pytest

from streampe import golden
from streampe.abi import logical_command
from streampe.abi.commands import COMPARE_TABLES
from streampe.hdl import Logical
from streampe.sim import UnitJob, run_unit
from support.hdl.patterns import AWKWARD_FP16, single_bits


def case(lanes, op, x, y=None, *, mask=True):
    """Return a job and its expected bytes. y is an array, shorter than x if held, or a scalar."""
    streamed = isinstance(y, np.ndarray)
    hold = x.size // y.size if streamed and y.size else 1
    command = logical_command(
        op,
        x.shape,
        scalar=None if streamed else y,
        hold=hold,
        element_bytes=x.itemsize,
        floating=x.dtype.kind == "f",
        mask=mask,
        lanes=lanes,
    )
    model = getattr(golden, op if op in COMPARE_TABLES else f"logical_{op}")
    operands = [] if y is None else [np.repeat(y, hold) if streamed else np.array(y, x.dtype)]
    want = model(x, *operands, dtype=np.float16 if mask else bool)
    return UnitJob(command, x, y if streamed else None), want.tobytes()


def run(lanes, cases, **options):
    result = run_unit(Logical(lanes=lanes), *(job for job, _ in cases), **options)
    assert [output.tobytes() for output in result.outputs] == [want for _, want in cases]
    assert result.faults == []
    return result


def types(lanes):
    return [t for t in ["i1", "i2", "f2", "f4", "i4", "f8", "u8"] if int(t[1]) <= 2 * lanes]


@pytest.mark.parametrize("stall", [0, 0.4])
@pytest.mark.parametrize("lanes", [1, 2, 4, 8])
def test_matches_golden_at_one_beat_per_clock(rng, lanes, stall):
    cases = []
    for dtype in types(lanes):
        for op in ["and", "or", "xor", "not"]:
            x, y = single_bits(rng, (2, rng.integers(1, 8 * lanes)), dtype)
            mask = dtype != "i1" and rng.random() < 0.5
            cases.append(case(lanes, op, x, None if op == "not" else y, mask=mask))
    result = run(lanes, cases, stall=stall)
    if not stall:
        assert all(c[-1] - c[0] == len(c) - 1 for c in result.cycles["x"])


@pytest.mark.parametrize("op", ["xor", "less_than"])
def test_long_tensors_keep_pace_and_follow_closely(rng, op):
    result = run(4, [case(4, op, *rng.choice(AWKWARD_FP16, (2, n))) for n in (200, 204, 199)])
    assert all(c[-1] - c[0] == len(c) - 1 for c in result.cycles["x"] + result.cycles["o"])
    assert max(result.gaps() + result.gaps("x")) <= 4


@pytest.mark.parametrize("op", COMPARE_TABLES)
def test_comparisons_follow_ieee(op):
    x, y = (grid.ravel() for grid in np.meshgrid(AWKWARD_FP16, AWKWARD_FP16))
    scalars = [case(4, op, AWKWARD_FP16, y) for y in (0.0, -1.0, 6e-8, float("nan"))]
    run(4, [case(4, op, x, y), case(4, op, y, AWKWARD_FP16, mask=False), *scalars])


@pytest.mark.parametrize("lanes", [1, 2, 4, 8])
def test_y_can_be_held_for_any_number_of_results(rng, lanes):
    cases = []
    for dtype in types(lanes):
        for hold in (2, 3, 2 * lanes, 4 * lanes + 1):
            count = rng.integers(1, 2 * lanes + 4)
            x, y = single_bits(rng, count * hold, dtype), single_bits(rng, count, dtype)
            cases.append(case(lanes, "xor", x, y, mask=rng.random() < 0.5))
    run(lanes, cases, stall=0.2)


def test_scalars_empty_tensors_and_a_blocked_output(rng):
    x = single_bits(rng, 333, "i1")
    cases = [case(4, "and", x, 1), case(4, "or", x[:0], x[:0]), case(4, "or", x, 0, mask=False)]
    run(4, cases, stall={"o": 0.9})


@pytest.mark.parametrize("port", [0, 1])
@pytest.mark.parametrize(("sent", "fault"), [(12, "short"), (17, "long")])
def test_a_wrong_length_is_reported_and_the_next_tensor_is_right(rng, port, sent, fault):
    good, want = case(4, "xor", *single_bits(rng, (2, 16), "f2"))
    inputs = list(good.inputs)
    inputs[port] = single_bits(rng, sent, "f2")
    result = run_unit(Logical(), UnitJob(good.commands, *inputs), good, stall=0.3)
    assert set(result.faults) == {fault}
    assert result.outputs[1].tobytes() == want


def test_latency():
    result = run(4, [case(4, "not", AWKWARD_FP16)])
    assert result.cycles["o"][0][0] - result.cycles["cmd"][0][0] == Logical.LATENCY
