"""Seeded chains of indexing, transposing, reshaping and broadcasting, beside numpy's."""

from math import prod

import numpy as np
import pytest

from streampe.driver.operators import Draw
from support.jobs.guarded import ALIGNED, CHANNELS_LAST, DENSE, Playground, assert_same


def disturb(device, draw):
    device.backend.configure(
        stall=draw.pick([0, 0, 0.1, 0.5]),
        read_latency=draw.pick([1, 3, 30]),
        write_latency=draw.pick([1, 20]),
        jitter=draw.pick([0, 0, 25]),
        seed=draw.number(0, 1 << 30),
    )


def random_index(draw, shape):
    def item(size):
        if size and draw.chance(0.15):
            return draw.number(-size, size - 1)
        step = draw.pick([None, None, 1, 2, 3, -1, -1, -2, 1 << 70])
        if draw.chance(0.1):
            return slice(*(draw.number(-size - 2, size + 2) for _ in range(2)), step)
        low = draw.pick([None, draw.number(0, size // 3)])
        high = draw.pick([None, size + 5, draw.number(size - size // 3, size)])
        return slice(low, high, step) if (step or 1) > 0 else slice(high, low, step)

    key = [item(size) for size in shape]
    first = draw.number(0, len(key))
    key = draw.pick([key, key[:first], [*key[:first], ..., *key[first + draw.number(0, 2) :]]])
    if len(shape) < 6 and draw.chance(0.2):
        key.insert(draw.number(0, len(key)), None)
    return tuple(key)


def random_shape(draw, shape):
    """Return another shape of the same size: axes merged, split, or dealt out anew."""
    shape = list(shape)
    for _ in range(draw.number(1, 3)):
        at = draw.number(0, len(shape) - 1)
        if len(shape) == 6 or draw.chance(0.5):
            shape[at : at + 2] = [prod(shape[at : at + 2])]
        else:
            part = draw.pick([n for n in range(1, 10) if shape[at] % n == 0])
            shape[at : at + 1] = [part, shape[at] // part][:: draw.pick([1, -1])]
    if prod(shape) and draw.chance(0.3):
        shape[draw.number(0, len(shape) - 1)] = -1
    return shape


def next_view(draw, tensor, array):
    """Take the same view of a tensor and of an array with the same strides."""
    kind = draw.pick(["index", "index", "transpose", "reshape", "broadcast"])
    if kind == "index":
        key = random_index(draw, array.shape)
        kept = array[key if ... in key else (*key, ...)]
        return tensor[key], kept if kept.ndim else kept[None]
    if kind == "transpose":
        axes = draw.pick([[], *[draw.permutation(array.ndim)] * 3])
        return tensor.transpose(*axes), array.transpose(*axes)
    if kind == "broadcast" and array.size < 500:
        shape = [draw.number(1, 2) if size == 1 else size for size in (1, *array.shape)][-6:]
        return tensor.broadcast_to(shape), np.broadcast_to(array, shape)
    shape = random_shape(draw, array.shape)
    reshaped = array.reshape(shape)
    if not array.size or np.may_share_memory(reshaped, array):
        return tensor.reshape(shape), reshaped
    with pytest.raises(ValueError, match=r"device\.reshape"):
        tensor.reshape(shape)
    return tensor, array


def view_chain_job(device, seed):
    """The host and the engine read a view as numpy does, and write its elements and no others."""
    draw = Draw(seed, size=600)
    disturb(device, draw)
    values = draw.array()
    layout = draw.pick([DENSE, CHANNELS_LAST, ALIGNED]) if values.ndim == 4 else DENSE
    ground = Playground(device, draw.rng, 16 * values.nbytes + 4200)
    tensor = ground.input(values, **layout)
    array = ground.expected_elements(tensor)
    for _ in range(draw.number(1, 5)):
        tensor, array = next_view(draw, tensor, array)

    assert (tensor.ndim, tensor.size, len(tensor)) == (array.ndim, array.size, len(array))
    assert_same(tensor, array)
    assert_same(device.copy(tensor), array)
    new = draw.array(array.shape)
    if any(size > 1 and not step for size, step in zip(array.shape, array.strides)) and array.size:
        with pytest.raises(ValueError, match="elements coincide"):
            device.copy(new, out=tensor)
    else:
        if draw.chance(0.8):
            device.copy(new, out=tensor)
        else:
            tensor.write(new)
        ground.expect(array, new)
    ground.check()
