import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampe import golden
from streampe.abi import Word, sequence_expand_commands
from streampe.abi.commands import EXPAND_COMMAND
from streampe.hdl import SequenceExpand
from streampe.sim import UnitJob, run_unit
from support.hdl.patterns import any_bits


def expanded(x, lengths, repeats):
    x_lod, y_lod = ([[0, *np.cumsum(counts).tolist()]] for counts in (lengths, repeats))
    return golden.sequence_expand(x[:, None], y_lod, x_lod=x_lod)[0].tobytes()


def run(unit, rng, tensors, **options):
    """Run (lengths, repeats) tensors back to back and compare each with golden."""
    dtype = np.float16 if unit.element_bits == 16 else np.uint8
    inputs = [any_bits(rng, sum(lengths), dtype) for lengths, _ in tensors]
    jobs = [UnitJob(sequence_expand_commands(*tensor), x) for tensor, x in zip(tensors, inputs)]
    result = run_unit(unit, *jobs, **options)
    for output, x, tensor in zip(result.outputs, inputs, tensors):
        assert output.tobytes() == expanded(x, *tensor)
    assert result.faults == []
    return result


@pytest.mark.parametrize("stall", [0, 0.4])
@pytest.mark.parametrize(("lanes", "bits"), [(1, 16), (2, 8), (4, 16), (8, 16)])
def test_matches_golden_in_a_clock_per_beat_of_each_copy(rng, lanes, bits, stall):
    depth = 8 * lanes
    tensors = [
        (rng.integers(1, longest + 1, 12).tolist(), rng.integers(0, 4, 12).tolist())
        for longest in (1, 3, depth)
    ]
    tensors.append(([1, depth, depth, depth - 1, depth], [1, 2, 2, 3, 1]))
    unit = SequenceExpand(lanes=lanes, depth=depth, element_bits=bits)
    result = run(unit, rng, tensors, stall=stall)
    if not stall:
        beats = sum(-(-n // lanes) * max(r, 1) for tensor in tensors for n, r in zip(*tensor))
        assert result.cycles["o"][-1][-1] <= beats + 4 * len(tensors) + 16


@pytest.mark.parametrize(("length", "repeats"), [(4, 1), (4, 3), (40, 1), (40, 2)])
def test_tensors_follow_each_other_closely(rng, length, repeats):
    result = run(SequenceExpand(depth=64), rng, [([length] * 3, [repeats] * 3)] * 3)
    assert max(result.gaps()) <= 4


sequences = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 3)), min_size=1, max_size=6)


@settings(max_examples=8)
@given(st.lists(sequences, min_size=2, max_size=4), st.sampled_from([{"o": 0.9}, {"i": 0.8}, 0.3]))
def test_any_lengths_and_stalls(tensors, stall):
    tensors = [tuple(zip(*pairs)) for pairs in tensors]
    run(SequenceExpand(depth=11), np.random.default_rng(1), tensors, stall=stall)


def test_a_long_sequence_needs_no_buffer_unless_repeated(rng):
    run(SequenceExpand(depth=8), rng, [([101, 3, 99], [1, 2, 0])], stall={"o": 0.6})


def test_entries_may_share_a_sequence(rng):
    x = any_bits(rng, 8)
    entries = [{"length": 5, "repeats": 2, "again": 1}, {"length": 5, "repeats": 1}]
    entries.append({"length": 3, "repeats": 2, "last": 1})
    job = UnitJob([Word(EXPAND_COMMAND, elements=8, **entry) for entry in entries], x)
    assert run_unit(SequenceExpand(depth=8), job).output.tobytes() == expanded(x, [5, 3], [3, 2])


@pytest.mark.parametrize("stall", [0, 0.5])
def test_a_sequence_beyond_the_buffer_is_reported_and_sent_once(rng, stall):
    x, lengths = any_bits(rng, 119), [2, 9, 100, 8]
    job = UnitJob(sequence_expand_commands(lengths, [2, 3, 2, 2]), x)
    result = run_unit(SequenceExpand(depth=8), job, stall=stall)
    assert result.faults == ["overflow"] * 2
    assert result.output.tobytes() == expanded(x, lengths, [2, 1, 1, 2])


@pytest.mark.parametrize(("sent", "fault"), [(5, "short"), (30, "long")])
def test_a_wrong_length_is_reported_and_the_next_tensor_is_right(rng, sent, fault):
    command, x = sequence_expand_commands([4, 7], [2, 3]), any_bits(rng, 11)
    jobs = UnitJob(command, any_bits(rng, sent)), UnitJob(command, x)
    result = run_unit(SequenceExpand(depth=8), *jobs, stall=0.3)
    assert set(result.faults) == {fault}
    assert result.outputs[0].size == 29
    assert result.outputs[1].tobytes() == expanded(x, [4, 7], [2, 3])


def test_latency(rng):
    result = run(SequenceExpand(), rng, [([16], [1])])
    assert result.cycles["o"][0][0] - result.cycles["cmd"][0][0] == SequenceExpand.LATENCY
