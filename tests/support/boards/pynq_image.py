"""A PYNQ image: PYNQ's own Python, over stand-ins for XRT, /dev/mem and the kernel's files."""

import ctypes
import errno
import importlib
import io
import os
import platform
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streampe.abi.zynq import ZYNQ_FAMILIES
from support.boards import pynq_releases
from support.boards.device_memory import DeviceMemory
from support.boards.dtbo import cells
from support.boards.fake_kernel import TREE
from support.boards.fake_xrt import FakeXrt
from support.boards.zynq_board import MEMORY_BYTES

MACHINES = {"zynq7000": "armv7l", "zynqmp": "aarch64"}

WIDTH_FIELDS = {
    "zynq7000": {0xF800_8000: 0b1, 0xF800_8014: 0b1},
    "zynqmp": {0xFD38_0000: 0b11, 0xFD38_0014: 0b11, 0xFD61_5000: 0b11 << 8},
}
"""The bits of each register that must be clear for the ports to match the engine."""

CLOCKS = {
    "zynq7000": SimpleNamespace(pll=0xF800_0108, multiplier=12, divisors=0xF800_0170, second=20),
    "zynqmp": SimpleNamespace(pll=0xFF5E_0020, multiplier=8, divisors=0xFF5E_00C0, second=16),
}
"""The I/O PLL's and the fabric clock's registers, and where their fields start (UG585, UG1087)."""

CRYSTALS = {
    "zynq7000": (50_000_000, "axi/slcr@f8000000/clkc@100", "ps-clk-frequency"),
    "zynqmp": (33_333_333, "pss_ref_clk", "clock-frequency"),
}


class PynqImage:
    """``pynq`` is the real package, imported afresh as by a new process on the board."""

    def __init__(self, kernel, monkeypatch, version):
        self._kernel, self._board = kernel, kernel.board
        self._folders = [str(pynq_releases.release(version)), str(pynq_releases.libraries())]
        self.is_root = self.can_map_ram = True
        self.at_load = None
        """The clock in Hz and whether the widths were right, as the last bitstream was loaded."""

        chip = ZYNQ_FAMILIES[self._board.family]
        kernel.add_uio("audio-codec-ctrl", 0x43C0_0000)
        kernel.add_uio("fabric", chip.control_base, cells(0, chip.interrupt, 4))
        kernel.put("/proc/device-tree/chosen", pynq_board="PYNQ")
        kernel.put("/etc/profile.d", **{"pynq_venv.sh": "", "xrt_setup.sh": ""})
        kernel.put("/usr/bin", xbutil="#!/bin/sh\necho 'Version: 2.13.0'")
        kernel.path("/usr/bin/xbutil").chmod(0o755)
        kernel.put("/home/xilinx")
        kernel.put("/lib/firmware")
        with kernel.path("/dev/mem").open("wb") as memory:
            memory.truncate(1 << 32)
        for address in WIDTH_FIELDS[chip.name]:
            self.poke(address, 0x1FFF)
        self.fit_crystal(CRYSTALS[chip.name][0])
        self.poke(CLOCKS[chip.name].divisors, 4 << 8 | 1 << CLOCKS[chip.name].second)
        self._board.on_doorbell = self._require_widths

        monkeypatch.chdir(kernel.path("/home/xilinx"))
        monkeypatch.setenv("XILINX_XRT", "/usr")
        monkeypatch.setenv("PATH", str(kernel.path("/usr/bin")), prepend=os.pathsep)
        for name in "XCL_EMULATION_MODE", "PYNQ_REMOTE_DEVICES":
            monkeypatch.delenv(name, raising=False)
        warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"pynq\.")
        # pytest.warns repeats a warning under another module's name, and xdist dies on one whose
        # class it cannot import.
        warnings.filterwarnings("ignore", ".*Deprecated in Pydantic", DeprecationWarning)
        self.xrt = FakeXrt(self._board)
        self.start_process()

    def start_process(self, *, patch_for_numpy_2=True):
        """Import PYNQ again. What it keeps in files stays."""
        for name in [name for name in sys.modules if name.partition(".")[0] == "pynq"]:
            del sys.modules[name]
        machine = MACHINES[self._board.family]
        libraries = {"libc.so.6": self.xrt.libc(), "libxrt_core.so": self.xrt.libxrt_core()}
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            patch.setattr(sys, "path", [*sys.path, *self._folders])
            for name in "pynqutils", "pynqmetadata.frontends", "cffi":
                importlib.import_module(name)
            patch.setattr(platform, "machine", lambda: machine)
            patch.setattr(os, "uname", lambda: SimpleNamespace(machine=machine))
            patch.setattr(os.path, "isfile", lambda name: self._rooted(name).is_file())
            patch.setattr(ctypes, "CDLL", lambda name: libraries[os.path.basename(name)])
            patch.setitem(sys.modules, "pyxrt", self.xrt.pyxrt())
            self.pynq = importlib.import_module("pynq")
        if patch_for_numpy_2 and hasattr(np.ndarray, "device"):
            # Images have numpy 1. In numpy 2 this name is taken, and read-only.
            self.pynq.buffer.PynqBuffer.device = None
        self._redirect(machine)

    def fit_crystal(self, hz, *, in_tree=True):
        """As the boot loader would, multiply the crystal to about 1 GHz."""
        family = self._board.family
        self._crystal_hz = hz
        self.poke(CLOCKS[family].pll, round(1e9 / hz) << CLOCKS[family].multiplier)
        _, node, name = CRYSTALS[family]
        self._kernel.put(f"{TREE}/{node}", **{name: cells(hz) if in_tree else b""})

    def peek(self, address):
        with self._kernel.path("/dev/mem").open("rb") as memory:
            return int.from_bytes(os.pread(memory.fileno(), 4, address), "little")

    def poke(self, address, value):
        with self._kernel.path("/dev/mem").open("r+b") as memory:
            os.pwrite(memory.fileno(), value.to_bytes(4, "little"), address)

    @property
    def clock_hz(self):
        clock = CLOCKS[self._board.family]
        pll_hz = self._crystal_hz * (self.peek(clock.pll) >> clock.multiplier & 0x7F)
        divisors = self.peek(clock.divisors)
        return pll_hz / (divisors >> 8 & 0x3F) / (divisors >> clock.second & 0x3F)

    @property
    def widths_match(self):
        fields = WIDTH_FIELDS[self._board.family].items()
        return not any(self.peek(address) & mask for address, mask in fields)

    def load_overlay(self, bitstream):
        """Load a design as its user would, and forget that it happened."""
        self.pynq.Bitstream(str(bitstream)).download()
        for address in WIDTH_FIELDS[self._board.family]:
            self.poke(address, 0)
        self._board.history.clear()

    def _require_widths(self):
        assert self.widths_match, "wrong port widths"

    def _rooted(self, name):
        name = str(name)
        is_kernels = name.startswith(("/sys/", "/proc/", "/dev/", "/lib/firmware"))
        return self._kernel.path(name) if is_kernels else Path(name)

    def _redirect(self, machine):
        """Rebind the names through which PYNQ's modules reach the machine."""
        server = self.pynq.pl_server
        server.global_state.STATE_DIR = str(self._kernel.path("/home/xilinx"))
        server.global_state.open = self.pynq.ps.open = self._open
        if (embedded := getattr(server, "embedded_device", None)) is None:
            return
        embedded.open, embedded.Path = self._open, self._rooted
        embedded.platform = SimpleNamespace(machine=lambda: machine)
        embedded.os = SimpleNamespace(
            **vars(os)
            | {
                "geteuid": lambda: 0 if self.is_root else 1000,
                "open": lambda name, flags: os.open(self._rooted(name), flags & ~os.O_SYNC),
            }
        )
        map_file = embedded.EmbeddedDevice.mmap
        embedded.EmbeddedDevice.mmap = lambda *arguments: self._map(map_file, *arguments)

    def _open(self, name, mode="r"):
        if not (mode == "w" and str(name).startswith("/sys/")):
            return self._rooted(name).open(mode)
        image = self

        class Attribute(io.StringIO):
            def __exit__(self, *exception):
                if name.endswith("/firmware"):
                    image.at_load = image.clock_hz, image.widths_match
                image._kernel.store(name, self.getvalue().encode())

        return Attribute()

    def _map(self, map_file, device, address, nbytes):
        """/dev/mem is a file, but for the engine's registers and the memory that it reaches."""
        offset = address - self._board.memory_base
        if 0 <= offset < MEMORY_BYTES:
            if not self.can_map_ram:
                raise PermissionError(errno.EPERM, "Operation not permitted")
            return DeviceMemory(self._board.engine.memory[offset:][:nbytes].view(np.uint32))
        words = map_file(device, address, nbytes)
        return self._board if address == self._board.control_base else words
