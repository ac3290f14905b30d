"""A build's overlay as dtc compiles it, for tests on machines without dtc."""

import struct

from streampe.abi.zynq import ZYNQ_FAMILIES

LABELS = {
    "zynq7000": ["fpga_full", "amba", "clkc", "intc"],
    "zynqmp": ["fpga_full", "amba", "zynqmp_clk", "gic"],
}
BEGIN_NODE, END_NODE, PROPERTY, END = 1, 2, 3, 9
HEADER_BYTES = 40
RESERVATIONS = bytes(16)
"""The list of reserved memory, which has only its closing entry."""


def cells(*numbers):
    return struct.pack(f">{len(numbers)}I", *numbers)


def overlay_nodes(family, clock_hz=100_000_000, buffer_bytes=64 << 20):
    """The nodes that the overlay adds, with the properties that the driver or a stand-in reads."""
    chip = ZYNQ_FAMILIES[family]
    afi = "streampe-afi@f8008000" if family == "zynq7000" else "streampe-afi"
    return {
        afi: {"compatible": b"xlnx,zynq-afi-fpga\0" if "@" in afi else b"xlnx,afi-fpga\0"},
        "streampe-clock": {"compatible": b"xlnx,fclk\0", "assigned-clock-rates": cells(clock_hz)},
        f"streampe@{chip.control_base:x}": {
            "compatible": b"generic-uio\0",
            "interrupts": cells(0, chip.interrupt, 4),
        },
        "streampe-buffer": {"compatible": b"ikwzm,u-dma-buf\0", "size": cells(buffer_bytes)},
    }


def dtbo(family, nodes):
    fixups = dict.fromkeys(LABELS[family], b"/fragment@1:target:0\0")
    strings = bytearray()

    def padded(content):
        return content + bytes(-len(content) % 4)

    def flatten(name, value):
        if isinstance(value, dict):
            members = b"".join(flatten(*member) for member in value.items())
            return cells(BEGIN_NODE) + padded(f"{name}\0".encode()) + members + cells(END_NODE)
        header = cells(PROPERTY, len(value), len(strings))
        strings.extend(f"{name}\0".encode())
        return header + padded(value)

    tree = {"fragment@1": {"__overlay__": nodes}, "__fixups__": fixups}
    body = flatten("", tree) + cells(END)
    body_start = HEADER_BYTES + len(RESERVATIONS)
    strings_start = body_start + len(body)
    header = {
        "magic": 0xD00D_FEED,
        "totalsize": strings_start + len(strings),
        "off_dt_struct": body_start,
        "off_dt_strings": strings_start,
        "off_mem_rsvmap": HEADER_BYTES,
        "version": 17,
        "last_comp_version": 16,
        "boot_cpuid_phys": 0,
        "size_dt_strings": len(strings),
        "size_dt_struct": len(body),
    }
    return cells(*header.values()) + RESERVATIONS + body + strings
