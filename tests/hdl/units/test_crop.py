import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampe import golden
from streampe.abi import crop_command
from streampe.hdl import Crop
from streampe.sim import UnitJob, run_unit
from support.hdl.patterns import any_bits


def run(unit, rng, crops, **options):
    """Run (input shape, offsets, shape) crops back to back and compare each with golden."""
    dtype = np.float16 if unit.element_bits == 16 else np.uint8
    inputs = [any_bits(rng, crop[0], dtype) for crop in crops]
    jobs = [
        UnitJob(crop_command(*crop, dimensions=unit.dimensions, lanes=unit.lanes), x)
        for crop, x in zip(crops, inputs)
    ]
    result = run_unit(unit, *jobs, **options)
    for output, x, (_, offsets, shape) in zip(result.outputs, inputs, crops):
        assert output.tobytes() == golden.crop(x, offsets, shape).tobytes()
    assert result.faults == []
    return result


def random_crop(rng, rank, elements):
    source = rng.integers(1, 2 * elements ** (1 / rank), rank)
    offsets = rng.integers(0, source)
    return source.tolist(), offsets.tolist(), rng.integers(1, source - offsets + 1).tolist()


@pytest.mark.parametrize("stall", [0, 0.4])
@pytest.mark.parametrize(
    ("dimensions", "lanes", "bits"), [(1, 1, 16), (2, 2, 8), (4, 4, 16), (6, 4, 8), (3, 8, 16)]
)
def test_matches_golden_at_one_beat_per_clock(rng, dimensions, lanes, bits, stall):
    crops = [random_crop(rng, rng.integers(1, dimensions + 1), 20 * lanes) for _ in range(12)]
    crops += [((20, 3), (0, 1), (20, 1)), ((9, 1), (2, 0), (-1, 1)), ((5, 4), (0, 0), (5, 4))]
    unit = Crop(dimensions=dimensions, lanes=lanes, element_bits=bits)
    result = run(unit, rng, crops, stall=stall)
    if not stall:
        assert all(c[-1] - c[0] == len(c) - 1 for c in result.cycles["i"])
        assert max(result.gaps("i")) == 3


@st.composite
def crops(draw):
    source = draw(st.lists(st.integers(0, 6), min_size=1, max_size=3))
    offsets = [draw(st.integers(0, size)) for size in source]
    shape = [draw(st.integers(-1, size - offset)) for size, offset in zip(source, offsets)]
    return source, offsets, shape


@settings(max_examples=8)
@given(st.lists(crops(), min_size=4, max_size=8), st.sampled_from([{"o": 0.9}, {"i": 0.7}, 0.3]))
def test_any_shapes_and_stalls(some, stall):
    run(Crop(dimensions=3), np.random.default_rng(1), some, stall=stall)


def test_a_blocked_output_loses_nothing(rng):
    run(Crop(dimensions=1), rng, [((303,), (2,), (299,))], stall={"o": 0.9})


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize(("rows", "fault"), [(3, "short"), (5, "long")])
def test_a_wrong_length_is_reported_and_the_next_tensor_is_right(rng, rows, fault, stall):
    bad, good = any_bits(rng, (rows, 4)), any_bits(rng, (4, 4))
    command = crop_command((4, 4), (1, 1), (3, 2))
    result = run_unit(Crop(), UnitJob(command, bad), UnitJob(command, good), stall=stall)
    assert set(result.faults) == {fault}
    assert (
        result.outputs[0].tobytes() == np.vstack([bad, np.zeros((1, 4), "f2")])[1:4, 1:3].tobytes()
    )
    assert result.outputs[1].tobytes() == good[1:, 1:3].tobytes()


def test_latency(rng):
    result = run(Crop(), rng, [((16,), (0,), (16,))])
    assert result.cycles["o"][0][0] - result.cycles["i"][0][1] == Crop.LATENCY
