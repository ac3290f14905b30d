"""The kernel's files on a board: ordinary files in a folder, and the drivers behind some."""

import errno
import mmap
import os
import shutil
import sys

import numpy as np

from streampe.driver.boards import kernel, overlays
from streampe.driver.boards.device_tree import Overlay
from support.boards.dtbo import LABELS, overlay_nodes
from support.boards.zynq_board import MEMORY_BYTES

MANAGER = "/sys/class/fpga_manager/fpga0"
OVERLAYS = "/sys/kernel/config/device-tree/overlays"
TREE = "/sys/firmware/devicetree/base"
BUS = "/sys/bus/platform"
DRIVERS = {
    b"generic-uio\0": "uio_pdrv_genirq",
    b"ikwzm,u-dma-buf\0": "u-dma-buf",
    b"xlnx,fclk\0": "xilinx_fclk",
    b"xlnx,zynq-afi-fpga\0": "zynq-afi-fpga",
    b"xlnx,afi-fpga\0": "afi-fpga",
}
PLL_HZ = 1_000_000_000
MANAGER_NAMES = {"zynq7000": "Xilinx Zynq FPGA Manager", "zynqmp": "Xilinx ZynqMP FPGA Manager"}
OWN_BUFFER_BYTES = MEMORY_BYTES // 2
"""The overlay's u-dma-buf is the first half of memory, whatever size it asks of the CMA pool."""


def _error(code):
    return OSError(code, os.strerror(code))


def _nodes_of(overlay, family):
    return {
        node: {name: overlay.get(node.partition("@")[0], name) for name in properties}
        for node, properties in overlay_nodes(family).items()
        if overlay.get(node.partition("@")[0], "compatible")
    }


class FakeKernel:
    """Takes over ``driver.boards.kernel``. Opening, locking and reading files stay real."""

    def __init__(self, board, monkeypatch):
        self.board = board
        self.is_unbound = False
        """Whether the UIO and u-dma-buf drivers have let go of their devices."""
        self.failing = set()
        """The drivers whose probe fails."""
        self.interrupt_is_wired = self.uio_has_interrupt = True
        self.forbidden = set()
        """Files that this user may not open."""
        self.unmasks = self.spurious_events = 0
        self._buffers, self._nodes = {}, {}
        self._unmasked, self._events, self._events_seen = True, 0, {}
        board.on_clock, board.on_access = self._sample_interrupt, self._require_set_up

        for name in "/run/lock", "/dev", "/proc/self", OVERLAYS:
            self.path(name).mkdir(parents=True)
        self.put(
            "/proc/self",
            maps="00400000-00401000 r-xp 00000000 b3:02 7  /usr/bin/a b\n"
            "00500000-00501000 rw-p 00000000 00:00 0",
        )
        self.put("/proc/sys/kernel", osrelease="6.1.0")
        self.set_cma(128 << 20)
        # The flags are as `xmutil unloadapp` leaves them.
        self.put(MANAGER, name=MANAGER_NAMES[board.family], state="unknown", flags=20, firmware="")
        self.put(f"{TREE}/__symbols__", **{x: f"/{x}\0".encode() for x in LABELS[board.family]})
        for properties in overlay_nodes(board.family).values():
            self.add_driver(DRIVERS[properties["compatible"]])
        if board.family == "zynq7000":
            self.put("/sys/devices/soc0", soc_id="0x7")

        self._real_open = kernel.File.__init__
        monkeypatch.setattr(overlays, "BINDING_SECONDS", 0)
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
            content = value if isinstance(value, bytes) else f"{value}\n".encode()
            self.path(f"{directory}/{name}").write_bytes(content)

    def remove(self, *names):
        for path in map(self.path, names):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def set_cma(self, nbytes):
        self._cma_bytes = nbytes
        self.put(
            "/proc", meminfo=f"MemTotal: 9 kB\nCmaTotal:  {nbytes >> 10} kB\nCmaFree:  2048 kB"
        )

    def add_driver(self, name):
        self.put(f"{BUS}/drivers/{name}")
        if name == "u-dma-buf":
            self.put("/sys/class/u-dma-buf")
        self._probe()

    def remove_driver(self, name):
        self.remove(f"{BUS}/drivers/{name}")
        if name == "u-dma-buf":
            self.remove("/sys/class/u-dma-buf")

    def become_mainline(self):
        """Lose all that only AMD's kernel has."""
        self.remove(f"{MANAGER}/firmware", f"{MANAGER}/flags", OVERLAYS)
        self.remove_driver("xilinx_fclk")
        self.remove_driver("zynq-afi-fpga" if self.board.family == "zynq7000" else "afi-fpga")

    def add_uio(self, name, address, interrupts=b""):
        node = f"uio{len(list(self.path('/dev').glob('uio*')))}"
        self.put(f"/sys/class/uio/{node}", name=name)
        self.put(f"/sys/class/uio/{node}/maps/map0", addr=f"{address:#010x}")
        self.put(f"/sys/class/uio/{node}/device/of_node", interrupts=interrupts)
        self.path(f"/dev/{node}").touch()

    def add_buffer(self, name, offset, nbytes):
        self._buffers[name] = offset, nbytes
        address = f"{self.board.memory_base + offset:#018x}"
        attributes = {"phys_addr": address, "size": nbytes, "sync_for_cpu": 0, "sync_for_device": 0}
        self.put(f"/sys/class/u-dma-buf/{name}", **attributes)
        self.path(f"/dev/{name}").touch()

    def declare(self, nodes=None, without=()):
        """Add the overlay's nodes to the tree, as devices that their drivers then probe."""
        for node, properties in (nodes or overlay_nodes(self.board.family)).items():
            name, _, address = node.partition("@")
            if name not in without:
                prefix = f"{address}." if address else "axi:"
                device = f"{BUS}/devices/{prefix}{name}"
                self.put(f"{device}/of_node", **properties)
                self._nodes[name] = device, properties
        self._probe()

    def attribute(self, node, name):
        return self.path(f"{self._nodes[node][0]}/{name}")

    def _probe(self):
        """Bind each node to its driver, unless that is missing, fails, or lacks what it needs."""
        for name, (device, properties) in self._nodes.items():
            driver = DRIVERS[properties["compatible"]]
            size = int.from_bytes(properties.get("size", b""), "big")
            interrupts = properties.get("interrupts")
            lines = self.path("/sys/class/uio").glob("*/device/of_node/interrupts")
            if (
                self.attribute(name, "driver").exists()
                or not self.path(f"{BUS}/drivers/{driver}").exists()
                or driver in self.failing
                or (size and size >= self._cma_bytes)
                or interrupts in [line.read_bytes() for line in lines]
            ):
                continue
            self.put(device, driver=driver)
            if driver == "uio_pdrv_genirq":
                self.add_uio(name, self.board.control_base, interrupts)
            elif driver == "u-dma-buf":
                self.add_buffer(name, 0, OWN_BUFFER_BYTES)
            elif driver == "xilinx_fclk":
                self._set_rate(device, int.from_bytes(properties["assigned-clock-rates"], "big"))

    def _set_rate(self, device, hz):
        rates = (PLL_HZ // divisor for divisor in range(1, 64))
        self.put(device, set_rate=min(rates, key=lambda rate: abs(rate - hz)))

    def _require_set_up(self):
        for name in self._nodes.keys() & {"streampe-clock", "streampe-afi"}:
            assert self.attribute(name, "driver").exists(), f"an access without {name}"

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
        else:
            self.store(file.name, content)

    def store(self, name, content):
        """Write an attribute, with what that sets off."""
        self._require_permission(name)
        directory, _, attribute = name.rpartition("/")
        if name == f"{MANAGER}/firmware":
            if not self._load_file(content.decode()):
                raise _error(errno.ETIMEDOUT)
        elif directory.startswith(OVERLAYS) and attribute == "path":
            overlay = Overlay.read(self.path(f"/lib/firmware/{content.decode()}"))
            if self._load_file("streampe.bin"):  # A failure is not reported.
                self.board.history.append("overlay")
                self.put(directory, path=content.decode(), status="applied")
                self.declare(_nodes_of(overlay, self.board.family))
        elif attribute == "set_rate":
            self._set_rate(directory, int(content))
        else:
            self.path(name).write_bytes(content)

    def _load_file(self, name):
        flags = self.path(f"{MANAGER}/flags")
        assert not flags.exists() or int(flags.read_text(), 16) == 0, "a load with stale flags"
        return self.load(self.path(f"/lib/firmware/{name}").read_bytes())

    def _sync(self, name, attribute, command):
        if self.is_unbound:
            raise _error(errno.ENODEV)
        start, size = self._buffers[name]
        offset, nbytes, direction = command >> 32, command & 0xFFFF_FFF0, (command >> 2) & 3
        if command in (0, 1):  # No range is named, which means the whole buffer.
            offset, nbytes = 0, size
        if offset + nbytes > size:
            raise _error(errno.EINVAL)
        # Syncing in both directions would be right too, but is needless work on the cache.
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
        if len(content) != 4 or self.is_unbound:
            raise _error(errno.EINVAL)
        self._unmasked, self.unmasks = any(content), self.unmasks + 1
        self._sample_interrupt()

    def _sample_interrupt(self):
        """The line is level-sensitive, and each event masks it."""
        if self._unmasked and self.interrupt_is_wired and self.board.engine.interrupt:
            self._unmasked, self._events = False, self._events + 1

    def _read_uio(self, file, nbytes, timeout):
        if self.is_unbound:
            raise _error(errno.EIO)
        if nbytes != 4:
            raise _error(errno.EINVAL)
        if timeout and self.spurious_events:
            self.spurious_events, self._events = self.spurious_events - 1, self._events + 1
        if timeout and self._events_seen[file] == self._events:
            self.board.run(timeout)
        seen, self._events_seen[file] = self._events_seen[file], self._events
        return b"" if seen == self._events else self._events.to_bytes(4, sys.byteorder)
