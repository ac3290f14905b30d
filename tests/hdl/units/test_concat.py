# amaranth: UnusedElaboratable=no

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampe import golden
from streampe.abi import concat_command
from streampe.hdl import Concat
from streampe.sim import UnitJob, run_unit
from support.hdl.patterns import any_bits


def run(unit, rng, tensors, **options):
    """Run (rows, widths) tensors back to back and compare each with golden."""
    dtype = np.float16 if unit.element_bits == 16 else np.uint8
    inputs = [[any_bits(rng, (rows, n), dtype) for n in widths] for rows, widths in tensors]
    jobs = [
        UnitJob(concat_command([a.shape for a in x], 1, inputs=unit.inputs, lanes=unit.lanes), *x)
        for x in inputs
    ]
    result = run_unit(unit, *jobs, **options)
    assert [o.tobytes() for o in result.outputs] == [golden.concat(x, 1).tobytes() for x in inputs]
    assert result.faults == []
    return result


@pytest.mark.parametrize("stall", [0, 0.4])
@pytest.mark.parametrize(
    ("inputs", "lanes", "bits"), [(2, 1, 16), (3, 2, 8), (4, 4, 16), (5, 4, 8), (8, 8, 16)]
)
def test_matches_golden_at_one_beat_per_clock(rng, inputs, lanes, bits, stall):
    choices = [0, 1, 1, 2, 3, 3, lanes, 2 * lanes - 1, 2 * lanes, 3 * lanes + 1]
    tensors = [(rng.integers(1, 7), rng.choice(choices, inputs)) for _ in range(10)]
    tensors += [(9, [3, 1]), (11, [1, 1]), (1, [21 * lanes]), (0, [2, 2]), (1, [0, 1])]
    unit = Concat(inputs=inputs, lanes=lanes, element_bits=bits)
    result = run(unit, rng, tensors, stall=stall)
    if not stall:
        assert all(c[-1] - c[0] == len(c) - 1 for c in result.cycles["o"] if c)


def test_every_pair_of_short_segments(rng):
    pairs = list(itertools.product(range(1, 10), repeat=2))
    result = run(Concat(inputs=2), rng, [(4, pair) for pair in pairs])
    assert all(c[-1] - c[0] == len(c) - 1 for c in result.cycles["o"])
    assert max(result.gaps()) == 3


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.lists(st.integers(0, 13), min_size=1, max_size=4)),
        min_size=3,
        max_size=6,
    ),
    st.sampled_from([{"o": 0.8}, {"i[1]": 0.8}, {"cmd": 0.9}, 0.3]),
)
def test_any_shapes_and_stalls(tensors, stall):
    run(Concat(), np.random.default_rng(1), tensors, stall=stall)


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize(
    ("sent", "fault"), [(12, "short"), (1, "short"), (13, "short"), (15, "long"), (40, "long")]
)
def test_a_wrong_length_is_reported_and_the_next_tensor_is_right(rng, sent, fault, stall):
    a, b, bad = any_bits(rng, (2, 7)), any_bits(rng, (2, 3)), any_bits(rng, sent)
    command = concat_command([a.shape, b.shape], 1)
    result = run_unit(Concat(), UnitJob(command, bad, b), UnitJob(command, a, b), stall=stall)
    assert set(result.faults) == {fault}
    mended = np.concatenate([bad, np.zeros(14, "f2")])[:14].reshape(2, 7)
    assert result.outputs[0].tobytes() == golden.concat([mended, b], 1).tobytes()
    assert result.outputs[1].tobytes() == golden.concat([a, b], 1).tobytes()


def test_latency(rng):
    result = run(Concat(), rng, [(4, [3, 1])])
    assert result.cycles["o"][0][0] - result.cycles["cmd"][0][0] == Concat.LATENCY


@pytest.mark.parametrize(
    "option", [{"inputs": 1}, {"inputs": 9}, {"lanes": 3}, {"element_bits": 0}]
)
def test_bad_parameters_are_named(option):
    [(name, value)] = option.items()
    with pytest.raises(ValueError, match=f"{name} must be .* not {value}"):
        Concat(**option)
