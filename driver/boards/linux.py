"""A Zynq under plain Linux: the FPGA manager, UIO and u-dma-buf."""

from __future__ import annotations

import os
from contextlib import ExitStack

from ...abi.manifest import BUFFER_NAME, UIO_NAME
from ..backend import Backend, Buffer, host_span
from . import fabric, fpga_manager, kernel, overlays
from .bitstreams import CheckedBitstream
from .dma_buffer import DmaBuffer, dma_buffer_at, mapped_bus_address
from .loading import load
from .manifests import attached_manifest, describe
from .mapped import CONTROL_BYTES, MappedBackend
from .ownership import claim, claim_engine, claim_fabric
from .uio import FABRIC_UIO, ON_PYNQ, Uio, uio_nodes

__all__ = ["open_engine_uio", "open_linux"]


def open_linux(
    *,
    bitstream: str | os.PathLike[str] | None = None,
    manifest: str | os.PathLike[str] | None = None,
    uio: str = UIO_NAME,
    buffer: str = BUFFER_NAME,
    interrupt: bool | None = True,
) -> Backend:
    """Open the engine behind the UIO device ``uio``, with the u-dma-buf device ``buffer``.

    With ``bitstream``, load that first; else ``manifest`` may say which cores and board the
    engine has. Without ``interrupt``, or if ``uio`` has none, poll.
    """
    for option, name in {"uio": uio, "buffer": buffer}.items():
        if not isinstance(name, str):
            raise TypeError(f"{option} must be a device's name, not {name!r}")
    if not isinstance(interrupt, bool | None):
        raise TypeError(f"interrupt must be True or False, not {interrupt!r}")
    known = attached_manifest(manifest, bitstream)

    with ExitStack() as resources:
        if bitstream is not None:
            checked = CheckedBitstream.read(bitstream)
            claim_fabric(resources)
            load(checked, uio)
            known = checked.manifest
        control = resources.enter_context(open_engine_uio(uio))
        if bitstream is None:
            claim_engine(resources, control.address())
        fpga_manager.require_configured()
        for node in fabric.NODES:
            fabric.require_bound(node)
        name = buffer.removeprefix("/dev/")
        memory = DmaBuffer(name, resources)
        claim(resources, f"buffer-{name}", f"the u-dma-buf device {name!r}")
        clock_hz = fabric.clock_hz()
        return describe(LinuxBackend(control, bool(interrupt), memory, resources), known, clock_hz)


def open_engine_uio(name: str) -> Uio:
    if uio_nodes(FABRIC_UIO):
        remedy = ON_PYNQ
    elif overlays.is_possible():
        remedy = "pass bitstream=, so that its device-tree overlay is applied"
    else:
        remedy = overlays.BOOT_TREE
    return Uio(name, remedy)


class LinuxBackend(MappedBackend):
    """Allocates from one u-dma-buf device, and borrows from any."""

    def __init__(
        self, control: Uio, interrupt: bool, memory: DmaBuffer, resources: ExitStack
    ) -> None:
        with kernel.explained(f"map the registers of {control.name}"):
            registers = control.map_words(CONTROL_BYTES)
        super().__init__(registers, control if interrupt else None, resources)
        self._memory = memory
        self._others: dict[str, DmaBuffer] = {}

    def allocate(self, nbytes: int) -> Buffer:
        return self._memory.allocate(nbytes)

    def wrap(self, buffer: object) -> Buffer:
        pointer, nbytes = host_span(buffer)
        if part := self._memory.at_host_address(pointer, nbytes):
            return part
        address = mapped_bus_address(pointer, nbytes)
        if address is None:
            raise ValueError(
                "the engine cannot reach this buffer, which is not a shared mapping of a "
                "u-dma-buf device; copy it in with device.tensor()"
            )
        return self.map(address, nbytes)

    def map(self, address: int, nbytes: int) -> Buffer:
        part = self._memory.at_bus_address(address, nbytes)
        if part is None and (name := dma_buffer_at(address, nbytes)):
            if name not in self._others:
                self._others[name] = DmaBuffer(name, self._resources)
            part = self._others[name].at_bus_address(address, nbytes)
        if part is None:
            raise ValueError(
                f"the engine cannot reach {nbytes:,} bytes at {address:#x}: they lie in no "
                f"u-dma-buf device (this device's own is at {self._memory})"
            )
        return part
