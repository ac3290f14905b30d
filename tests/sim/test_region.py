import mmap

import numpy as np
import pytest

from streampe.driver import DeviceError, open_device
from streampe.sim.device.region import blank_region

BASE = 0x4000


@pytest.fixture
def region():
    return blank_region(4096, BASE, 32)


def test_a_buffer_is_a_view_of_memory_and_returns_once(region):
    first, second = region.allocate(100), region.allocate(1)
    second.array[:] = 7
    assert (first.address, first.array.size, second.address) == (BASE, 100, BASE + 128)
    assert np.flatnonzero(region.array).tolist() == [128]
    first.release()
    again = region.allocate(128)
    first.release()
    assert (again.address, region.allocate(1).address) == (BASE, BASE + 192)


def test_running_out_gives_the_sizes_and_the_remedy(region):
    with pytest.raises(DeviceError, match=r"4,097 bytes .* of 4,096 .* more memory_bytes"):
        region.allocate(4097)


def test_no_buffer_crosses_a_multiple_of_4_gib():
    region = blank_region(4096, (1 << 32) - 128, 40)
    assert [region.allocate(n).address - (1 << 32) for n in (200, 128)] == [0, -128]


def test_wraps_any_contiguous_part_of_its_memory(region):
    for buffer in region.array[6:30].view(np.float16).reshape(3, 4), region.array[6:30].data:
        wrapped = region.wrap(buffer)
        assert (wrapped.address, wrapped.array.size) == (BASE + 6, 24)
    assert region.map(BASE + 4090, 6).array.size == 6


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: s.wrap(np.zeros(4)), ValueError, "outside the device's memory"),
        (lambda s: s.wrap(bytearray(4)), ValueError, "outside the device's memory"),
        (lambda s: s.wrap([1]), TypeError, "must be an array, not list"),
        (lambda s: s.wrap(s.array[::2]), ValueError, "must be contiguous"),
        (lambda s: s.map(BASE - 1, 4), ValueError, "lies at 0x4000..0x5000"),
        (lambda s: s.map(BASE + 4090, 7), ValueError, "cannot reach 7 bytes"),
        (lambda s: blank_region(100, 0, 32), ValueError, "memory_bytes must be a multiple of 64"),
        (lambda s: blank_region(128, 8, 32), ValueError, "memory_base must be a multiple of 64"),
        (
            lambda s: blank_region(1 << 32, 64, 32),
            ValueError,
            "memory_bytes must be an integer from",
        ),
    ],
)
def test_refuses_what_the_engine_cannot_reach(region, call, error, message):
    with pytest.raises(error, match=message):
        call(region)


@pytest.mark.parametrize(
    "make", [bytearray, lambda n: mmap.mmap(-1, n), lambda n: np.zeros((2, n // 4), np.float16)]
)
def test_the_engine_works_in_memory_that_the_caller_supplies(make):
    memory = make(1 << 16)
    mine = np.frombuffer(memory, np.uint8)
    mine[-3:] = 0, 5, 0
    with open_device("sim", memory=memory, memory_base=BASE) as device:
        result = device.logical_not(device.from_address(BASE + (1 << 16) - 3, [3], np.uint8))
        assert result.numpy().tolist() == [1, 0, 1]
        assert np.shares_memory(result.view(), mine)
        assert device.backend.wrap(mine[128:192]).address == BASE + 128


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"memory": bytes(64)}, ValueError, "memory must be writable"),
        ({"memory": 4096}, TypeError, "memory must be a contiguous buffer.* int is not"),
        ({"memory": np.zeros(256)[::2]}, ValueError, "memory must be a contiguous buffer"),
        ({"memory": bytearray(100)}, ValueError, "size of memory must be a multiple of 64"),
        ({"memory": bytearray(128), "memory_base": 2**32 - 64}, ValueError, "from 64 to 64"),
        ({"memory": bytearray(64), "memory_bytes": 64}, ValueError, "not both"),
    ],
)
def test_unfit_memory_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        open_device("sim", **options)
