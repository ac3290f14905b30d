"""Memory behind /dev/mem, which takes only aligned words and single bytes."""

from itertools import product

import numpy as np
import pytest

from streampe.driver.boards.uncached import UncachedBuffer
from support.boards.device_memory import DeviceMemory


@pytest.fixture
def memory(rng):
    return rng.integers(0, 256, 64, np.uint8)


def buffer_in(memory, address, nbytes):
    def map_words(start, length):
        return DeviceMemory(memory[start : start + length].view(np.uint32))

    return UncachedBuffer(address, nbytes, map_words)


def test_every_alignment_crosses_whole_and_leaves_its_neighbours_alone(memory):
    for address, nbytes in product(range(4, 9), range(1, 22)):
        buffer, span = buffer_in(memory, address, nbytes), slice(address, address + nbytes)
        buffer.invalidate()
        assert buffer.array.tobytes() == memory[span].tobytes()

        buffer.array[:] ^= 0xFF
        memory[[address - 1, address + nbytes]] += 1
        expected = memory.copy()
        expected[span] = buffer.array
        buffer.flush()
        assert memory.tobytes() == expected.tobytes()


def test_a_flush_keeps_what_another_master_wrote_and_a_publish_does_not(memory):
    buffer = buffer_in(memory, 2, 30)
    buffer.invalidate()
    buffer.array[6:10] = 7
    memory[12:] ^= 0xFF
    expected = memory.copy()
    expected[8:12] = 7
    buffer.flush()
    assert memory.tobytes() == expected.tobytes()
    buffer.publish()
    assert memory[2:32].tobytes() == buffer.array.tobytes() != expected[2:32].tobytes()


def test_the_stand_in_refuses_a_contiguous_copy(memory):
    mapped = DeviceMemory(memory)
    with pytest.raises(AssertionError, match="SIGBUS"):
        memory[:7] = mapped[7:14]
    with pytest.raises(AssertionError, match="SIGBUS"):
        mapped[:7] = memory[7:14]
