"""The calls of the ``pynq`` package that the driver makes, as each release behaves."""

import ctypes
import os
import sys
import warnings
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from streampe.abi.bitstream import Bitstream as BitFile
from streampe.driver.arena import Arena
from streampe.driver.errors import OutOfDeviceMemory
from support.boards.zynq_board import MEMORY_BYTES

VERSIONS = ["3.0.1", "3.1.2", "4.0.0"]
PAGE = 4096
PLL_MHZ = 1000

WIDTH_FIELDS = {
    "zynq7000": {0xF800_8000: 0b1, 0xF800_8014: 0b1},
    "zynqmp": {0xFD38_0000: 0b11, 0xFD38_0014: 0b11, 0xFD61_5000: 0b11 << 8},
}
"""The bits of each register that must be clear for the ports to match the engine."""


class PynqBuffer(np.ndarray):
    """A view, and a copy too, takes its address from its distance to the array it came from."""

    def __array_finalize__(self, parent):
        self.device_address = None
        if getattr(parent, "device_address", None) is not None:
            self.device_address = parent.device_address + self.ctypes.data - parent.ctypes.data
            self.pynq, self.bo = parent.pynq, parent.bo

    def flush(self):
        self.pynq.board.cache.clean(*self._synced())

    def invalidate(self):
        self.pynq.board.cache.invalidate(*self._synced())

    def freebuffer(self):
        self.freed = True
        self.free()

    def _synced(self):
        assert self.bo in self.pynq.live, "a freed buffer was used"
        if self.pynq.__version__.startswith("3.0"):
            return self.device_address - self.pynq.board.memory_base, self.nbytes
        return self.bo


class _Clocks:
    def __init__(self, pynq):
        self._pynq, self._divisor = pynq, 4

    @property
    def fclk0_mhz(self):
        return round(PLL_MHZ / self._divisor, 6)

    @fclk0_mhz.setter
    def fclk0_mhz(self, mhz):
        self._pynq.require_root()
        self._pynq.board.history.append("clock")
        self._divisor = round(PLL_MHZ / mhz)
        if abs(self.fclk0_mhz - mhz) > mhz / 100:
            warnings.warn("Setting frequency to the closest possible value", stacklevel=1)


class FakePynq:
    """Stands in ``sys.modules``, and adds the image's UIO device to ``kernel``."""

    def __init__(self, kernel, monkeypatch, version=VERSIONS[-1]):
        self.__version__, self.board, self._kernel = version, kernel.board, kernel
        self.is_root = self.has_xrt = self.is_local = self.can_map_ram = True
        self.downloaded = False
        self.Clocks, self.Device = _Clocks(self), self
        self.settings = dict.fromkeys(WIDTH_FIELDS[self.board.family], 0x1FFF)
        self.live = set()
        """Each allocation, as (offset, nbytes)."""
        self._arena = Arena(MEMORY_BYTES)
        self.board.on_doorbell = self._require_widths
        kernel.add_uio("audio-codec-ctrl", 0x43C0_0000)
        kernel.add_uio("fabric", self.board.control_base)
        monkeypatch.setitem(sys.modules, "pynq", self)

    @property
    def active_device(self):
        if not self.has_xrt:
            raise RuntimeError("No Devices Found")
        return SimpleNamespace(has_capability=lambda name: self.is_local)

    def load_overlay(self, image):
        """Do what a user's own ``pynq.Overlay`` would, and forget that it happened."""
        self.downloaded = self._kernel.load(image)
        self.settings = dict.fromkeys(self.settings, 0)
        self.board.history.clear()

    def Bitstream(self, name):
        assert isinstance(name, str) and os.path.isabs(name)

        def download():
            content = Path(name).read_bytes()
            image = content if name.endswith(".bin") else BitFile.parse(content).to_bin()
            if not self._kernel.load(image):
                raise OSError(110, "Connection timed out")
            self.downloaded = True

        return SimpleNamespace(download=download)

    def MMIO(self, address, length=4):
        self.require_root()
        offset = address - self.board.memory_base
        if address == self.board.control_base:
            return SimpleNamespace(array=self.board)
        if 0 <= offset <= MEMORY_BYTES - length and self.can_map_ram:
            return SimpleNamespace(array=self.board.engine.memory[offset:][:length].view("u4"))
        if address not in self.settings:
            raise PermissionError(1, "Operation not permitted")

        def write(offset, value):
            assert type(value) is int and value >= 0
            self.board.history.append("width")
            self.settings[address + offset] = value

        return SimpleNamespace(read=lambda offset: self.settings[address + offset], write=write)

    def allocate(self, shape, dtype="u4", cacheable=False):
        assert cacheable, "buffers must be cached"
        if not self.downloaded:
            raise RuntimeError("Overlay is not downloaded")
        nbytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        nbytes += -nbytes % PAGE
        try:
            block = self._arena.allocate(nbytes), nbytes
        except OutOfDeviceMemory:
            raise RuntimeError("Allocate failed: 4294967295") from None
        mapping = (ctypes.c_char * nbytes).from_buffer(self.board.cache.cpu, block[0])
        buffer = PynqBuffer(shape, dtype, buffer=mapping)
        buffer.pynq, buffer.bo, buffer.freed = self, block, False
        buffer.device_address = self.board.memory_base + block[0]
        buffer.free = weakref.finalize(buffer, self._free, block)
        self.live.add(block)
        return buffer

    def _free(self, block):
        self.live.remove(block)
        self._arena.free(block[0])

    def require_root(self):
        if not self.is_root:
            raise OSError("Root permissions required.")

    def _require_widths(self):
        fields = WIDTH_FIELDS[self.board.family].items()
        assert not any(self.settings[at] & mask for at, mask in fields), "wrong port widths"
