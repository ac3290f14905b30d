"""Which Zynq this is, and what lies where in its address map."""

from __future__ import annotations

from dataclasses import dataclass

from ...abi.zynq import ZYNQ7000, ZYNQMP
from . import fpga_manager, kernel

__all__ = ["Soc"]

SOC_ID = "/sys/devices/soc0/soc_id"
ZYNQ7000_DEVICES = {
    0x03: "7z007s",
    0x02: "7z010",
    0x1C: "7z012s",
    0x08: "7z014s",
    0x1B: "7z015",
    0x07: "7z020",
    0x0C: "7z030",
    0x12: "7z035",
    0x11: "7z045",
    0x16: "7z100",
}
"""By bits 16:12 of the IDCODE, which the kernel publishes as SOC_ID."""

Span = tuple[int, int]
"""The first address, and the one past the last."""

GIB = 1 << 30
EVERYWHERE = ((0, 1 << 64),)


@dataclass(frozen=True)
class Soc:
    """What is not known is None, and then nothing is refused on its account."""

    family: str | None = None
    device: str | None = None
    fabric: tuple[Span, ...] = EVERYWHERE
    """Where the processor's master ports lead into the FPGA."""
    memory: tuple[Span, ...] = EVERYWHERE
    """Where DDR and on-chip memory can be."""

    @classmethod
    def detect(cls) -> Soc:
        manager = fpga_manager.name()
        if manager == "Xilinx Zynq FPGA Manager":
            return cls(
                ZYNQ7000.name,
                ZYNQ7000_DEVICES.get(int(kernel.read_text(SOC_ID) or "0", 16)),
                fabric=((0x4000_0000, 0xC000_0000),),
                memory=((0, 0x4000_0000), (0xFFFC_0000, 4 * GIB)),
            )
        if manager == "Xilinx ZynqMP FPGA Manager":
            # It does not tell Linux its device, but its firmware refuses a wrong bitstream.
            return cls(
                ZYNQMP.name,
                fabric=((0x8000_0000, 0xC000_0000), (16 * GIB, 24 * GIB), (64 * GIB, 512 * GIB)),
                memory=((0, 0x8000_0000), (0xFFFC_0000, 4 * GIB), (32 * GIB, 64 * GIB)),
            )
        return cls()

    def require_fabric_address(self, address: int) -> None:
        if not _inside(self.fabric, address, 1):
            raise ValueError(
                f"address {address:#x} is not in the FPGA, which lies at {_show(self.fabric)}; "
                "`overlay.ip_dict[NAME]['phys_addr']` gives the engine's"
            )

    def require_memory(self, address: int, nbytes: int) -> None:
        """Refuse the processor's peripherals, and what is not there."""
        if not _inside(self.memory + self.fabric, address, nbytes):
            raise ValueError(
                f"the engine cannot reach {nbytes:,} bytes at {address:#x}: memory lies at "
                f"{_show(self.memory)}, or in the FPGA"
            )


def _inside(spans: tuple[Span, ...], address: int, nbytes: int) -> bool:
    return any(start <= address <= end - nbytes for start, end in spans)


def _show(spans: tuple[Span, ...]) -> str:
    return " and ".join(f"{start:#x}..{end:#x}" for start, end in spans)
