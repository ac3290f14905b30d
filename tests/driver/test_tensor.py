import copy
import gc
import weakref

import numpy as np
import pytest

from streampe.driver import ConcatPE, DeviceError, OutOfDeviceMemory
from support.jobs.guarded import (
    ALIGNED,
    CHANNELS_LAST,
    DENSE,
    DTYPES,
    assert_same,
    open_compiled,
    random_array,
    run,
    stored_bytes,
)

SIZE = 1 << 20


@pytest.fixture
def device():
    with open_compiled(memory_bytes=SIZE) as device:
        device.backend.memory[:] = 0xA5
        yield device


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def raw(device, tensor):
    return device.backend.memory[tensor.device_address - device.backend.memory_base :][
        : tensor.nbytes
    ]


@pytest.mark.parametrize("layout", [DENSE, CHANNELS_LAST, ALIGNED], ids=str)
def test_storage_order_and_padding(device, rng, layout):
    for dtype in DTYPES:
        x, y = (random_array(rng, (2, 3, 4, 7), dtype) for _ in range(2))
        tensor = device.tensor(x, **layout)
        assert (tensor.shape, tensor.dtype, tensor.lod, tensor.scale) == (x.shape, dtype, [], None)
        assert raw(device, tensor).tobytes() == stored_bytes(x, **layout)
        assert_same(tensor.view(), x.transpose(0, 2, 3, 1) if layout else x)
        assert tensor.numpy().flags.c_contiguous
        raw(device, tensor)[:] = 0xFF
        tensor.write(y)
        assert raw(device, tensor).tobytes() == stored_bytes(y, **layout)
        assert_same(np.asarray(tensor), y)


def test_an_empty_aligned_tensor_has_zero_padding(device):
    tensor = device.empty((1, 3, 2, 5), "i1", **ALIGNED)
    tensor.view()[...] = 1
    assert raw(device, tensor).tolist() == ([1] * 15 + [0]) * 2


def test_any_order_and_byte_order_is_taken(device):
    bits = np.uint16([[0x7C01, 0xFE55, 3], [0x8000, 1, 2]])
    for x in bits.astype(">u2").view(">f2"), np.asfortranarray(bits).view(np.float16):
        assert_same(device.tensor(x), bits.view(np.float16))
    assert_same(device.tensor(bits[::-1, ::2]), bits[::-1, ::2])


def test_numpy_copies_and_view_does_not(device):
    tensor = device.tensor(np.int8([1, 2]))
    before = tensor.numpy()
    tensor.view()[0] = 7
    assert (before.tolist(), tensor.numpy().tolist()) == ([1, 2], [7, 2])
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(tensor)


def test_a_refused_write_changes_nothing(device):
    tensor = device.tensor(np.int8([1, 2]))
    with pytest.raises(ValueError, match=r"array has shape \(1,\)"):
        tensor.write(np.int8([3]))
    with pytest.raises(TypeError, match="array has type float64"):
        tensor.write([3.0, 4.0])
    assert tensor.numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((2, 2), CHANNELS_LAST, ValueError, "channels_last needs rank 4"),
        ((1, 1, 1, 1), {"aligned": True}, ValueError, "needs channels_last"),
        ((1, 1, 1, 1), {"channels_last": "no"}, TypeError, "channels_last must be True or False"),
        ((2, -1), {}, ValueError, "negative extent"),
        ((2, 2), {"dtype": "O"}, TypeError, "dtype must be bool, an integer or a float"),
        ((2, 2), {"dtype": None}, TypeError, "not None"),
        ((2, 2), {"dtype": "fp16"}, TypeError, "not 'fp16'"),
        ((2, 2), {"lod": [[0, 3]]}, ValueError, "lod must end at the number of rows, 2"),
        ((2, 2), {"lod": [0, 2]}, TypeError, "lod must be a list of levels"),
        ((2, 2), {"scale": 0.5}, TypeError, "scale must be a pair"),
        ((2, 2), {"scale": (float("nan"), 1)}, ValueError, "scale must hold no"),
    ],
)
def test_bad_arguments(device, shape, options, error, message):
    with pytest.raises(error, match=message):
        device.empty(shape, **{"dtype": "f2"} | options)


def test_the_lod_is_the_tensors_own(device):
    lod = [[0, 1, 2]]
    tensor = device.empty((2, 1), "f2", lod=lod)
    lod[0][1] = 2
    assert tensor.lod == [[0, 1, 2]]


def test_wrapped_memory_is_shared_and_may_be_an_output(device, rng):
    x = random_array(rng, (1, 3, 2, 4))
    frame = device.backend.allocate(x.nbytes).array.view(np.float16).reshape(1, 2, 4, 3)
    target = device.backend.allocate(200).array
    frame[...] = x.transpose(0, 2, 3, 1)
    source = device.wrap(frame, channels_last=True)
    output = device.wrap(target[3:], (1, 6, 2, 4), np.float16, channels_last=True)
    assert source.shape == x.shape and np.shares_memory(source.view(), frame)
    run(ConcatPE(device, inputs=[source, source], output=output, axis=1))
    want = stored_bytes(np.concatenate([x, x], 1), channels_last=True)
    assert target.tobytes() == (b"\xa5" * 3 + want).ljust(200, b"\xa5")

    address = source.device_address
    del source
    gc.collect()
    assert device.empty(4, "u1").device_address > address


def test_memory_that_cannot_be_used_is_refused(device):
    inside, base = device.backend.memory[:64], device.backend.memory_base
    for call, error, message in [
        (lambda: device.wrap(np.zeros(4)), ValueError, "cannot reach"),
        (lambda: device.wrap([1, 2]), TypeError, "buffer must be an array"),
        (lambda: device.wrap(inside[::2]), ValueError, "contiguous"),
        (lambda: device.wrap(inside, 33, "f2"), ValueError, "buffer has 64 bytes.* takes 66"),
        (lambda: device.wrap(inside.view(">f2")), TypeError, "byte-swapped"),
        (lambda: device.wrap(inside.reshape(1, 2, 2, 16), **ALIGNED), ValueError, "shape must be"),
        (lambda: device.from_address(base - 1, 2, "u1"), ValueError, "cannot reach"),
        (lambda: device.from_address(base + SIZE - 1, 2, "u1"), ValueError, "cannot reach"),
        (lambda: device.from_address(float(base), 2, "u1"), TypeError, "address must be"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_read_only_buffer_is_no_output(device):
    buffer = device.backend.allocate(8).array[:]
    buffer.flags.writeable = False
    tensor = device.wrap(buffer)
    assert device.concat([tensor]).numpy().tolist() == [0xA5] * 8
    with pytest.raises(ValueError, match="output wraps a read-only buffer"):
        ConcatPE(device, inputs=[device.empty(8, "u1")], output=tensor).init()
    with pytest.raises(ValueError, match="read-only"):
        tensor.write(buffer)
    assert not tensor.view().flags.writeable


def test_dropped_tensors_and_pes_free_their_memory_at_once(device, no_collector):
    x = np.ones(100, np.float16)
    device.logical_not(device.concat([x, x]))
    run(ConcatPE(device, inputs=[device.tensor(x)]))
    assert device.backend.allocate(SIZE).address == device.backend.memory_base


@pytest.mark.parametrize(
    "alias",
    [
        lambda device, tensor: tensor.view()[1:][::2],
        lambda device, tensor: device.wrap(tensor.view()[1:]),
        lambda device, tensor: device.from_address(tensor.device_address + 3, 2, "u1"),
    ],
)
def test_an_alias_keeps_the_memory(device, no_collector, alias):
    held = alias(device, device.empty(64, "u1"))
    assert device.empty(64, "u1").device_address == device.backend.memory_base + 64
    del held
    assert device.empty(64, "u1").device_address == device.backend.memory_base


def test_running_out_gives_the_sizes_and_collects_cycles_first(device, no_collector):
    cycle = [device.empty(SIZE - 4096, "u1")]
    cycle.append(cycle)
    with pytest.raises(OutOfDeviceMemory, match=r"5,000 bytes are needed, but 4,096 of 1,048,576"):
        device.empty(5000, "u1")
    del cycle
    assert device.empty(5000, "u1").nbytes == 5000


def test_a_closed_device_says_so_and_keeps_its_stats(device):
    tensor = device.tensor(np.int8([1, 2]))
    pe, view = run(ConcatPE(device, inputs=[tensor])), tensor.view()
    device.close()
    for call in tensor.numpy, tensor.flush, pe.apply, pe.dispatch, lambda: device.empty(1, "u1"):
        with pytest.raises(DeviceError, match="the device is closed"):
            call()
    assert view.tolist() == [1, 2]
    assert device.stats.write_beats == 1


def test_a_wrapped_subclass_is_held_itself(device):
    class Owner(np.ndarray):
        pass

    buffer = device.backend.memory[:8].view(Owner)
    alive, tensor = weakref.ref(buffer), device.wrap(buffer)
    del buffer
    assert alive() is not None
    del tensor
    assert alive() is None
