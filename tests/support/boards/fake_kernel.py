"""The kernel's files on a board: ordinary files in a folder, and the drivers behind some."""

import errno
import mmap
import os
import shutil
import sys

import numpy as np

from streampe.driver.boards import kernel
from support.boards.zynq_board import MEMORY_BYTES

MANAGER = "/sys/class/fpga_manager/fpga0"
OVERLAYS = "/sys/kernel/config/device-tree/overlays"
MANAGER_NAMES = {"zynq7000": "Xilinx Zynq FPGA Manager", "zynqmp": "Xilinx ZynqMP FPGA Manager"}
OWN_BUFFER_BYTES = MEMORY_BYTES // 2
"""The overlay's u-dma-buf is the first half of memory; the rest is for other accelerators."""


def _error(code):
    return OSError(code, os.strerror(code))


class FakeKernel:
    """Takes over ``driver.boards.kernel``. Opening, locking and reading files stay real."""

    def __init__(self, board, monkeypatch):
        self.board = board
        self.modules = {"uio_pdrv_genirq", "u-dma-buf"}
        self.has_contiguous_memory = self.interrupt_is_wired = self.uio_has_interrupt = True
        self.forbidden = set()
        """Files that this user may not open."""
        self.unmasks = self.spurious_events = 0
        self._buffers = {}
        self._unmasked, self._events, self._events_seen = True, 0, {}
        board.on_clock = self._sample_interrupt

        for name in "/run/lock", "/dev", "/proc/self", OVERLAYS:
            self.path(name).mkdir(parents=True)
        self.put(
            "/proc/self",
            maps="00400000-00401000 r-xp 00000000 b3:02 7  /usr/bin/a b\n"
            "00500000-00501000 rw-p 00000000 00:00 0",
        )
        self.put("/proc", meminfo="MemTotal: 500000 kB\nCmaTotal:  131072 kB\nCmaFree:  2048 kB")
        self.put(MANAGER, name=MANAGER_NAMES[board.family], state="unknown", flags="1", firmware="")
        if board.family == "zynq7000":
            self.put("/sys/devices/soc0", soc_id="0x7")

        self._real_open, self._real_write = kernel.File.__init__, kernel.File.write
        monkeypatch.setattr(kernel, "ROOT", board.root)
        monkeypatch.setattr(kernel, "make_directory", self._make_directory)
        monkeypatch.setattr(kernel, "remove_directory", lambda name: shutil.rmtree(self.path(name)))
        for method, stand_in in {
            "__init__": self._open,
            "write": self._write,
            "read": self._read_uio,
            "map_words": self._map_uio,
        }.items():
            monkeypatch.setattr(kernel.File, method, lambda *a, call=stand_in: call(*a))
        monkeypatch.setattr(kernel.File, "map_bytes", lambda file, _: self.map_buffer(file.name))

    def path(self, name):
        return self.board.root / name.lstrip("/")

    def put(self, directory, **attributes):
        self.path(directory).mkdir(parents=True, exist_ok=True)
        for name, value in attributes.items():
            self.path(f"{directory}/{name}").write_text(f"{value}\n")

    def add_uio(self, name, address):
        node = f"uio{len(list(self.path('/dev').glob('uio*')))}"
        self.put(f"/sys/class/uio/{node}", name=name)
        self.put(f"/sys/class/uio/{node}/maps/map0", addr=f"{address:#010x}")
        self.path(f"/dev/{node}").touch()

    def add_buffer(self, name, offset, nbytes):
        self._buffers[name] = offset, nbytes
        address = f"{self.board.memory_base + offset:#018x}"
        attributes = {"phys_addr": address, "size": nbytes, "sync_for_cpu": 0, "sync_for_device": 0}
        self.put(f"/sys/class/u-dma-buf/{name}", **attributes)
        self.path(f"/dev/{name}").touch()

    def add_overlay_devices(self):
        if "uio_pdrv_genirq" in self.modules:
            self.add_uio("streampe", self.board.control_base)
        if "u-dma-buf" in self.modules:
            self.put("/sys/module/u_dma_buf")
            if self.has_contiguous_memory:
                self.add_buffer("streampe-buffer", 0, OWN_BUFFER_BYTES)

    def load(self, image):
        """Load a .bin as the FPGA manager does; return whether the FPGA took it."""
        loaded = self.board.load(image)
        self.put(MANAGER, state="operating" if loaded else "write complete error")
        return loaded

    def map_buffer(self, device):
        """Map a u-dma-buf device afresh, and list the mapping in /proc/self/maps."""
        offset, nbytes = self._buffers[device.removeprefix("/dev/")]
        with self.board.cached_file.open("r+b") as file:
            array = np.frombuffer(mmap.mmap(file.fileno(), nbytes, offset=offset), np.uint8)
        start = array.ctypes.data
        with self.path("/proc/self/maps").open("a") as maps:
            print(
                f"{start:x}-{start + nbytes:x} rw-s 00000000 00:06 9  {self.path(device)}",
                file=maps,
            )
        return array

    def _make_directory(self, name):
        self._require_permission(name)
        fresh = name.startswith(OVERLAYS) and not self.path(name).exists()
        self.put(name, **({"path": "", "status": "unapplied"} if fresh else {}))

    def _require_permission(self, name):
        if name in self.forbidden:
            raise PermissionError(errno.EACCES, "Permission denied", name)

    def _open(self, file, name, flags=os.O_RDWR):
        self._require_permission(name)
        assert not flags & os.O_SYNC, "buffers must be cached"
        self._real_open(file, name, flags)
        self._events_seen[file] = self._events

    def _write(self, file, content):
        assert not file._file.closed
        directory, _, attribute = file.name.rpartition("/")
        if file.name.startswith("/dev/uio"):
            self._unmask(content)
        elif attribute.startswith("sync_for_"):
            self._sync(directory.rpartition("/")[2], attribute, int(content, 0))
        elif file.name == f"{MANAGER}/firmware":
            assert self.path(f"{MANAGER}/flags").read_text().strip() == "0", "a partial load"
            if not self.load(self._firmware(content.decode())):
                raise _error(errno.ETIMEDOUT)
        elif directory.startswith(OVERLAYS) and attribute == "path":
            assert self._firmware(content.decode()).startswith(b"an overlay")
            if self.load(self._firmware("streampe.bin")):  # A failure is not reported.
                self.board.history.append("overlay")
                self.put(directory, path=content.decode(), status="applied")
                self.add_overlay_devices()
        else:
            self._real_write(file, content)

    def _firmware(self, name):
        return self.path(f"/lib/firmware/{name}").read_bytes()

    def _sync(self, name, attribute, command):
        start, size = self._buffers[name]
        offset, nbytes, direction = command >> 32, command & 0xFFFF_FFF0, command >> 2 & 3
        if command >> 1 == 0:
            offset, nbytes = 0, size
        if offset + nbytes > size:
            raise _error(errno.EINVAL)
        # Both ways would be right too, but does more work on the cache than is needed.
        assert direction == (1 if attribute == "sync_for_device" else 2)
        if attribute == "sync_for_device":
            self.board.cache.clean(start + offset, nbytes)
        else:
            self.board.cache.invalidate(start + offset, nbytes)

    def _map_uio(self, file, nbytes):
        assert file.name.startswith("/dev/uio") and nbytes <= 4096
        return self.board

    def _unmask(self, content):
        if not self.uio_has_interrupt:
            raise _error(errno.EIO)
        if len(content) != 4:
            raise _error(errno.EINVAL)
        self._unmasked, self.unmasks = any(content), self.unmasks + 1
        self._sample_interrupt()

    def _sample_interrupt(self):
        """The line is level-sensitive, and each event masks it."""
        if self._unmasked and self.interrupt_is_wired and self.board.engine.interrupt:
            self._unmasked, self._events = False, self._events + 1

    def _read_uio(self, file, nbytes, timeout):
        if nbytes != 4:
            raise _error(errno.EINVAL)
        if timeout and self.spurious_events:
            self.spurious_events, self._events = self.spurious_events - 1, self._events + 1
        if timeout and self._events_seen[file] == self._events:
            self.board.run(timeout)
        seen, self._events_seen[file] = self._events_seen[file], self._events
        return b"" if seen == self._events else self._events.to_bytes(4, sys.byteorder)
