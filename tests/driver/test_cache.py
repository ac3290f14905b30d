"""On a cache that is not coherent: every sync that is needed, and no other."""

import numpy as np
import pytest

from streampe.driver import ConcatPE, LogicalPE, Program
from support.jobs.guarded import (
    ALIGNED,
    assert_same,
    check_every_operator,
    open_spied,
    random_array,
    run,
)


@pytest.fixture
def device():
    with open_spied() as device:
        yield device


def once(kind, *tensors):
    return {(kind, tensor.device_address): 1 for tensor in tensors}


def memory_of(device, tensor):
    simulator = device.backend.simulator
    return simulator.memory[tensor.device_address - simulator.memory_base :][: tensor.nbytes]


def test_every_operator(device):
    check_every_operator(device)


def test_a_frame_costs_one_flush_and_one_invalidation(device, rng):
    frame, weights = device.empty(64, "f2"), random_array(rng, 64)
    join = ConcatPE(device, inputs=[frame, device.tensor(weights)])
    join.init()
    copy = ConcatPE(device, inputs=[join.param.output])
    program = Program(device, [join, copy])
    program.apply()
    for _ in range(3):
        x = random_array(rng, 64)
        device.backend.syncs()
        frame.write(x)
        program.dispatch()
        for _ in range(2):
            assert_same(copy.param.output, np.concatenate([x, weights]))
        assert_same(frame, x)
        want = once("flush", frame) | once("invalidate", copy.param.output)
        assert device.backend.syncs() == want


def test_lines_left_by_an_earlier_owner_never_land_on_a_result(device, rng):
    x = random_array(rng, (1, 3, 2, 5))
    source = device.tensor(x, channels_last=True)
    for output in None, device.empty(x.shape, "f2", **ALIGNED):
        pe = run(ConcatPE(device, inputs=[source], output=output))
        assert_same(pe.param.output, x)


def test_a_new_view_needs_no_sync_and_a_kept_one_is_synced_by_hand(device):
    x = device.empty(40, "u1")
    pe = LogicalPE(device, op="not", x=x)
    pe.apply()
    output, source = pe.param.output, x.view()
    source[:] = 0
    pe.dispatch()
    result = output.view()
    assert result.all()

    source[:] = 1
    x.flush()
    pe.dispatch()
    assert result.all()
    output.invalidate()
    assert not result.any()

    device.backend.syncs()
    pe.dispatch()
    assert not device.backend.syncs()


def test_what_the_host_wrote_to_a_destination_does_not_land_later(device):
    output = device.empty(64, "u1")
    output.view()[:] = 1
    run(ConcatPE(device, inputs=[device.tensor(np.full(64, 2, "u1"))], output=output))
    assert output.numpy().tolist() == [2] * 64


def test_writing_a_result_needs_no_invalidation(device):
    output = device.concat([np.zeros(8, "u1")])
    device.backend.syncs()
    output.write(np.full(8, 3, "u1"))
    assert output.numpy().tolist() == memory_of(device, output).tolist() == [3] * 8
    assert device.backend.syncs() == once("flush", output)


@pytest.mark.parametrize("wait", [True, False])
def test_the_owner_of_wrapped_buffers_never_syncs(device, wait):
    frame, result = device.backend.allocate(64).array, device.backend.allocate(64).array
    pe = ConcatPE(device, inputs=[device.wrap(frame)], output=device.wrap(result))
    pe.apply()
    for value in 1, 2:
        frame[:] = value
        pe.dispatch(wait=wait)
        pe.wait()
        assert result.tolist() == [value] * 64
    frame[:] = 9
    assert pe.param.inputs[0].numpy().tolist() == frame.tolist() == [9] * 64


def test_another_accelerators_output_is_read_afresh_and_never_flushed(device):
    theirs = device.from_address(device.backend.simulator.allocate(64).address, 64, "u1")
    pe = ConcatPE(device, inputs=[theirs])
    pe.apply()
    for value in 1, 2:
        memory_of(device, theirs)[:] = value
        device.backend.syncs()
        pe.dispatch()
        assert not device.backend.syncs()
        assert pe.param.output.numpy().tolist() == theirs.numpy().tolist() == [value] * 64


def test_parts_of_a_tensor_stay_in_step_with_the_whole(device):
    whole = device.tensor(np.zeros(12, "u1"))
    a, b, c = (device.from_address(whole.device_address + at, 4, "u1") for at in (0, 4, 8))
    whole.view()[:4] = 1
    pe = run(ConcatPE(device, inputs=[a], output=b))
    assert whole.numpy().tolist() == [1] * 8 + [0] * 4

    whole.view()[:4] = 2
    assert a.numpy().tolist() == [2] * 4
    pe.dispatch()
    c.write(np.full(4, 3, "u1"))  # It shares a line with the result that the host has not seen.
    assert whole.numpy().tolist() == [2] * 8 + [3] * 4


def test_a_neighbour_in_the_same_line_waits_for_the_run(device):
    address = device.backend.simulator.allocate(64).address
    output, neighbour = (device.from_address(address + at, 4, "u1") for at in (0, 4))
    pe = ConcatPE(device, inputs=[device.tensor(np.full(4, 1, "u1"))], output=output)
    pe.apply()
    pe.dispatch(wait=False)
    neighbour.write(np.full(4, 2, "u1"))
    assert memory_of(device, output).tolist() == [1] * 4
    assert memory_of(device, neighbour).tolist() == [2] * 4


def test_a_stale_copy_is_never_sent_over_a_result():
    with open_spied(copied=True) as device:
        x = device.empty(80, "u1")
        pe = ConcatPE(device, inputs=[x])
        pe.apply()
        output = pe.param.output

        def result_after(value, *actions):
            x.write(np.full(80, value, "u1"))
            pe.dispatch()
            for action in actions:
                action()
            return set(memory_of(device, output).tolist())

        part = device.from_address(output.device_address, 4, "u1")
        assert result_after(1, output.flush, part.flush) == {1}
        assert result_after(2, part.view, output.flush) == {2}
        assert result_after(3, part.numpy, part.flush, output.flush) == {3}
