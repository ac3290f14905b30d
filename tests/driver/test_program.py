import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampe import golden
from streampe.driver import (
    ConcatPE,
    CropPE,
    LogicalPE,
    Program,
    SequenceExpandPE,
    SlicePE,
    SplitPE,
    Stats,
)
from streampe.driver.planner.linker import Hazards
from support.jobs.guarded import assert_same, open_compiled, random_array, run


@pytest.fixture(scope="module")
def simulated():
    with open_compiled() as device:
        yield device


@pytest.fixture
def device(simulated):
    simulated.backend.configure(stall=0, jitter=0, read_latency=30, write_latency=20)
    return simulated


def disturb(device, rng):
    device.backend.configure(
        stall=float(rng.choice([0, 0.5])),
        jitter=int(rng.choice([0, 60])),
        read_latency=int(rng.integers(1, 40)),
        write_latency=int(rng.integers(1, 200)),
        seed=int(rng.integers(1 << 30)),
    )


def test_fences_go_exactly_where_bytes_are_shared(rng):
    def ranges():
        starts = rng.integers(0, 60, rng.integers(1, 3))
        return [(at, at + rng.integers(1, 6)) for at in starts]

    def covered(extents):
        return {at for extent in extents for at in range(*extent)}

    hazards, read, written, fences = Hazards(), set(), set(), 0
    for _ in range(2000):
        reads, writes = ranges(), ranges()
        want = bool(written & covered(reads + writes) or read & covered(writes))
        assert hazards.needs_fence(reads, writes) == want
        if want:
            read, written, fences = set(), set(), fences + 1
        read, written = read | covered(reads), written | covered(writes)
    assert 500 < fences < 1500


@settings(max_examples=40)
@given(seed=st.integers(0, 2**31 - 1))
def test_chains_of_dependent_steps_under_random_timing(simulated, seed):
    device, rng = simulated, np.random.default_rng(seed)
    disturb(device, rng)
    first = random_array(rng, rng.integers(2, 7, 2))
    values, pes = [(device.tensor(first), first)], []
    for _ in range(10):
        x, array = values[-min(len(values), rng.integers(1, 4))]
        rows, y_lod = len(array), [np.cumsum([0, *rng.integers(1, 3, len(array))])]
        choices = [
            (ConcatPE(device, inputs=[x, x], axis=1), [np.tile(array, 2)]),
            (SequenceExpandPE(device, x=x, y_lod=y_lod), golden.sequence_expand(array, y_lod)[:1]),
            (
                LogicalPE(device, op="less_than", x=x, y=0.0, dtype="f2"),
                [golden.less_than(array, 0, dtype="f2")],
            ),
            (CropPE(device, input=x, offsets=[rows // 2, 0], shape=[-1, -1]), [array[rows // 2 :]]),
            (
                SlicePE(device, input=x, axes=[1], starts=[0], ends=[99], steps=[2]),
                [array[:, :99:2]],
            ),
            (
                SplitPE(device, input=x, axis=0, sections=[rows // 2, -1]),
                np.split(array, [rows // 2]),
            ),
        ]
        pe, wants = choices[rng.integers(0 if array.size < 300 else 3, len(choices))]
        pe.init()
        outputs = pe.param.outputs if isinstance(pe, SplitPE) else [pe.param.output]
        for output, want in zip(outputs, wants, strict=True):
            output.write(random_array(rng, want.shape))
            values += [(output, want)] * bool(want.size)
        pes.append(pe)
    run(Program(device, pes))
    for tensor, want in values:
        assert_same(tensor, want)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**31 - 1))
def test_steps_that_overwrite_each_others_memory_run_as_if_in_order(simulated, seed):
    device, rng = simulated, np.random.default_rng(seed)
    disturb(device, rng)
    model = rng.integers(0, 256, 400, dtype=np.uint8)
    block, pes = device.tensor(model), []
    while len(pes) < 12:
        size, (source, target) = rng.integers(1, 80), rng.integers(0, 320, 2)
        if abs(source - target) >= size:
            x, y = (
                device.from_address(block.device_address + int(at), size, "u1")
                for at in (source, target)
            )
            pes.append(ConcatPE(device, inputs=[x], output=y))
            model[target : target + size] = model[source : source + size]
    run(Program(device, pes))
    assert_same(block, model)


def test_100_independent_concats_cost_at_most_40_cycles_each_beyond_their_data(device, rng):
    arrays = random_array(rng, (100, 2, 32))
    pes = [ConcatPE(device, inputs=list(map(device.tensor, pair))) for pair in arrays]
    run(Program(device, pes))
    assert device.stats.write_beats == 100 * 16
    assert device.stats.cycles <= 100 * (16 + 40)
    for pe, pair in zip(pes, arrays):
        assert_same(pe.param.output, pair.ravel())


def test_later_pes_follow_an_output_that_is_replaced(device, rng):
    x = random_array(rng, (3, 4))
    expand = SequenceExpandPE(device, x=device.tensor(x), y_lod=[[0, 1, 2, 3]])
    expand.init()
    twice = ConcatPE(device, inputs=[expand.param.output] * 2, axis=1)
    twice.init()
    tail = SlicePE(device, input=twice.param.output, axes=[0], starts=[1], ends=[99])
    program = run(Program(device, [expand, twice, tail]))
    for repeats in [2, 0, 3], [0, 4, 0]:
        expand.param.y_lod = [np.cumsum([0, *repeats])]
        with pytest.raises(ValueError, match=r"param\.y_lod of SequenceExpandPE pes\[0\]"):
            program.dispatch()
        if repeats[0]:
            expand.apply()
        run(program)
        assert_same(tail.param.output, np.tile(np.repeat(x, repeats, 0), 2)[1:])


def test_a_new_scale_travels_down_the_chain(device):
    x = device.empty(4, "f2", scale=(1, 1))
    first = ConcatPE(device, inputs=[x])
    first.init()
    second = CropPE(device, input=first.param.output, offsets=[0], shape=[2])
    program = run(Program(device, [first, second]))
    x.scale = (2, 0.5)
    program.dispatch()
    assert second.param.output.scale == (2, 0.5)


def test_an_empty_program_does_nothing(device):
    device.concat([np.ones(4)])
    run(Program(device, []))
    assert device.stats == Stats()


def test_errors_name_the_pe(device):
    good = ConcatPE(device, inputs=[device.empty(4, "f2")])
    with pytest.raises(ValueError, match=r"ConcatPE pes\[1\]: inputs must hold"):
        Program(device, [good, ConcatPE(device)]).init()
    with pytest.raises(TypeError, match=r"pes\[1\] must be a PE, not 3"):
        Program(device, [good, 3])
    with pytest.raises(TypeError, match="pes must be a list"):
        Program(device, good)
    with open_compiled() as other, pytest.raises(ValueError, match="another device"):
        Program(other, [good])
