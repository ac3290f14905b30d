"""A Zynq under plain Linux: the FPGA manager, UIO and u-dma-buf."""

from __future__ import annotations

import os
from contextlib import ExitStack

from ...abi.manifest import BUFFER_NAME, UIO_NAME
from ..backend import Backend, Buffer, host_span
from ..errors import DeviceError
from . import fpga_manager, kernel
from .bitstreams import Build
from .dma_buffer import DmaBuffer, dma_buffer_at, mapped_bus_address
from .mapped import CONTROL_BYTES, MappedBackend
from .ownership import claim, claim_engine, claim_fabric
from .uio import Uio, uio_nodes

__all__ = ["open_linux"]


def open_linux(
    *,
    bitstream: str | os.PathLike[str] | None = None,
    uio: str = UIO_NAME,
    buffer: str = BUFFER_NAME,
    interrupt: bool | None = True,
) -> Backend:
    """Open the engine behind the UIO device ``uio``, with the u-dma-buf device ``buffer``.

    With ``bitstream``, load that first. Without ``interrupt``, or if ``uio`` has none, poll.
    """
    for option, name in {"uio": uio, "buffer": buffer}.items():
        if not isinstance(name, str):
            raise TypeError(f"{option} must be a device's name, not {name!r}")
    if not isinstance(interrupt, bool | None):
        raise TypeError(f"interrupt must be True or False, not {interrupt!r}")

    with ExitStack() as resources:
        if bitstream is not None:
            build = Build.checked(bitstream)
            claim_fabric(resources)
            _load(build, uio)
        remedy = "pass bitstream=, so that its device-tree overlay is applied"
        control = resources.enter_context(Uio(uio, remedy))
        if bitstream is None:
            claim_engine(resources, control.address())
        fpga_manager.require_configured()
        name = buffer.removeprefix("/dev/")
        memory = DmaBuffer(name, resources)
        claim(resources, f"buffer-{name}", f"the u-dma-buf device {name!r}")
        return LinuxBackend(control, bool(interrupt), memory, resources)


def _load(build: Build, uio: str) -> None:
    applied, overlay = fpga_manager.applied_overlay(), build.path.with_suffix(".dtbo")
    if applied is None and uio_nodes(uio):
        # The tree that the board booted with has the devices, and answers for the clock.
        fpga_manager.program(build.as_bin())
    elif not overlay.is_file():
        raise DeviceError(
            f"{overlay} is missing, and it is what sets the clock and adds the devices; make it "
            f"with `dtc -@ -O dtb -o {overlay.name} {overlay.with_suffix('.dts').name}`"
        )
    elif applied is None:
        fpga_manager.apply_overlay(build.as_bin(), overlay.read_bytes())
    elif applied == overlay.read_bytes():
        fpga_manager.program(build.as_bin())
    else:
        # Removing an overlay frees its u-dma-buf, even if some process still has that mapped.
        raise DeviceError(
            f"another build's overlay is applied, with other settings than {overlay}; end every "
            f"program that has used the engine, then run `rmdir {fpga_manager.OVERLAY}`"
        )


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
        span = host_span(buffer)
        if part := self._memory.at_host_address(*span):
            return part
        address = mapped_bus_address(*span)
        if address is None:
            raise ValueError(
                "the engine cannot reach this buffer, which is not a shared mapping of a "
                "u-dma-buf device; copy it in with device.tensor()"
            )
        return self.map(address, span[1])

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
