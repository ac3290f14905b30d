"""Check a bitstream from the other end: from its bits back to features."""

from __future__ import annotations

import re
from collections.abc import Set

from ..tools import ToolError
from .database import FRAME_BITS, Database
from .fasm import Configuration, Feature


def parse_bits(listing: str) -> set[int]:
    """Return the numbers of the bits in the output of ``bitread -y``."""
    found = re.findall(r"^bit_([0-9a-f]{8})_(\d+)_(\d+)$", listing, re.MULTILINE)
    return {int(frame, 16) * FRAME_BITS + 32 * int(word) + int(bit) for frame, word, bit in found}


def decode(bits: Set[int], database: Database) -> set[Feature]:
    """Return each feature, of any tile, that sets a bit and whose whole pattern is in ``bits``."""
    by_first_bit: dict[tuple[str, str], dict[int, list[str]]] = {}
    features = set()
    for tile, (kind, origins) in database.tiles.items():
        for bus, origin in origins.items():
            patterns = database.tile_type(kind).features
            if (kind, bus) not in by_first_bit:
                index = by_first_bit.setdefault((kind, bus), {})
                for name, pattern in patterns.items():
                    if pattern.ones and pattern.bus == bus:
                        index.setdefault(pattern.ones[0], []).append(name)
            for first, names in by_first_bit[kind, bus].items():
                if origin + first in bits:
                    for name in names:
                        _, ones, zeros = patterns[name]
                        if all(origin + bit in bits for bit in ones) and not any(
                            origin + bit in bits for bit in zeros
                        ):
                            features.add((tile, name))
    return features


def check(bits: Set[int], wanted: Configuration, database: Database) -> None:
    """Raise ``ToolError`` unless ``bits`` are those ``wanted``, and mean its features alone."""
    if wrong := bits ^ wanted.bits:
        frame, place = divmod(min(wrong), FRAME_BITS)
        raise ToolError(
            f"{len(wrong):,} bits of the bitstream are wrong, first bit {place} of frame {frame:#x}"
        )

    def ones(feature: Feature) -> tuple[int, ...]:
        return database.tile_type(database.tiles[feature[0]][0]).features[feature[1]].ones

    found = decode(bits, database)
    visible = {feature for feature in wanted.features if ones(feature)}
    for problem, features in ("lacks", visible - found), ("also holds", found - visible):
        if features:
            raise ToolError(
                f"read back, the bitstream {problem} {len(features):,} features, "
                f"such as {'.'.join(min(features))}"
            )
