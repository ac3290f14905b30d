"""Just past each limit the driver refuses at once, and names the limit."""

import numpy as np
import pytest

from streampe.abi import MAX_TENSOR_BYTES, descriptors
from streampe.driver import ConcatPE, Device, DeviceError, LogicalPE, SequenceExpandPE
from streampe.driver.operators import Form, Operand, sequences
from streampe.driver.operators.cutting import ConcatOp
from streampe.driver.planner import plan
from streampe.golden.rules.arguments import MAX_PARTS
from support.jobs.guarded import (
    ALIGNED,
    Spy,
    assert_same,
    check_every_operator,
    open_compiled,
    random_array,
)

TENSOR_LIMIT = "the limit of a tensor is 268,435,455"
GIB_4 = 1 << 32
READ = descriptors.Read(descriptors.Pattern(0, 1))


@pytest.fixture
def device():
    with open_compiled(memory_bytes=257 << 20) as device:
        yield device


def test_tensor_bytes(device):
    assert device.empty(MAX_TENSOR_BYTES, "u1").nbytes == MAX_TENSOR_BYTES
    for call in [
        lambda: device.empty(MAX_TENSOR_BYTES + 1, "u1"),
        lambda: device.empty(np.int32([1 << 16, 1 << 16]), "u1"),
        lambda: device.empty((1, 1, 1 << 24, 1), "u1", **ALIGNED),
        lambda: device.tensor(np.broadcast_to(np.float16(0), 1 << 27)),
        lambda: device.from_address(device.backend.memory_base, 1 << 25, "f8"),
    ]:
        with pytest.raises(ValueError, match=TENSOR_LIMIT):
            call()


def test_result_bytes(device):
    column, row = device.empty((1 << 14, 1), "u1"), device.empty((1, 1 << 14), "u1")
    started = device.backend.cycle
    for pe in [
        ConcatPE(device, inputs=[device.empty(1 << 20, "u1")] * 256),
        LogicalPE(device, op="or", x=column, y=row),
        SequenceExpandPE(device, x=row, y_lod=[[0, 1 << 14]]),
        SequenceExpandPE(device, x=row, y_lod=[[0, 1 << 18]]),  # 2^32 bytes
    ]:
        with pytest.raises(ValueError, match=TENSOR_LIMIT):
            pe.init()
    assert device.backend.cycle == started


def test_rank_and_extent(device):
    assert device.empty((1, 1, 1, 1, 0, MAX_TENSOR_BYTES), "u1").nbytes == 0
    with pytest.raises(ValueError, match="the limit is rank 1 to 6"):
        device.empty((1,) * 7, "u1")
    with pytest.raises(ValueError, match="the limit of an extent is 268,435,455"):
        device.empty((0, MAX_TENSOR_BYTES + 1), "u1")


def test_sequences(device, monkeypatch):
    x = device.empty((0, 1), "u1", lod=[[0, 0]])
    with pytest.raises(ValueError, match="the limit of a LoD is 4,194,304"):
        device.sequence_expand(x, [[0, sequences.MAX_SEQUENCES + 1]])
    monkeypatch.setattr(sequences, "MAX_SEQUENCES", 9)
    assert device.sequence_expand(x, [[0, 9]]).lod == [[0] * 10]


def test_list_size(device, monkeypatch):
    x = np.arange(3, dtype="u1")
    monkeypatch.setattr(descriptors, "MAX_LIST_BYTES", 4000)
    assert_same(device.concat([x] * 50), np.tile(x, 50))
    started = device.backend.cycle
    with pytest.raises(ValueError, match="the limit of a descriptor list is 4,000"):
        device.concat([x] * 500)
    assert device.backend.cycle == started


def test_the_last_byte_of_the_address_space():
    with open_compiled(memory_base=GIB_4 - 4096, memory_bytes=4096) as device:
        x, output = np.arange(9, dtype="u1"), device.from_address(GIB_4 - 9, 9, "u1")
        pe = ConcatPE(device, inputs=[device.tensor(x)], output=output)
        pe.apply()
        pe.dispatch()
        assert_same(output, x)
        for address in GIB_4 - 8, -1:
            with pytest.raises(ValueError, match="limit of the engine's 32-bit addresses"):
                device.from_address(address, 9, "u1")


def test_an_allocation_out_of_reach_is_refused():
    spy = Spy(open_compiled(memory_bytes=4096).backend)
    allocate = spy.simulator.allocate

    def high(nbytes):
        buffer = allocate(nbytes)
        buffer.address += GIB_4
        return buffer

    spy.allocate = high
    with Device(spy) as device, pytest.raises(DeviceError, match=r"32-bit addresses.* wider"):
        device.empty(1, "u1")


def test_both_sides_of_a_4_gib_boundary_work_and_nothing_crosses_it():
    with open_compiled(
        data_width=128, address_width=40, memory_base=GIB_4 - 256, memory_bytes=1 << 16
    ) as device:
        check_every_operator(device)
        assert device.from_address(GIB_4 - 2, 2, "u1").nbytes == 2
        with pytest.raises(ValueError, match="no tensor crosses a multiple of 4 GiB"):
            device.from_address(GIB_4 - 2, 3, "u1")

        addresses = iter([GIB_4 - 64, GIB_4 + 64])
        device.backend.allocate = lambda nbytes: device.backend.map(next(addresses), nbytes)
        assert device.empty(128, "u1").device_address == GIB_4 + 64


def test_what_is_too_large_is_refused_before_it_is_made(device):
    x = device.empty((2, 2), "u1")
    for call in [
        lambda: device.tensor(np.broadcast_to(np.ones((), ">f2"), (2**20, 2**20))),
        lambda: device.flip(np.broadcast_to(np.ones((), ">f2"), (2**20, 2**20))),
        lambda: device.tile(x, 10**20),
        lambda: device.upsample(x, [1, 10**12]),
        lambda: device.pad(x, 10**12, "wrap"),
        lambda: device.take(x, np.broadcast_to(0, (2**20, 2**20)), 0),
    ]:
        with pytest.raises(ValueError, match=TENSOR_LIMIT):
            call()


def test_parts(device):
    copy = descriptors.Step(descriptors.Operator.COPY, (READ,), descriptors.Write(READ.source))
    assert descriptors.MAX_LIST_BYTES * 2 // descriptors.list_bytes([copy] * 2) == MAX_PARTS
    x = device.empty(2**21, "u1")
    for call in [
        lambda: device.split(x, 2**21),
        lambda: device.concat([x[:1]] * 7_000_000),
        lambda: device.pad(x[:2], 10**7, "reflect"),
    ]:
        with pytest.raises(ValueError, match="the limit of an operator is 1,677,721"):
            call()


def test_a_job_that_has_no_room_for_scratch_memory_does_without(rng):
    planes = [random_array(rng, (2048, 1), "u1") for _ in range(20)]
    operation = ConcatOp([Operand.of(Form(x.shape, x.dtype)) for x in planes], 1).trace()
    (node,) = operation.nodes([Operand.of(operation.results[0].form)])
    with open_compiled(memory_bytes=84 << 10) as device:
        assert sum(space.nbytes for space in plan(node, device.parameters).scratch) > 4 << 10
        assert_same(device.concat(planes, 1), np.hstack(planes))
