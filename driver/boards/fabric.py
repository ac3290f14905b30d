"""What a bitstream cannot set: the fabric's clock and the widths of the processor's ports."""

from __future__ import annotations

from collections.abc import Callable

from ...abi.zynq import CLOCK_NODE, WIDTHS_NODE
from . import kernel, platform_bus
from .remedy import SetupError

__all__ = [
    "NODES",
    "clock_hz",
    "is_within",
    "limit_clock",
    "require_bound",
    "require_driver",
    "set_fastest_clock",
]

NODES = CLOCK_NODE, WIDTHS_NODE

WRONG_WIDTH = "a wrong port width would corrupt data"
DRIVERS = {
    "xlnx,fclk": ("fclk", "CONFIG_XILINX_FCLK", "a stopped clock would hang the processor"),
    "xlnx,zynq-afi-fpga": ("afi", "CONFIG_FPGA_MGR_ZYNQ_AFI_FPGA", WRONG_WIDTH),
    "xlnx,afi-fpga": ("afi", "CONFIG_XILINX_AFI_FPGA", WRONG_WIDTH),
}
"""By a node's `compatible`: a word of the driver's name, its option, and the harm without it."""

CLOCK_ROUNDING = 1.001
"""A 33.333 MHz crystal is taken for 33 1/3, and rates are reported rounded."""


def require_driver(node: str, compatible: bytes) -> None:
    """Raise if the kernel could not act on an overlay's node. One that we do not know passes."""
    name = compatible.partition(b"\0")[0].decode(errors="replace")
    if name not in DRIVERS:
        return
    word, option, harm = DRIVERS[name]
    if not platform_bus.has_driver(word, name):
        raise SetupError(
            f"the kernel has no driver for the node {node}, and {harm}",
            f"boot AMD's kernel with {option}, or let the boot loader set the FPGA up "
            "(docs/boards.md, Mainline kernels)",
        )


def require_bound(node: str) -> None:
    """Raise if the tree has one of ``NODES``, but no driver has taken it.

    Where the tree lacks the node, the boot loader is trusted to have made the setting.
    """
    device = platform_bus.device_of(node)
    if device is not None and not platform_bus.is_bound(device):
        require_driver(node, kernel.read_bytes(f"{device}/of_node/compatible") or b"")
        raise SetupError(
            f"no driver has taken the node {node}, so its setting has not been made",
            f"see `dmesg | grep {node}` for the driver's reason",
        )


def clock_hz() -> int | None:
    """Return the rate of the overlay's clock, if the kernel tells it."""
    device = platform_bus.device_of(CLOCK_NODE)
    rate = device and kernel.read_text(f"{device}/set_rate")
    return int(rate) if rate else None


def limit_clock(limit_hz: int, *, may_raise: bool) -> None:
    """Slow the overlay's clock if need be: the kernel takes the nearest rate, above or below.

    With ``may_raise``, also speed up a clock that is slower than the limit.
    """

    def set_clock(hz: float) -> float:
        with kernel.explained("set the fabric clock"):
            kernel.write(f"{platform_bus.device_of(CLOCK_NODE)}/set_rate", str(round(hz)))
        return clock_hz() or 0

    now = clock_hz()
    if now is not None and (may_raise or not is_within(now, limit_hz)):
        set_fastest_clock(set_clock, limit_hz)


def set_fastest_clock(set_clock: Callable[[float], float], limit_hz: int) -> None:
    """Ask ``set_clock`` for less and less, until the rate that it returns is within the limit."""
    for percent in range(100, 49, -1):  # Down to half of the limit.
        hz = set_clock(limit_hz * percent / 100)
        if is_within(hz, limit_hz):
            return
    raise SetupError(
        f"the fabric clock stays at {hz / 1e6:g} MHz, above the {limit_hz / 1e6:g} MHz that the "
        "bitstream was built for",
        "build it again for that clock",
    )


def is_within(hz: float, limit_hz: int) -> bool:
    return hz <= limit_hz * CLOCK_ROUNDING
