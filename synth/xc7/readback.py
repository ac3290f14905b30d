"""Read a bitstream from the other end: from its bits back to features."""

from __future__ import annotations

import re
from collections.abc import Set

from ..tools import ToolError
from .database import FRAME_BITS, Database
from .fasm import Feature


def parse_bits(listing: str) -> set[int]:
    """Return the numbers of the bits in the output of ``bitread -y``."""
    found = re.findall(r"^bit_([0-9a-f]{8})_(\d+)_(\d+)$", listing, re.MULTILINE)
    return {int(frame, 16) * FRAME_BITS + 32 * int(word) + int(bit) for frame, word, bit in found}


def decode(bits: Set[int], database: Database) -> set[Feature]:
    """Return each feature, of any tile, that sets a bit and whose whole pattern is in ``bits``.

    Raise ``ToolError`` if a bit belongs to none of them.
    """
    by_first_bit: dict[tuple[str, str], dict[int, list[str]]] = {}
    features, explained = set(), set()
    for tile, (kind, origins) in database.tiles.items():
        for bus, origin in origins.items():
            patterns = database.tile_type(kind).features
            if (kind, bus) not in by_first_bit:
                index = by_first_bit.setdefault((kind, bus), {})
                for name, pattern in patterns.items():
                    if pattern.ones and pattern.bus == bus:
                        index.setdefault(pattern.ones[0], []).append(name)
            for first, names in by_first_bit[kind, bus].items():
                for name in names if origin + first in bits else ():
                    ones = {origin + bit for bit in patterns[name].ones}
                    if ones <= bits and bits.isdisjoint(origin + n for n in patterns[name].zeros):
                        features.add((tile, name))
                        explained |= ones
    _refuse(bits - explained, "mean nothing that Project X-Ray knows")
    return features


def compare(bits: Set[int], wanted: Set[int]) -> None:
    _refuse(bits ^ wanted, "are wrong")


def _refuse(bits: Set[int], problem: str) -> None:
    if bits:
        frame, place = divmod(min(bits), FRAME_BITS)
        raise ToolError(
            f"{len(bits):,} bits of the bitstream {problem}, first bit {place} of frame {frame:#x}"
        )
