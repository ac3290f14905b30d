"""The AXI ports of a Zynq's processing system, which have IDs and widths of their own."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..axi import axi_channel


@dataclass(frozen=True)
class AxiPort:
    """The widths of one port. ``axi3`` ports have short bursts and an ID on write data."""

    address_width: int
    data_width: int
    id_width: int
    axi3: bool

    @property
    def request(self) -> data.StructLayout:
        """The payload of the AR and AW channels."""
        return data.StructLayout(
            {
                "id": self.id_width,
                "addr": self.address_width,
                "len": 4 if self.axi3 else 8,
                "size": 2 if self.axi3 else 3,
                "burst": 2,
                "lock": 2 if self.axi3 else 1,
                "cache": 4,
                "prot": 3,
                "qos": 4,
            }
        )

    @property
    def signature(self) -> wiring.Signature:
        """The port as its master sees it."""
        write_id = {"id": self.id_width} if self.axi3 else {}
        width = self.data_width
        return wiring.Signature(
            {
                "ar": Out(stream.Signature(self.request)),
                "r": In(axi_channel(id=self.id_width, data=width, resp=2, last=1)),
                "aw": Out(stream.Signature(self.request)),
                "w": Out(axi_channel(**write_id, data=width, strb=width // 8, last=1)),
                "b": In(axi_channel(id=self.id_width, resp=2)),
            }
        )
