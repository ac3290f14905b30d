"""What Debian, Linux and QEMU each call the two Zynq families."""

from __future__ import annotations

from dataclasses import dataclass

from ...abi.zynq import ZYNQ7000, ZYNQMP, ZynqFamily


@dataclass(frozen=True)
class Chip:
    family: ZynqFamily
    board: str
    """The board of ``streampe build`` whose overlay describes the engine."""
    architecture: str
    triplet: str
    kernel_flavour: str
    kernel_architecture: str
    tree: str
    """The chip's device tree, in Linux's source."""
    drivers: tuple[str, ...]
    """Those in Linux's source that are needed, and that Debian does not build."""
    emulator: str
    machine: str


_UIO = "drivers/uio/uio_pdrv_genirq.c"

CHIPS = {
    ZYNQ7000.name: Chip(
        ZYNQ7000,
        board="zedboard",
        architecture="armhf",
        triplet="arm-linux-gnueabihf",
        kernel_flavour="armmp",
        kernel_architecture="arm",
        tree="arch/arm/boot/dts/zynq-7000.dtsi",
        drivers=(_UIO, "drivers/tty/serial/xilinx_uartps.c"),
        emulator="qemu-system-arm",
        machine="xilinx-zynq-a9",
    ),
    ZYNQMP.name: Chip(
        ZYNQMP,
        board="kv260",
        architecture="arm64",
        triplet="aarch64-linux-gnu",
        kernel_flavour="arm64",
        kernel_architecture="arm64",
        tree="arch/arm64/boot/dts/xilinx/zynqmp.dtsi",
        drivers=(_UIO,),
        emulator="qemu-system-aarch64",
        # Its DisplayPort has sound, for which QEMU would otherwise look on the host.
        machine="xlnx-zcu102,audiodev=silence",
    ),
}
