# amaranth: UnusedElaboratable=no
import numpy as np
import pytest

from streampe.hdl import Convert
from streampe.sim import UnitJob, run_unit
from support.hdl.conversions import PAIRS, case, random_case


def run(lanes, cases, **options):
    result = run_unit(Convert(lanes=lanes), *(job for job, _ in cases), **options)
    assert [(o.dtype, o.tobytes()) for o in result.outputs] == [
        (want.dtype, want.tobytes()) for _, want in cases
    ]
    assert result.faults == []
    return result


@pytest.mark.parametrize("stall", [0, 0.4])
@pytest.mark.parametrize("lanes", [2, 4, 8])
def test_matches_golden_with_the_wider_side_at_one_beat_per_clock(rng, lanes, stall):
    pairs = [*PAIRS, ("float16", "float16"), ("int8", "int8")]
    cases = [random_case(rng, *pair, rng.integers(4 * lanes, 8 * lanes)) for pair in pairs]
    result = run(lanes, cases, stall=stall)
    if not stall:
        for beats in zip(result.cycles["i"], result.cycles["o"]):
            wider = max(beats, key=len)
            assert wider[-1] - wider[0] == len(wider) - 1


@pytest.mark.parametrize(
    "pair", [*PAIRS[:2], ("int8", "float32"), ("float32", "uint8"), ("float16", "int16")]
)
def test_a_tensor_may_end_with_any_element_of_a_beat(rng, pair):
    run(4, [random_case(rng, *pair, count) for count in range(10)])


def test_a_blocked_output_loses_nothing(rng):
    cases = [random_case(rng, "uint8", "float32", 120), random_case(rng, "float16", "int8", 300)]
    run(4, cases, stall={"o": 0.9})


@pytest.mark.parametrize(
    ("rounding", "want"),
    [("half_up", [3, -2, 127]), ("half_even", [2, -2, 127]), ("floor", [2, -3, 127])],
)
def test_ties_and_saturation(rounding, want):
    job, _ = case(np.float16([5, -5, 255]), "int8", exponent=1, rounding=rounding)
    assert run_unit(Convert(), job).output.tolist() == want


@pytest.mark.parametrize(("sent", "fault"), [(5, "short"), (23, "long")])
def test_a_wrong_length_is_reported_and_the_next_tensor_is_right(sent, fault):
    x = np.arange(1, 24, dtype=np.float16)
    good, want = case(x[:14], "float32")
    result = run_unit(Convert(), UnitJob(good.commands, x[:sent]), good, stall=0.3)
    assert set(result.faults) == {fault}
    assert result.outputs[0].tolist() == [*range(1, sent + 1), *[0] * 14][:14]
    assert result.outputs[1].tobytes() == want.tobytes()


def test_latency(rng):
    result = run(4, [random_case(rng, "float16", "float32", 4), random_case(rng, *PAIRS[0], 2)])
    for taken, sent in zip(result.cycles["i"], result.cycles["o"]):
        assert sent[0] - taken[0] == Convert.LATENCY


def test_a_beat_must_hold_an_fp32_element():
    with pytest.raises(ValueError, match="lanes must be one of 2, 4, 8"):
        Convert(lanes=1)
