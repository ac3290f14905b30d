"""AXI4 and AXI4-Lite as bundles of streams, seen from the master."""

from __future__ import annotations

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

__all__ = ["axi_lite_signature", "axi_signature"]

OKAY = 0b00
INCR = 0b01
BUFFERABLE_MODIFIABLE = 0b0011


def _channel(**fields: int) -> stream.Signature:
    return stream.Signature(data.StructLayout(fields))


def axi_signature(*, address_width: int, data_width: int) -> wiring.Signature:
    """Return an AXI4 master port without IDs: all traffic is in order."""
    request = _channel(addr=address_width, len=8, size=3, burst=2, cache=4, prot=3)
    return wiring.Signature(
        {
            "ar": Out(request),
            "r": In(_channel(data=data_width, resp=2, last=1)),
            "aw": Out(request),
            "w": Out(_channel(data=data_width, strb=data_width // 8, last=1)),
            "b": In(_channel(resp=2)),
        }
    )


def axi_lite_signature(*, address_width: int) -> wiring.Signature:
    """Return a 32-bit AXI4-Lite master port."""
    return wiring.Signature(
        {
            "ar": Out(_channel(addr=address_width)),
            "r": In(_channel(data=32, resp=2)),
            "aw": Out(_channel(addr=address_width)),
            "w": Out(_channel(data=32, strb=4)),
            "b": In(_channel(resp=2)),
        }
    )
