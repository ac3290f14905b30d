"""A virtual Zynq board: Debian's kernel in QEMU, with the simulated engine as its fabric."""

from .board import VirtualBoard

__all__ = ["VirtualBoard"]
