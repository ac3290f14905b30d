"""On a board's DDR, large tensors start in different banks."""

import numpy as np

from streampe.driver import open_device
from support.hdl.puppet import needs_compiler

pytestmark = needs_compiler

LARGE = 1 << 18


def bank(tensor):
    return tensor.device_address // 2048 % 8


def test_a_large_tensor_takes_the_bank_that_fewest_live_ones_have():
    with open_device("sim", board="pynq_z2", progress=False) as device:
        tensors = [device.tensor(np.full(LARGE, n, np.uint8)) for n in range(4)]
        assert [bank(tensor) for tensor in tensors] == [0, 4, 2, 6]
        del tensors[2]
        tensors.append(device.copy(tensors[1]))
        assert bank(tensors[-1]) == 2
        assert [np.unique(tensor.numpy()).tolist() for tensor in tensors] == [[0], [1], [3], [1]]


def test_a_tensor_may_still_fill_the_memory():
    with open_device("sim", board="pynq_z2", memory_bytes=LARGE, progress=False) as device:
        assert device.empty(LARGE, np.uint8).device_address == device.backend.memory_base


def test_the_default_memory_has_no_banks_to_avoid():
    with open_device("sim", progress=False) as device:
        first, second = (device.empty(LARGE, np.uint8) for _ in range(2))
        assert second.device_address - first.device_address == LARGE
