"""Project X-Ray's account of what each configuration bit of a Zynq-7000 means."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..tools import ToolError, read_log

FRAME_WORDS = 101
FRAME_BITS = 32 * FRAME_WORDS
"""A bit's number is its frame's address times this, plus its place in the frame."""

_FILES = {"CLB_IO_CLK": "segbits_{}.db", "BLOCK_RAM": "segbits_{}.block_ram.db"}


class BitPattern(NamedTuple):
    """The bits that a feature sets and clears, counted from its tile's first bit on ``bus``."""

    bus: str
    ones: tuple[int, ...]
    zeros: tuple[int, ...]


@dataclass(frozen=True)
class TileType:
    """``features`` are named as in ``SLICEL_X0.ALUT.INIT[5]``; a fixed connection has no bits."""

    features: dict[str, BitPattern]
    wires: frozenset[str]


class Database:
    """The bits of ``part``, according to the family's ``folder``, which is named zynq7."""

    def __init__(self, folder: Path, part: str) -> None:
        self.folder, self.part = folder, part
        self.part_file = folder / part / "part.yaml"
        if not self.part_file.is_file():
            raise ToolError(f"Project X-Ray's database in {folder} has no {part}")
        self._types: dict[str, TileType] = {}

    def read_json(self, name: str) -> Any:
        """Return the content of one of the database's files; ``{die}`` is the part's."""
        return json.loads((self.folder / name.format(die=die_of(self.part))).read_bytes())

    def read_rows(self, name: str) -> list[tuple[str, list[str]]]:
        """Return each feature in a .db file, if there is one, and the words that follow it.

        A feature loses its tile type and its leading zeros: ``BRAM_L.INIT[007]`` is ``INIT[7]``.
        """
        rows = []
        for line in read_log(self.folder / name.lower()).splitlines():
            if line.strip():
                full_name, *words = line.split()
                _, _, feature = full_name.partition(".")
                rows.append((re.sub(r"\[0+(?=\d)", "[", feature), words))
        return rows

    @cached_property
    def grid(self) -> dict[str, Any]:
        return dict(self.read_json("{die}/tilegrid.json"))

    @cached_property
    def tiles(self) -> dict[str, tuple[str, dict[str, int]]]:
        """Each tile's type, and the number of its first bit on each bus."""
        return {name: (tile["type"], _first_bits(tile)) for name, tile in self.grid.items()}

    @property
    def required_features(self) -> list[str]:
        """FASM that every design for this part needs."""
        return read_log(self.part_file.with_name("required_features.fasm")).splitlines()

    def tile_type(self, name: str) -> TileType:
        if name not in self._types:
            self._types[name] = self._read_type(name)
        return self._types[name]

    def _read_type(self, name: str) -> TileType:
        fixed = self.read_rows(f"ppips_{name}.db")
        features = {feature: BitPattern("", (), ()) for feature, _ in fixed}
        for bus, file in _FILES.items():
            for feature, bits in self.read_rows(file.format(name)):
                ones = tuple(_number(bit) for bit in bits if bit[0] != "!")
                zeros = tuple(_number(bit[1:]) for bit in bits if bit[0] == "!")
                features[feature] = BitPattern(bus, ones, zeros)
        wires = self.read_json(f"tile_type_{name}.json")["wires"]
        return TileType(features, frozenset(wires))


def _first_bits(tile: Any) -> dict[str, int]:
    return {
        bus: int(place["baseaddr"], 16) * FRAME_BITS + 32 * place["offset"]
        for bus, place in tile["bits"].items()
        if "alias" not in place  # Only pins have these, and the design has no pins.
    }


def _number(bit: str) -> int:
    frame, place = bit.split("_")
    return int(frame) * FRAME_BITS + int(place)


def die_of(part: str) -> str:
    """Return the device whose silicon ``part`` has: a single-core Zynq shares a larger one's."""
    device = "xc7z" + re.split(r"7z(\d+)", part)[1]
    return {"xc7z007": "xc7z010", "xc7z012": "xc7z015", "xc7z014": "xc7z020"}.get(device, device)
