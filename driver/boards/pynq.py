"""A Zynq under PYNQ 3.0, 3.1 or 4.0."""

from __future__ import annotations

import os
import warnings
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from operator import index
from typing import Any

from ...abi.zynq import ZYNQ_FAMILIES
from ..backend import BUFFER_ALIGNMENT, Backend, Buffer, host_span
from ..errors import DeviceError, OutOfDeviceMemory
from . import fpga_manager, kernel, pynq_setup
from .bitstreams import Build
from .mapped import CONTROL_BYTES, MappedBackend
from .ownership import claim_engine, claim_fabric
from .pynq_memory import PynqPart, UncachedBuffer, allocation_of
from .soc import Soc
from .uio import Uio, uio_nodes

__all__ = ["open_pynq"]

FABRIC_UIO = "fabric"
"""PYNQ's images declare this for the interrupt line that `streampe build` uses."""

_DEFAULT: Any = object()


def open_pynq(
    *,
    bitstream: str | os.PathLike[str] | None = None,
    address: int | None = None,
    interrupt: str | None = _DEFAULT,
) -> Backend:
    """Load ``bitstream``, or attach to the engine at ``address`` in the overlay that is running.

    ``interrupt`` names the UIO device of the engine's interrupt line; with None the driver
    polls. It defaults to the image's ``fabric`` with ``bitstream``, and to None with ``address``.
    """
    if (bitstream is None) == (address is None):
        raise ValueError(
            "give either bitstream=, to load a build, or address=, to attach to an engine in "
            "your own running overlay"
        )
    if interrupt is not _DEFAULT and not isinstance(interrupt, str | None):
        raise TypeError(
            f'interrupt must be the name of a UIO device, such as "{FABRIC_UIO}", or None to '
            f"poll, not {interrupt!r}"
        )
    if address is not None:
        address = _checked_address(address)
    pynq, soc = _import_pynq(), Soc.detect()
    build = None if bitstream is None else Build.checked(bitstream)

    with ExitStack() as resources:
        if interrupt is _DEFAULT:
            interrupt = None if build is None else _fabric_interrupt()
        line = None
        if interrupt is not None:
            line = resources.enter_context(Uio(interrupt, "declare it in the device tree"))
        try:
            if build is not None:
                claim_fabric(resources)
                pynq_setup.load(pynq, build)
                address = ZYNQ_FAMILIES[build.manifest.family].control_base
            elif address is not None:
                soc.require_fabric_address(address)
                claim_engine(resources, address)
                fpga_manager.require_configured()
            registers = pynq.MMIO(address, CONTROL_BYTES).array
        except OSError as error:
            if isinstance(error, PermissionError) or "Root permissions" in str(error):
                raise DeviceError(
                    f"no permission to use the FPGA ({error}); PYNQ needs root: run from Jupyter, "
                    "or from the shell that `sudo -i` gives"
                ) from error
            raise
        return PynqBackend(pynq, soc, registers, line, resources)


def _checked_address(address: Any) -> int:
    if isinstance(address, bool) or not hasattr(address, "__index__"):
        raise TypeError(f"address must be an integer, not {address!r}")
    if index(address) % CONTROL_BYTES:
        raise ValueError(f"address must be a multiple of {CONTROL_BYTES:#x}, not {address:#x}")
    return index(address)


def _import_pynq() -> Any:
    try:
        import pynq
    except ImportError as error:
        raise DeviceError(
            f"cannot import pynq ({error}); on a PYNQ image use its own Python (`source "
            '/etc/profile.d/pynq_venv.sh`), and on other Linux use open_device("linux")'
        ) from error
    try:
        device = pynq.Device.active_device
    except RuntimeError as error:
        raise DeviceError(
            f"PYNQ finds no FPGA ({error}); run on the board, as root, after "
            "`source /etc/profile.d/xrt_setup.sh`, which sets XILINX_XRT"
        ) from error
    if not device.has_capability("MEMORY_MAPPED"):
        raise DeviceError("PYNQ's active device is remote or on PCIe; run on the board itself")
    return pynq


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
        self._known: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        """Each live PYNQ buffer that was allocated or wrapped here."""

    def allocate(self, nbytes: int) -> Buffer:
        size = nbytes + -nbytes % BUFFER_ALIGNMENT
        try:
            allocation = self._pynq.allocate((size,), "u1", cacheable=True)
        except AttributeError as error:
            raise DeviceError(
                f"PYNQ cannot make a buffer ({error}); it needs numpy 1.x: `pip install 'numpy<2'`"
            ) from error
        except (RuntimeError, MemoryError) as error:
            if "not downloaded" in str(error):
                raise DeviceError(
                    "PYNQ allocates nothing until it has loaded a bitstream; "
                    "load your overlay with pynq.Overlay first"
                ) from error
            raise OutOfDeviceMemory(
                f"out of contiguous memory: {nbytes:,} bytes are needed "
                f"({kernel.contiguous_memory()}; PYNQ says: {error}); drop some tensors, or "
                "raise cma= on the kernel's command line"
            ) from error
        self._known[id(allocation)] = allocation
        return PynqPart(allocation, 0, size)

    def wrap(self, buffer: object) -> Buffer:
        pointer, nbytes = host_span(buffer)
        allocation = allocation_of(buffer)
        if allocation is not None:
            self._known[id(allocation)] = allocation
        part = self._find(lambda each: pointer - host_span(each)[0], nbytes)
        if part is None:
            raise ValueError(
                "the engine cannot reach this buffer, which is not a view of one from "
                "pynq.allocate (a copy is not, nor is a freed one); copy it in with device.tensor()"
            )
        return part

    def map(self, address: int, nbytes: int) -> Buffer:
        if part := self._find(lambda each: address - int(each.device_address), nbytes):
            return part
        self._soc.require_memory(address, nbytes)
        try:
            return UncachedBuffer(self._pynq, address, nbytes)
        except OSError as error:
            raise ValueError(
                f"cannot map {nbytes:,} bytes at {address:#x} through /dev/mem ({error}); "
                "if they are a PYNQ buffer, pass that to device.wrap()"
            ) from error

    def _find(self, offset_in: Callable[[Any], int], nbytes: int) -> Buffer | None:
        for allocation in list(self._known.values()):
            offset = offset_in(allocation)
            if 0 <= offset <= allocation.nbytes - nbytes and not allocation.freed:
                return PynqPart(allocation, offset, nbytes)
        return None
