"""A Zynq under PYNQ 3.0, 3.1 or 4.0."""

from __future__ import annotations

import os
import warnings
from contextlib import ExitStack
from operator import index
from typing import Any

from ...abi.zynq import ZYNQ_FAMILIES
from ..backend import BUFFER_ALIGNMENT, Backend, Buffer, host_span
from ..errors import OutOfDeviceMemory
from . import fpga_manager, kernel, pynq_setup
from .bitstreams import CheckedBitstream
from .manifests import attached_manifest, describe
from .mapped import CONTROL_BYTES, MappedBackend
from .ownership import claim_engine, claim_fabric
from .pynq_memory import Allocations, PynqPart, allocation_of
from .remedy import SetupError
from .soc import Soc
from .uio import FABRIC_UIO, Uio, uio_nodes
from .uncached import UncachedBuffer

__all__ = ["open_pynq"]

_DEFAULT: Any = object()
"""Tells an ``interrupt`` that was left out from None, which asks for polling."""


def open_pynq(
    *,
    bitstream: str | os.PathLike[str] | None = None,
    address: int | None = None,
    manifest: str | os.PathLike[str] | None = None,
    interrupt: str | None = _DEFAULT,
) -> Backend:
    """Load ``bitstream``, or attach to the engine at ``address`` in the overlay that is running.

    ``interrupt`` names the UIO device of the engine's interrupt line; with None the driver
    polls. It defaults to the image's ``fabric`` with ``bitstream``, and to None with ``address``.
    With ``address``, ``manifest`` says which cores and board the engine has.
    """
    if (bitstream is None) == (address is None):
        raise ValueError(
            "give either bitstream=, to load a build, or address=, to attach to an engine in "
            "your own running overlay"
        )
    attached = attached_manifest(manifest, bitstream)
    if interrupt is not _DEFAULT and not isinstance(interrupt, str | None):
        raise TypeError(
            f'interrupt must be the name of a UIO device, such as "{FABRIC_UIO}", or None to '
            f"poll, not {interrupt!r}"
        )
    if address is not None:
        address = _checked_address(address)
    pynq, soc = pynq_setup.import_pynq(), Soc.detect()
    build = None if bitstream is None else CheckedBitstream.read(bitstream)

    with ExitStack() as resources:
        if interrupt is _DEFAULT:
            interrupt = None if build is None else _fabric_interrupt()
        line = None
        if interrupt is not None:
            line = resources.enter_context(Uio(interrupt, "declare it in the device tree"))
        with pynq_setup.as_root():
            if build is not None:
                claim_fabric(resources)
                pynq_setup.load(pynq, build)
                address = ZYNQ_FAMILIES[build.manifest.family].control_base
            elif address is not None:
                soc.require_fabric_address(address)
                claim_engine(resources, address)
                fpga_manager.require_configured()
            registers = pynq.MMIO(address, CONTROL_BYTES).array
            known = attached if build is None else build.manifest
            clock_hz = None if build is None else pynq_setup.clock_hz(pynq, build.manifest.family)
        return describe(PynqBackend(pynq, soc, registers, line, resources), known, clock_hz)


def _checked_address(address: Any) -> int:
    if isinstance(address, bool) or not hasattr(address, "__index__"):
        raise TypeError(f"address must be an integer, not {address!r}")
    if index(address) % CONTROL_BYTES:
        raise ValueError(f"address must be a multiple of {CONTROL_BYTES:#x}, not {address:#x}")
    return index(address)


def _fabric_interrupt() -> str | None:
    if uio_nodes(FABRIC_UIO):
        return FABRIC_UIO
    warnings.warn(
        f"this image has no UIO device {FABRIC_UIO!r}, so the driver will poll; "
        "pass interrupt= to name another, or interrupt=None to silence this",
        RuntimeWarning,
        stacklevel=4,
    )
    return None


class PynqBackend(MappedBackend):
    """Makes one allocation for each buffer, because PYNQ 3.1 and later sync no less than that."""

    def __init__(
        self, pynq: Any, soc: Soc, registers: Any, interrupt: Uio | None, resources: ExitStack
    ) -> None:
        super().__init__(registers, interrupt, resources)
        self._pynq, self._soc = pynq, soc
        self._by_host = Allocations(lambda each: host_span(each)[0])
        self._by_bus = Allocations(lambda each: int(each.device_address))

    def allocate(self, nbytes: int) -> Buffer:
        size = nbytes + -nbytes % BUFFER_ALIGNMENT
        try:
            allocation = self._pynq.allocate((size,), "u1", cacheable=True)
        except (RuntimeError, MemoryError) as error:
            if "not downloaded" in str(error):
                raise SetupError(
                    "PYNQ allocates nothing until it has loaded a bitstream",
                    "load your overlay with pynq.Overlay first",
                ) from error
            raise OutOfDeviceMemory(
                f"out of contiguous memory: {nbytes:,} bytes are needed "
                f"({kernel.contiguous_memory()}; PYNQ says: {error}); drop some tensors, or "
                "raise cma= on the kernel's command line"
            ) from error
        self._remember(allocation)
        return PynqPart(allocation, 0, size)

    def wrap(self, buffer: object) -> Buffer:
        pointer, nbytes = host_span(buffer)
        allocation = allocation_of(buffer)
        if allocation is not None and not allocation.freed:
            self._remember(allocation)
        part = self._by_host.part(pointer, nbytes)
        if part is None:
            raise ValueError(
                "the engine cannot reach this buffer, which is not a view of one from "
                "pynq.allocate (a copy is not, nor is a freed one); copy it in with device.tensor()"
            )
        return part

    def map(self, address: int, nbytes: int) -> Buffer:
        if part := self._by_bus.part(address, nbytes):
            return part
        self._soc.require_memory(address, nbytes)
        try:
            return UncachedBuffer(address, nbytes, lambda *span: self._pynq.MMIO(*span).array)
        except OSError as error:
            raise ValueError(
                f"cannot map {nbytes:,} bytes at {address:#x} through /dev/mem ({error}); "
                "if they are a PYNQ buffer, pass that to device.wrap()"
            ) from error

    def _remember(self, allocation: Any) -> None:
        self._by_host.add(allocation)
        self._by_bus.add(allocation)
