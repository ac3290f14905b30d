"""Arrays, guarded placements and an observing back end for the driver's tests."""

from collections import Counter

import numpy as np
import pytest

from streampe import golden
from streampe.abi.commands import COMPARE_TABLES
from streampe.driver import Device, open_device
from streampe.driver.backend import Backend, Buffer
from streampe.sim.fast.compiler import missing_tool
from support.boards.cache import Cache

DTYPES = ["float16", "bool", "int8", "uint8", "int16", "float32", "int32", "int64", "float64"]
DENSE, CHANNELS_LAST = {}, {"channels_last": True}
ALIGNED = {"channels_last": True, "aligned": True}
COMPARES = list(COMPARE_TABLES)
GUARD = 0xA5


def random_array(rng, shape, dtype="float16"):
    """Any bit pattern; a third are zero or only a sign bit, so that truth values vary."""
    dtype, shape = np.dtype(dtype), tuple(np.atleast_1d(shape))
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    unsigned = np.dtype(f"u{dtype.itemsize}")
    bits = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), unsigned).reshape(shape)
    sign = unsigned.type(1 << 8 * dtype.itemsize - 1)
    return np.where(rng.random(shape) < 0.33, bits & sign, bits).view(dtype)


def assert_same(got, want):
    got = got.numpy() if hasattr(got, "numpy") else got
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert got.tobytes() == want.tobytes()


def stored_bytes(array, channels_last=False, aligned=False):
    """What device memory must hold for ``array``, worked out without the driver."""
    if not channels_last:
        return array.tobytes()
    n, c, h, w = array.shape
    rows = np.zeros((n * h, w * c + (-w * c % 16 if aligned else 0)), array.dtype)
    rows[:, : w * c] = array.transpose(0, 2, 3, 1).reshape(n * h, w * c)
    return rows.tobytes()


def open_compiled(**options):
    """The compiled simulator. Tests that use it are too long for Amaranth's."""
    if missing := missing_tool():
        pytest.skip(missing)
    return open_device("cxxrtl", progress=False, **options)


def run(pe):
    assert pe.init() is True
    pe.apply()
    assert pe.dispatch() is True
    return pe


class Playground:
    """Places tensors at any byte of a simulator's memory, between guard bytes.

    ``check()`` compares all of the raw bytes: inputs, outputs, padding and guards.
    """

    def __init__(self, device, rng, size=1 << 16):
        self.device, self.rng, self._used = device, rng, 0
        self._block = device.empty(size, np.uint8)
        start = self._block.device_address - device.backend.memory_base
        self._raw = device.backend.memory[start : start + size]
        self._raw[:] = GUARD
        self._want = self._raw.copy()

    def output(self, want, **layout):
        data = np.frombuffer(stored_bytes(want, **layout), np.uint8)
        # Some tensors start just short of a 4 KiB boundary.
        gap = int(self.rng.integers(1, 40))
        if self.rng.random() < 0.1:
            gap += -(self._block.device_address + self._used + 48) % 4096
        start = self._used + gap
        self._used = start + len(data)
        self._want[start : self._used] = data
        self._last = slice(start, self._used)
        address = self._block.device_address + start
        return self.device.from_address(address, want.shape, want.dtype, **layout)

    def input(self, array, lod=None, **layout):
        tensor = self.changed(array, array, **layout)
        tensor.lod = lod
        return tensor

    def changed(self, before, after, **layout):
        tensor = self.output(after, **layout)
        self._raw[self._last] = np.frombuffer(stored_bytes(before, **layout), np.uint8)
        return tensor

    def expected_elements(self, tensor):
        """Return what the last tensor placed is to hold, as an array with that tensor's strides."""
        elements = self._want[self._last].view(tensor.dtype)
        if not tensor.channels_last or not tensor.size:
            return elements.reshape(tensor.shape)
        n, c, h, w = tensor.shape
        return elements.reshape(n, h, -1)[..., : w * c].reshape(n, h, w, c).transpose(0, 3, 1, 2)

    def expect(self, elements, values):
        """Change what is expected of a view of :meth:`expected_elements`."""
        offset = elements.ctypes.data - self._want.ctypes.data
        if values.size:
            np.ndarray(values.shape, values.dtype, self._want, offset, elements.strides)[...] = (
                values
            )

    def check(self):
        wrong = np.flatnonzero(self._raw != self._want)
        assert not wrong.size, f"{wrong.size} wrong bytes, the first at offset {wrong[0]}"


class Spy(Backend):
    """Logs each call to a simulator, and puts a write-back cache in front of its memory.

    With ``copied`` it is a plain copy instead, as at the near end of a serial link.
    """

    def __init__(self, simulator, copied=False):
        self.simulator, self.calls = simulator, Counter()
        self.abort_timeout = simulator.abort_timeout
        self.default_timeout = simulator.default_timeout
        self.cache = Cache(np.empty_like(simulator.memory), simulator.memory)
        self.live, self.closed, self.copied = set(), False, copied

    @property
    def accesses(self):
        return self.calls["read"] + self.calls["write"]

    def syncs(self):
        """Return the flushes and invalidations since the last call, by address."""
        found = {key: count for key, count in self.calls.items() if isinstance(key, tuple)}
        self.calls.clear()
        return found

    def read_register(self, offset):
        self.calls["read"] += 1
        return self.simulator.read_register(offset)

    def write_register(self, offset, value):
        self.calls["write"] += 1
        self.simulator.write_register(offset, value)

    def wait(self, timeout):
        done = self.simulator.wait(timeout)
        if not self.copied:
            self.cache.engine_ran()
        return done

    def allocate(self, nbytes):
        buffer = _CachedBuffer(self, self.simulator.allocate(nbytes))
        buffer.array[:] = ~buffer.array  # Its last owner left dirty lines.
        self.live.add(buffer.address)
        return buffer

    def wrap(self, buffer):
        offset = buffer.ctypes.data - self.cache.cpu.ctypes.data
        return self.map(self.simulator.memory_base + offset, buffer.nbytes)

    def map(self, address, nbytes):
        return _CachedBuffer(self, self.simulator.map(address, nbytes), borrowed=True)

    def close(self):
        self.closed = True
        self.simulator.close()


class _CachedBuffer(Buffer):
    def __init__(self, spy, inner, borrowed=False):
        self._spy, self._inner, self._borrowed, self.address = spy, inner, borrowed, inner.address
        self._span = inner.address - spy.simulator.memory_base, inner.array.size
        self.array, self.copied = spy.cache.cpu[self._span[0] : sum(self._span)], spy.copied

    def flush(self):
        self._spy.calls["flush", self.address] += 1
        if self.copied:
            self._inner.array[:] = self.array
        else:
            self._spy.cache.clean(*self._span)

    def invalidate(self):
        self._spy.calls["invalidate", self.address] += 1
        if self.copied:
            self.array[:] = self._inner.array
        else:
            self._spy.cache.invalidate(*self._span)

    def release(self):
        if not self._borrowed:
            self._spy.live.remove(self.address)
        self._inner.release()


def open_spied(copied=False):
    return Device(Spy(open_compiled(memory_bytes=1 << 20).backend, copied))


def check_every_operator(device):
    """One small case of each operator, through the one-call forms."""
    rng = np.random.default_rng(0)
    x, y = random_array(rng, (1, 3, 2, 5)), random_array(rng, (1, 1, 2, 5))
    rgb = device.tensor(x, channels_last=True)
    assert_same(device.concat([rgb, y], 1), golden.concat([x, y], 1))
    window = [0, 1, 0, 2], [1, 2, -1, 3]
    assert_same(device.crop(rgb, *window), golden.crop(x, *window))
    assert_same(device.slice(rgb, [3], [1], [9], [2]), x[..., 1::2])
    for part, want in zip(device.split(rgb, [1, -1], 1), (x[:, :1], x[:, 1:]), strict=True):
        assert_same(part, want)
    assert_same(device.logical_xor(x, y), golden.logical_xor(x, y))
    assert_same(device.less_than(x, 0.5), golden.less_than(x, 0.5))
    rows = x.reshape(6, 5)
    out = device.sequence_expand(device.tensor(rows, lod=[[0, 1, 4, 6]]), [[0, 2, 2, 3]])
    assert_same(out, rows[[0, 0, 4, 5]])
    assert out.lod == [[0, 1, 2, 4]]
