"""AXI4 and AXI4-Lite as bundles of streams, seen from the master."""

from __future__ import annotations

from amaranth import Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

__all__ = ["axi_lite_signature", "axi_signature"]

# Values of the fields `resp`, `burst` and `cache`.
OKAY = 0b00
FIXED, INCR, WRAP = 0b00, 0b01, 0b10
BUFFERABLE_MODIFIABLE = 0b0011


def is_error(resp: Value) -> Value:
    """Tell whether a response is SLVERR or DECERR, the two that have bit 1 set."""
    return resp[1]


def axi_channel(**fields: int) -> stream.Signature:
    """Return an AXI channel whose payload has ``fields`` of the given widths."""
    return stream.Signature(data.StructLayout(fields))


def axi_signature(*, address_width: int, data_width: int) -> wiring.Signature:
    """Return an AXI4 master port without IDs: all traffic is in order."""
    request = axi_channel(addr=address_width, len=8, size=3, burst=2, cache=4, prot=3)
    return wiring.Signature(
        {
            "ar": Out(request),
            "r": In(axi_channel(data=data_width, resp=2, last=1)),
            "aw": Out(request),
            "w": Out(axi_channel(data=data_width, strb=data_width // 8, last=1)),
            "b": In(axi_channel(resp=2)),
        }
    )


def axi_lite_signature(*, address_width: int) -> wiring.Signature:
    """Return a 32-bit AXI4-Lite master port."""
    return wiring.Signature(
        {
            "ar": Out(axi_channel(addr=address_width)),
            "r": In(axi_channel(data=32, resp=2)),
            "aw": Out(axi_channel(addr=address_width)),
            "w": Out(axi_channel(data=32, strb=4)),
            "b": In(axi_channel(resp=2)),
        }
    )
