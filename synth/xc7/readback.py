"""Read a bitstream from the other end: from its bits back to features."""

from __future__ import annotations

import re
from collections.abc import Set

from ..tools import ToolError
from .database import FRAME_BITS, Database, TileType
from .fasm import Feature


def parse_bits(listing: str) -> set[int]:
    """Return the numbers of the bits in the output of ``bitread -y``."""
    found = re.findall(r"^bit_([0-9a-f]{8})_(\d+)_(\d+)$", listing, re.MULTILINE)
    return {int(frame, 16) * FRAME_BITS + 32 * int(word) + int(bit) for frame, word, bit in found}


def decode(bits: Set[int], database: Database) -> set[Feature]:
    """Return each feature, of any tile, that sets a bit and whose whole pattern is in ``bits``.

    Raise ``ToolError`` if a bit belongs to none of them.
    """
    indexes: dict[tuple[str, str], dict[int, list[str]]] = {}
    features, explained = set(), set()
    for tile, (kind, origins) in database.tiles.items():
        for bus, origin in origins.items():
            tile_type = database.tile_type(kind)
            if (kind, bus) not in indexes:
                indexes[kind, bus] = _by_first_bit(tile_type, bus)
            for first_bit, names in indexes[kind, bus].items():
                if origin + first_bit not in bits:
                    continue
                for name in names:
                    pattern = tile_type.features[name]
                    ones = {origin + bit for bit in pattern.ones}
                    if ones <= bits and bits.isdisjoint(origin + bit for bit in pattern.zeros):
                        features.add((tile, name))
                        explained |= ones
    _refuse(bits - explained, "mean nothing that Project X-Ray knows")
    return features


def _by_first_bit(tile_type: TileType, bus: str) -> dict[int, list[str]]:
    """Group the features on ``bus`` by the first bit that they set, to rule most out at once."""
    index: dict[int, list[str]] = {}
    for name, pattern in tile_type.features.items():
        if pattern.ones and pattern.bus == bus:
            index.setdefault(pattern.ones[0], []).append(name)
    return index


def compare(bits: Set[int], wanted: Set[int]) -> None:
    _refuse(bits ^ wanted, "are wrong")


def _refuse(bits: Set[int], problem: str) -> None:
    if bits:
        frame, place = divmod(min(bits), FRAME_BITS)
        raise ToolError(
            f"{len(bits):,} bits of the bitstream {problem}, first bit {place} of frame {frame:#x}"
        )
