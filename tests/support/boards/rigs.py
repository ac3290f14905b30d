"""A simulated board, set up so that the unmodified back ends can open it."""

import numpy as np
import pytest

from streampe.driver import ConcatPE, open_device
from support.boards.fake_kernel import FakeKernel
from support.boards.fake_pynq import VERSIONS, FakePynq
from support.boards.simulators import can_simulate
from support.boards.zynq_board import Board, write_build

needs_simulator = pytest.mark.skipif(not can_simulate(), reason="needs a C++ compiler")


class Rig:
    """``name`` is the back end, and ``bitstream`` a build for this board."""

    def __init__(self, name, folder, monkeypatch, family="zynq7000", version=VERSIONS[-1]):
        self.name, self.board = name, Board(folder / "root", family)
        self.engine, self.cache = self.board.engine, self.board.cache
        self.kernel = FakeKernel(self.board, monkeypatch)
        self.pynq = FakePynq(self.kernel, monkeypatch, version) if name == "pynq" else None
        self.bitstream = write_build(folder / "build", family)
        self._devices = []

    def open(self, **options):
        return self.attach(**{"bitstream": self.bitstream} | options)

    def attach(self, **options):
        self._devices.append(open_device(self.name, **options))
        return self._devices[-1]

    def close(self):
        self.engine.thaw()
        for device in self._devices:
            device.close()
        self.engine.close()


def noise(rng, *shape, dtype=np.float16):
    count = int(np.prod(shape))
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype).reshape(shape)


class Doubler:
    """A planned concat of a tensor with itself, for tests that need some run."""

    def __init__(self, device, rng, rows=8, x=None, output=None):
        self.rng = rng
        self.x = x or device.tensor(noise(rng, rows, 6))
        self.pe = ConcatPE(device, inputs=[self.x] * 2, axis=1, output=output)
        self.pe.apply()
        self.output = self.pe.param.output

    def works(self):
        """Run on new data, and return whether the result is right."""
        frame = noise(self.rng, *self.x.shape)
        self.x.write(frame)
        self.pe.dispatch()
        return self.output.numpy().tobytes() == doubled(frame)


def doubled(array):
    return np.hstack([np.asarray(array)] * 2).tobytes()
