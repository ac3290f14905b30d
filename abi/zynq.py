"""Where a Zynq build puts the engine, as the processor sees it."""

from __future__ import annotations

from dataclasses import dataclass

from .manifest import STEM

__all__ = ["CLOCK_NODE", "WIDTHS_NODE", "ZYNQ7000", "ZYNQMP", "ZYNQ_FAMILIES", "ZynqFamily"]

CLOCK_NODE, WIDTHS_NODE = f"{STEM}-clock", f"{STEM}-afi"
"""The overlay's nodes that set the fabric's clock and the widths of the processor's ports."""


@dataclass(frozen=True)
class ZynqFamily:
    """One generation of Zynq. ``name`` is the manifest's ``family``.

    The registers lie at ``control_base``, and ``interrupt`` is the shared peripheral interrupt's
    number in a device tree. The engine is on HP0, with ``data_width`` and ``address_width``.
    """

    name: str
    control_base: int
    interrupt: int
    data_width: int
    address_width: int


ZYNQ7000 = ZynqFamily("zynq7000", 0x4000_0000, interrupt=29, data_width=64, address_width=32)
ZYNQMP = ZynqFamily("zynqmp", 0xA000_0000, interrupt=89, data_width=128, address_width=40)
ZYNQ_FAMILIES = {family.name: family for family in (ZYNQ7000, ZYNQMP)}
