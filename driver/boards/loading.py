"""Load a build under plain Linux, by the route that the board's state allows."""

from __future__ import annotations

import warnings

from ...abi.manifest import BUFFER_NAME, UIO_NAME
from . import fabric, fpga_manager, kernel, overlays, platform_bus
from .bitstreams import CheckedBitstream
from .device_tree import Overlay
from .dma_buffer import require_buffer_driver
from .remedy import SetupError
from .uio import require_free_interrupt, require_uio_driver, uio_nodes

__all__ = ["is_declared", "load", "overlay_to_apply"]


def is_declared(uio: str) -> bool:
    """Return whether the running tree has the engine, with or without a driver."""
    return bool(uio_nodes(uio) or platform_bus.device_of(uio))


def overlay_to_apply(bitstream: CheckedBitstream, uio: str) -> Overlay | None:
    """Return the build's overlay, or None if the FPGA manager alone will do; else raise."""
    applied = overlays.applied()
    # A boot tree or a Kria app that has the devices also answers for the clock.
    if applied is not None or not is_declared(uio):
        path = bitstream.path.with_suffix(".dtbo")
        overlay = Overlay.read(path)
        if applied is None:
            return overlay
        remove = f"end every program that has used the engine, then run `rmdir {overlays.OURS}`"
        # Removing an overlay frees its u-dma-buf, even if some process still has that mapped.
        if applied != overlays.fitted(overlay).content:
            cause = f"another build's overlay is applied, with other settings than {path}"
            raise SetupError(cause, remove)
        if not fpga_manager.loads_by_name():
            raise SetupError("this kernel loads a bitstream only as it applies an overlay", remove)
    elif not fpga_manager.loads_by_name():
        raise SetupError(
            "this kernel's FPGA manager, like mainline's, has no `firmware` file to load through",
            "leave out bitstream= to use the design that is running"
            if fpga_manager.state() == "operating"
            else fpga_manager.BOOT_LOADER,
        )
    return None


def load(bitstream: CheckedBitstream, uio: str) -> None:
    """What can be known to fail is refused before the running design is lost."""
    overlay = overlay_to_apply(bitstream, uio)
    if overlay is None:
        for node in fabric.NODES:
            fabric.require_bound(node)
        fpga_manager.program(bitstream.as_bin())
    else:
        require_free_interrupt(overlay.get(UIO_NAME, "interrupts"))
        overlays.require_configfs()
        overlays.require_labels(overlay.labels)
        overlays.require_free_fpga()
        for node in fabric.NODES:
            fabric.require_driver(node, overlay.get(node, "compatible"))
        require_uio_driver()
        require_buffer_driver()
        overlays.require_pool(overlay)
        overlays.apply(bitstream.as_bin(), _fitted_with_warning(overlay))
    # Under our own overlay, an earlier bitstream may have left the clock slower than need be.
    fabric.limit_clock(bitstream.clock_hz, may_raise=overlay is None and bool(overlays.applied()))
    bitstream.warn_if_slowed()


def _fitted_with_warning(overlay: Overlay) -> Overlay:
    fitted = overlays.fitted(overlay)
    if fitted != overlay:
        asked, got = (overlays.buffer_bytes(each) / 2**20 for each in (overlay, fitted))
        warnings.warn(
            f"{BUFFER_NAME} gets {got:g} MiB in place of {asked:g} ({kernel.contiguous_memory()}); "
            "for more, raise cma= on the kernel's command line",
            RuntimeWarning,
            stacklevel=5,
        )
    return fitted
