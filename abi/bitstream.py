"""Xilinx's .bit container, and the .bin that Linux's FPGA manager takes."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["Bitstream"]

SYNC_WORD = bytes.fromhex("aa995566")

_PREAMBLE = bytes.fromhex("0009 0ff00ff00ff00ff000 0001")
"""A field of nine fixed bytes after its length, and then the length of the first tag."""

_DESIGN, _PART, _DATE, _TIME, _PAYLOAD = b"a", b"b", b"c", b"d", b"e"
"""The tags. A text follows its length in two bytes, and the payload its length in four."""


@dataclass(frozen=True)
class Bitstream:
    """The contents of a .bit file. Vivado gives ``part`` as, for example, ``7z020clg400``."""

    part: str
    payload: bytes

    @classmethod
    def parse(cls, content: bytes) -> Bitstream:
        """Read a .bit file; raise ``ValueError`` if it is cut short or is something else."""
        at = 0

        def take(count: int) -> bytes:
            nonlocal at
            at += count
            if at > len(content):
                raise ValueError("not a whole Xilinx .bit file: it ends too early")
            return content[at - count : at]

        def field(length_bytes: int) -> bytes:
            return take(int.from_bytes(take(length_bytes), "big"))

        field(2)  # The preamble.
        take(2)
        texts = {}
        while (tag := take(1)) != _PAYLOAD:
            if tag not in (_DESIGN, _PART, _DATE, _TIME):
                raise ValueError(f"not a Xilinx .bit file: its header has the tag {tag!r}")
            texts[tag] = field(2).rstrip(b"\0").decode(errors="replace")
        payload = field(4)
        sync_at = payload.find(SYNC_WORD)
        if _PART not in texts or len(payload) % 4 or sync_at < 0 or sync_at % 4:
            raise ValueError("not a Xilinx .bit file: it lacks a part name or a sync word")
        return cls(texts[_PART], payload)

    def to_bit(self, design: str) -> bytes:
        """Return a .bit file. Its date is fixed, so that the same payload gives the same file."""
        texts = {_DESIGN: f"{design};UserID=0XFFFFFFFF", _PART: self.part}
        texts |= {_DATE: "1970/01/01", _TIME: "00:00:00"}
        header = _PREAMBLE
        for tag, text in texts.items():
            field = text.encode() + b"\0"
            header += tag + len(field).to_bytes(2, "big") + field
        return header + _PAYLOAD + len(self.payload).to_bytes(4, "big") + self.payload

    def to_bin(self) -> bytes:
        """Return the payload with the four bytes of each word reversed."""
        swapped = bytearray(len(self.payload))
        for lane in range(4):
            swapped[lane::4] = self.payload[3 - lane :: 4]
        return bytes(swapped)
