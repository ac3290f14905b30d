"""A Shuffle's sizes, and what passes between its components."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth.lib import data
from amaranth.utils import exact_log2

from ....abi.shuffle import SHUFFLE_COMMAND
from ...parts.layouts import beat, struct

COMMAND = struct(SHUFFLE_COMMAND)


@dataclass(frozen=True)
class Geometry:
    """A ring of ``depth`` beats, and a table of ``rows`` rows."""

    lanes: int
    element_bits: int
    depth: int
    rows: int

    @property
    def lane_bits(self) -> int:
        return exact_log2(self.lanes)

    @property
    def place_bits(self) -> int:
        """Bits in the number of an element of the ring."""
        return self.lane_bits + exact_log2(self.depth)

    @property
    def pointer_bits(self) -> int:
        """Bits in a running count of elements: two beyond a place, so differences have a sign."""
        return self.place_bits + 2

    @property
    def looks_up(self) -> bool:
        """Whether lookups fit: the ring holds a plane of 256 bytes, and a beat a 4-byte entry."""
        return self.element_bits == 8 and self.lanes >= 4 and self.place_bits >= 8

    @property
    def beat(self) -> data.StructLayout:
        return beat(self.lanes, self.element_bits)

    @property
    def word(self) -> data.ArrayLayout:
        return data.ArrayLayout(self.element_bits, self.lanes)

    @property
    def order(self) -> data.StructLayout:
        """An output beat to be made: its lanes, and for a lookup each lane's input byte."""
        indices = data.ArrayLayout(8 if self.looks_up else 0, self.lanes)
        return data.StructLayout(
            {"keep": self.lanes, "ends_tile": 1, "last": 1, "indices": indices}
        )

    @property
    def request(self) -> data.StructLayout:
        """An output beat as a place in the ring for each lane, of which ``count`` are wanted."""
        places = data.ArrayLayout(self.place_bits, self.lanes)
        return data.StructLayout(
            {"places": places, "fills": self.lanes, "count": range(self.lanes + 1), "last": 1}
        )
