"""From FASM, the list of features that nextpnr chose, to the configuration frames.

Each line names a tile and a feature of it. The database gives the tile's first frame and word,
and the feature's bits within the tile, as frame_bit; ``!`` marks one that must be clear:

    CLBLL_L_X2Y1.SLICEL_X0.AFFMUX.AX       the tile begins at frame 0x400100, word 2
    !30_00 30_01 !30_02 !30_03             so this sets bit 1 of word 2 of frame 0x40011E
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..tools import ToolError
from .database import FRAME_BITS, FRAME_WORDS, Database

_LINE = re.compile(
    r"(?P<tile>\w+)\.(?P<name>[\w.]+)(?:\[(?:(?P<high>\d{1,4}):)?(?P<low>\d{1,4})\])?"
    r"(?:\s*=\s*(?:\d*'(?P<base>[bodh]))?(?P<digits>[0-9a-fA-F_]+))?",
    re.ASCII,
)
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16, None: 10}

Feature = tuple[str, str]
"""A tile's name, and that of a one-bit feature of its type."""


@dataclass(frozen=True)
class Configuration:
    """The ``features`` that are on, and the numbers of the ``bits`` that they set."""

    features: frozenset[Feature]
    bits: frozenset[int]

    def frames(self) -> str:
        """Return the frames that are not blank, as ``xc7frames2bit`` reads them."""
        words: dict[int, list[int]] = defaultdict(lambda: [0] * FRAME_WORDS)
        for bit in self.bits:
            address, place = divmod(bit, FRAME_BITS)
            words[address][place // 32] |= 1 << (place % 32)
        return "".join(
            f"0x{address:08X} {','.join(f'0x{word:08X}' for word in words[address])}\n"
            for address in sorted(words)
        )


def assemble(lines: Iterable[str], database: Database) -> Configuration:
    """Raise ``ToolError`` for a line that is not FASM, an unknown feature, or two that conflict."""
    values: dict[Feature, bool] = {}
    # Which feature sets each bit, needs it clear, or drives each wire of a tile.
    ones: dict[int, Feature] = {}
    zeros: dict[int, Feature] = {}
    drivers: dict[tuple[str, str], Feature] = {}

    for feature, value in _parse([*lines, *database.required_features]):
        tile, name = feature
        if tile not in database.tiles:
            raise ToolError(f"{database.part} has no tile {tile}, which {'.'.join(feature)} names")
        kind, origins = database.tiles[tile]
        tile_type = database.tile_type(kind)
        if name not in tile_type.features and name.endswith("[0]"):
            name = name.removesuffix("[0]")
            feature = tile, name
        pattern = tile_type.features.get(name)
        if pattern is None or (pattern.bus and pattern.bus not in origins):
            raise ToolError(f"the feature {'.'.join(feature)} is unknown")
        if values.setdefault(feature, value) != value:
            raise ToolError(f"the feature {'.'.join(feature)} is given as both 0 and 1")
        if not value:
            continue

        # The bits of two switches onto one wire need not clash, yet together they are a short.
        wire, _, source = name.partition(".")
        if wire in tile_type.wires and source in tile_type.wires:
            _require_same(drivers.setdefault((tile, wire), feature), feature)
        origin = origins.get(pattern.bus, 0)
        for bit in pattern.ones:
            _require_same(zeros.get(origin + bit, feature), feature)
            ones[origin + bit] = feature
        for bit in pattern.zeros:
            _require_same(ones.get(origin + bit, feature), feature)
            zeros[origin + bit] = feature
    features = frozenset(feature for feature, is_on in values.items() if is_on)
    return Configuration(features, frozenset(ones))


def _require_same(owner: Feature, feature: Feature) -> None:
    if owner != feature:
        raise ToolError(f"the features {'.'.join(owner)} and {'.'.join(feature)} conflict")


def _parse(lines: Iterable[str]) -> Iterator[tuple[Feature, bool]]:
    """Yield each bit alone: ``T.INIT[1:0] = 2'b10`` has ``INIT[0]`` off and ``INIT[1]`` on."""
    for number, line in enumerate(lines, 1):
        text = re.split("[#{]", line, maxsplit=1)[0].strip()  # Less any comment or annotation.
        if not text:
            continue
        try:
            if not (match := _LINE.fullmatch(text)):
                raise ValueError
            tile, name, high, low, base, digits = match.groups()
            value = int(digits or "1", _BASES[base])
            places = range(int(low or 0), int(high or low or 0) + 1)
            if not places or value >> len(places):
                raise ValueError
        except ValueError:
            raise ToolError(f"line {number} is not valid FASM: {text[:100]}") from None
        for shift, place in enumerate(places):
            bit_name = name if low is None else f"{name}[{place}]"
            yield (tile, bit_name), bool((value >> shift) & 1)
