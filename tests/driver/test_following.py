"""When a PE replaces an output, the later PEs of its program follow, or say why they cannot."""

import numpy as np
import pytest

from streampe.driver import ConcatPE, CopyPE, CropPE, Program, SplitPE
from support.jobs.guarded import open_compiled, run


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


@pytest.fixture
def crop(device):
    x = device.tensor(np.arange(8, dtype="u1"))
    return run(CropPE(device, input=x, offsets=[0], shape=[4]))


def values(pe):
    return pe.param.output.numpy().tolist()


def test_a_part_that_is_gone_is_not_read(device):
    x = device.tensor(np.arange(6, dtype="u1"))
    split = SplitPE(device, input=x, axis=0, num=3)
    split.init()
    join = ConcatPE(device, inputs=list(split.param.outputs))
    program = run(Program(device, [split, join]))
    split.param.num = 2
    x.write(np.arange(100, 106, dtype="u1"))
    for _ in range(2):
        with pytest.raises(ValueError, match=r"inputs\[2\] .* SplitPE pes\[0\] no longer has"):
            program.apply()
    with pytest.raises(ValueError, match="has changed since apply"):
        program.dispatch()
    join.param.inputs = split.param.outputs
    run(program)
    assert values(join) == list(range(100, 106))


@pytest.mark.parametrize("program_is_new", [True, False])
def test_an_old_output_that_is_named_on_purpose_stays(device, crop, program_is_new):
    old = crop.param.output
    join = ConcatPE(device, inputs=[old])
    program = Program(device, [crop, join])
    crop.param.offsets, crop.param.shape = [6], [2]
    crop.apply()
    join.param.inputs = [old, crop.param.output]
    run(Program(device, [crop, join]) if program_is_new else program)
    assert values(join) == [0, 1, 2, 3, 6, 7]
    join.param.inputs = [old]
    run(Program(device, [crop, join]) if program_is_new else program)
    assert values(join) == [0, 1, 2, 3]


def test_a_view_follows_its_tensor(device, crop):
    copy = CopyPE(device, input=crop.param.output[::-1].reshape(-1, 2)[:, 0])
    program = run(Program(device, [crop, copy]))
    assert values(copy) == [3, 1]
    crop.param.shape = [6]
    run(program)
    assert values(copy) == [5, 3, 1]
    crop.param.shape = [5]
    with pytest.raises(ValueError, match=r"cannot follow the new output of CropPE pes\[0\]"):
        program.apply()


def test_a_step_that_overwrites_a_part_follows_too(device, crop):
    patch = CopyPE(device, input=device.tensor(np.uint8([9])), output=crop.param.output[-1:])
    program = run(Program(device, [crop, patch]))
    crop.param.shape = [3]
    run(program)
    assert values(crop) == [0, 1, 9]


def test_borrowed_memory_cannot_follow(device, crop):
    copy = CopyPE(device, input=device.wrap(crop.param.output.view()))
    program = run(Program(device, [crop, copy]))
    crop.param.shape = [3]
    with pytest.raises(ValueError, match=r"borrows the memory .* CropPE pes\[0\] has replaced"):
        program.apply()


def test_chaining_without_init_says_so(device):
    first = CopyPE(device, input=device.empty(2, "u1"))
    with pytest.raises(TypeError, match=r"not None; .* call that PE's init\(\) first"):
        Program(device, [first, CopyPE(device, input=first.param.output)]).apply()
