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
    if applied is None and is_declared(uio):
        # The devices come from the boot tree or a Kria app, which then sets the clock too.
        _require_direct_load()
        return None
    path = bitstream.path.with_suffix(".dtbo")
    overlay = Overlay.read(path)
    if applied is None:
        return overlay

    # An earlier load applied an overlay. It stays, because removing it would free its u-dma-buf
    # even if some process still has that mapped.
    remove = f"end every program that has used the engine, then run `rmdir {overlays.OURS}`"
    if applied != overlays.fitted(overlay).content:
        cause = f"another build's overlay is applied, with other settings than {path}"
        raise SetupError(cause, remove)
    if not fpga_manager.loads_by_name():
        raise SetupError("this kernel loads a bitstream only as it applies an overlay", remove)
    return None


def _require_direct_load() -> None:
    if not fpga_manager.loads_by_name():
        raise SetupError(
            "this kernel's FPGA manager, like mainline's, has no `firmware` file to load through",
            "leave out bitstream= to use the design that is running"
            if fpga_manager.state() == "operating"
            else fpga_manager.BOOT_LOADER,
        )


def load(bitstream: CheckedBitstream, uio: str) -> None:
    """Load ``bitstream``. Every check comes first, so that a refusal keeps the running design."""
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
    is_reload = overlay is None and bool(overlays.applied())
    fabric.limit_clock(bitstream.clock_hz, may_raise=is_reload)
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
