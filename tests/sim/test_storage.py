import numpy as np
import pytest

from streampe.driver import DeviceError
from streampe.sim.device.storage import Storage

BASE = 0x4000


@pytest.fixture
def storage():
    return Storage(4096, BASE, 32)


def test_a_buffer_is_a_view_of_memory_and_returns_once(storage):
    first, second = storage.allocate(100), storage.allocate(1)
    second.array[:] = 7
    assert (first.address, first.array.size, second.address) == (BASE, 100, BASE + 128)
    assert np.flatnonzero(storage.array).tolist() == [128]
    first.release()
    again = storage.allocate(128)
    first.release()
    assert (again.address, storage.allocate(1).address) == (BASE, BASE + 192)


def test_running_out_gives_the_sizes_and_the_remedy(storage):
    with pytest.raises(DeviceError, match=r"4,097 bytes .* of 4,096 .* more memory_bytes"):
        storage.allocate(4097)


def test_no_buffer_crosses_a_multiple_of_4_gib():
    storage = Storage(4096, (1 << 32) - 128, 40)
    assert [storage.allocate(n).address - (1 << 32) for n in (200, 128)] == [0, -128]


def test_wraps_any_contiguous_part_of_its_memory(storage):
    for buffer in storage.array[6:30].view(np.float16).reshape(3, 4), storage.array[6:30].data:
        wrapped = storage.wrap(buffer)
        assert (wrapped.address, wrapped.array.size) == (BASE + 6, 24)
    assert storage.map(BASE + 4090, 6).array.size == 6


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: s.wrap(np.zeros(4)), ValueError, "outside the simulated memory"),
        (lambda s: s.wrap(bytearray(4)), ValueError, "outside the simulated memory"),
        (lambda s: s.wrap([1]), TypeError, "must be an array, not list"),
        (lambda s: s.wrap(s.array[::2]), ValueError, "must be contiguous"),
        (lambda s: s.map(BASE - 1, 4), ValueError, "spans 0x4000..0x5000"),
        (lambda s: s.map(BASE + 4090, 7), ValueError, "cannot reach 7 bytes"),
        (lambda s: Storage(100, 0, 32), ValueError, "memory_bytes must be a multiple of 64"),
        (lambda s: Storage(128, 8, 32), ValueError, "memory_base must be a multiple of 64"),
        (lambda s: Storage(1 << 32, 64, 32), ValueError, "memory_bytes must be an integer from"),
    ],
)
def test_refuses_what_the_engine_cannot_reach(storage, call, error, message):
    with pytest.raises(error, match=message):
        call(storage)
