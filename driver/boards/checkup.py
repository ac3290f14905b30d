"""Check a board as opening it would, but change nothing and never touch the fabric."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...abi.manifest import UIO_NAME
from ...abi.zynq import CLOCK_NODE, WIDTHS_NODE, ZYNQ7000, ZYNQ_FAMILIES
from ..errors import DeviceError
from . import fabric, fpga_manager, kernel, overlays, platform_bus, pynq_setup
from .bitstreams import CheckedBitstream
from .device_tree import Overlay
from .dma_buffer import DmaBuffer, require_buffer_driver
from .linux import open_engine_uio
from .loading import is_declared, overlay_to_apply
from .ownership import LOCKS
from .remedy import SetupError
from .soc import Soc
from .uio import FABRIC_UIO, require_free_interrupt, require_uio_driver, uio_nodes

__all__ = ["Finding", "check_linux", "check_pynq"]

Check = Callable[[], str]
"""Returns what it found, or raises."""

_GIC_SHARED_INTERRUPT, _GIC_LEVEL_HIGH = 0, 4
"""The cells before and after the number in a device tree's `interrupts`."""


@dataclass(frozen=True)
class Finding:
    """``remedy`` is None if all is well."""

    subject: str
    detail: str
    remedy: str | None = None


def _run(subject: str, check: Check) -> Finding:
    try:
        with kernel.explained(f"check the {subject}"):
            return Finding(subject, check())
    except SetupError as error:
        return Finding(subject, error.cause, error.remedy)
    except DeviceError as error:
        return Finding(subject, str(error), "see `dmesg` for the kernel's reason")


class _Board:
    """The checks that both back ends share. Later ones use what earlier ones have learnt."""

    def __init__(self, bitstream: str | None) -> None:
        self.path = bitstream
        self.family: str | None = None
        self.build: CheckedBitstream | None = None
        self.overlay: Overlay | None = None

    def check_kernel(self) -> str:
        self.family = Soc.detect().family
        return f"Linux {kernel.release()}, {fpga_manager.name()}, state {fpga_manager.state()}"

    def check_bitstream(self) -> str:
        self.build = CheckedBitstream.read(self.path or "")
        found = f"for {self.build.manifest.part} at {self.build.clock_hz / 1e6:g} MHz"
        if self.build.clock_hz < self.build.manifest.clock_hz:
            return f"{found}, because it has no sign-off; rebuild it with `streampe build`"
        return found

    def check_memory(self) -> str:
        overlays.require_pool(self.overlay)
        if self.overlay is None:
            return kernel.contiguous_memory()
        size = overlays.buffer_bytes(overlays.fitted(self.overlay))
        return f"{kernel.contiguous_memory()}; the buffer will take {size / 2**20:g} MiB"

    def require_access(self, *names: str) -> None:
        for name in (LOCKS, *names):
            if not kernel.path(name).exists():
                raise SetupError(f"there is no {name}", f"run `mkdir -p {name}`")
            if not os.access(kernel.path(name), os.W_OK):
                raise SetupError(f"no permission to write to {name}", "run as root")


def check_linux(bitstream: str | None, uio: str, buffer: str) -> Iterator[Finding]:
    """Check the devices if the running tree has them, and else that an overlay could add them."""
    board = _LinuxBoard(bitstream, uio, buffer.removeprefix("/dev/"))
    kernel_finding = _run("kernel", board.check_kernel)
    yield kernel_finding
    if kernel_finding.remedy and not board.declared:
        return
    if bitstream is not None:
        yield _run("bitstream", board.check_bitstream)
    yield _run("overlay", board.check_overlay)
    if board.declared:
        yield _run("UIO", board.check_uio)
        yield _run("u-dma-buf", board.check_buffer)
    else:
        yield _run("labels", board.check_labels)
        yield _run("interrupt", board.check_interrupt)
        yield _run("UIO", partial(_check_module, require_uio_driver))
        yield _run("u-dma-buf", partial(_check_module, require_buffer_driver))
        yield _run("CMA", board.check_memory)
    yield _run("clock", board.check_clock)
    yield _run("port widths", partial(board.check_node, WIDTHS_NODE))
    yield _run("permissions", board.check_permissions)


def _check_module(require: Callable[[], None]) -> str:
    require()
    return "the module is there"


class _LinuxBoard(_Board):
    def __init__(self, bitstream: str | None, uio: str, buffer: str) -> None:
        super().__init__(bitstream)
        self._uio, self._buffer = uio, buffer
        self.declared = is_declared(uio)
        """Whether the running device tree has the engine already."""

    def check_kernel(self) -> str:
        if self.declared and self.path is None and fpga_manager.state() is None:
            return f"Linux {kernel.release()}, with no FPGA manager to say that a design is loaded"
        return super().check_kernel()

    def check_overlay(self) -> str:
        if self.build is not None:
            self.overlay = overlay_to_apply(self.build, self._uio)
        if self.declared:
            if self.path is None:
                fpga_manager.require_configured()
            return "the running tree has the devices"
        overlays.require_configfs()
        overlays.require_free_fpga()
        return "one can be applied"

    def check_labels(self) -> str:
        overlays.require_labels(self.overlay.labels if self.overlay else ["fpga_full", "amba"])
        return "the tree has what the overlay refers to"

    def check_interrupt(self) -> str:
        if self.overlay is not None:
            require_free_interrupt(self.overlay.get(UIO_NAME, "interrupts"))
        elif self.family is not None:
            cells = _GIC_SHARED_INTERRUPT, ZYNQ_FAMILIES[self.family].interrupt, _GIC_LEVEL_HIGH
            require_free_interrupt(b"".join(cell.to_bytes(4, "big") for cell in cells))
        return "no other UIO device has it"

    def check_uio(self) -> str:
        with open_engine_uio(self._uio) as device:
            return f"{device.name}, registers at {device.address():#x}"

    def check_buffer(self) -> str:
        with ExitStack() as resources:
            memory = DmaBuffer(self._buffer, resources)
            return f"{len(memory.array) / 2**20:g} MiB at {memory}; {kernel.contiguous_memory()}"

    def check_node(self, node: str) -> str:
        """Check that the kernel acts, or would act, on the node for the clock or the widths."""
        if self.declared:
            fabric.require_bound(node)
            if platform_bus.device_of(node):
                return f"set by the node {node}"
            return "left to the boot loader, and not checked"
        if self.overlay is not None:
            fabric.require_driver(node, self.overlay.get(node, "compatible"))
        elif node == CLOCK_NODE:
            fabric.require_driver(node, b"xlnx,fclk")
        elif self.family == ZYNQ7000.name:
            fabric.require_driver(node, b"xlnx,zynq-afi-fpga")
        else:
            fabric.require_driver(node, b"xlnx,afi-fpga")
        return "the kernel has the driver"

    def check_clock(self) -> str:
        found, hz = self.check_node(CLOCK_NODE), fabric.clock_hz()
        if hz is None:
            return found
        device = platform_bus.device_of(CLOCK_NODE)
        asked = kernel.read_bytes(f"{device}/of_node/assigned-clock-rates") or b""
        limit = int.from_bytes(asked, "big")
        if self.path is None and limit and not fabric.is_within(hz, limit):
            raise SetupError(
                f"it runs at {hz / 1e6:g} MHz, above the build's {limit / 1e6:g} MHz",
                "open the device with bitstream=, which slows it",
            )
        return f"{hz / 1e6:g} MHz"

    def check_permissions(self) -> str:
        if self.declared and self.path is None:
            self.require_access()
            return "enough to attach"
        flags = f"{fpga_manager.MANAGER}/flags"
        needed = fpga_manager.FIRMWARE, flags, overlays.OVERLAYS
        self.require_access(*(name for name in needed if kernel.path(name).exists()))
        return "enough to load a bitstream"


def check_pynq(bitstream: str | None) -> Iterator[Finding]:
    board = _PynqBoard(bitstream)
    kernel_finding = _run("kernel", board.check_kernel)
    yield kernel_finding
    if kernel_finding.remedy:
        return
    if bitstream is not None:
        yield _run("bitstream", board.check_bitstream)
    yield _run("PYNQ", board.check_library)
    yield _run("UIO", board.check_uio)
    yield _run("CMA", board.check_memory)
    if board.pynq is not None and board.family is not None:
        yield _run("clock", partial(board.check_clock, board.family))
    yield _run("permissions", board.check_permissions)


class _PynqBoard(_Board):
    pynq: Any = None

    def check_library(self) -> str:
        self.pynq = pynq_setup.import_pynq()
        return f"release {self.pynq.__version__}"

    def check_uio(self) -> str:
        if uio_nodes(FABRIC_UIO):
            return f"{FABRIC_UIO!r} has the interrupt"
        return f"the image has no {FABRIC_UIO!r}, so the driver will poll"

    def check_clock(self, family: str) -> str:
        with pynq_setup.as_root():
            hz = pynq_setup.clock_hz(self.pynq, family)
        return f"{hz / 1e6:.4g} MHz now; loading a bitstream sets it"

    def check_permissions(self) -> str:
        self.require_access(fpga_manager.FIRMWARE)
        return "enough to load a bitstream"
