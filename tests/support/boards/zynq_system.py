"""A simulated Zynq with its kernel, and perhaps PYNQ, for the unmodified back ends to open."""

import pytest

from streampe.driver import DeviceError, open_device
from support.boards.fake_kernel import FakeKernel
from support.boards.pynq_image import PynqImage
from support.boards.pynq_releases import VERSIONS
from support.boards.simulators import can_simulate
from support.boards.zynq_board import ZynqBoard, write_build

needs_simulator = pytest.mark.skipif(not can_simulate(), reason="needs a C++ compiler")


def with_pynq(*values, **options):
    """A test's parameters, marked because PYNQ has to be downloaded."""
    return pytest.param(*values, marks=[pytest.mark.verify], **options)


def refused(zynq, message, error=DeviceError, **options):
    """Require that opening fails with ``message``, and leaves the board as it was."""
    with pytest.raises(error, match=message):
        zynq.open(**options)
    assert zynq.board.history == [], zynq.board.history


class ZynqSystem:
    """``name`` is the back end, and ``bitstream`` a build for this board."""

    def __init__(self, name, folder, monkeypatch, family="zynq7000", version=VERSIONS[-1]):
        self.name, self.board = name, ZynqBoard(folder / "root", family)
        self.engine, self.cache = self.board.engine, self.board.cache
        self.kernel = FakeKernel(self.board, monkeypatch)
        self.image = PynqImage(self.kernel, monkeypatch, version) if name == "pynq" else None
        self.bitstream = write_build(folder / "build", family)
        self._devices = []

    @property
    def pynq(self):
        return self.image and self.image.pynq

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
