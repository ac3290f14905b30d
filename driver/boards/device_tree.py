"""The kernel's device tree, and compiled overlays for it."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from . import kernel
from .remedy import SetupError

__all__ = ["LIVE", "Overlay", "live_number", "live_property"]

LIVE = "/sys/firmware/devicetree/base"

# From the Devicetree Specification's chapter on the flattened format.
MAGIC = 0xD00D_FEED
BEGIN_NODE, END_NODE, PROPERTY, NOP, END = 1, 2, 3, 4, 9


def live_property(pattern: str) -> bytes | None:
    """Return the running tree's first property whose path matches the glob ``pattern``."""
    found = sorted(kernel.path(LIVE).glob(pattern.lstrip("/")))
    return found[0].read_bytes() if found else None


def live_number(pattern: str) -> int:
    """Like :func:`live_property`, for a number; 0 if there is none."""
    return int.from_bytes(live_property(pattern) or b"", "big")


@dataclass(frozen=True)
class Overlay:
    """A .dtbo. ``places`` gives the bytes of each property, by its node's name and its own.

    A node's name here is the last part of its path, without the ``@address``.
    """

    content: bytes
    places: dict[tuple[str, str], slice]

    @classmethod
    def read(cls, path: Path) -> Overlay:
        remedy = f"make it with `dtc -@ -O dtb -o {path.name} {path.with_suffix('.dts').name}`"
        if not path.is_file():
            cause = f"{path} is missing, and it is what sets the clock and adds the devices"
            raise SetupError(cause, remedy)
        with kernel.explained("read the overlay"):
            content = path.read_bytes()
        try:
            return cls(content, dict(_places(content)))
        except (ValueError, IndexError, struct.error):
            raise SetupError(f"{path} is not a whole compiled device tree", remedy) from None

    @property
    def labels(self) -> list[str]:
        """What the overlay refers to in the tree beneath it."""
        return [name for node, name in self.places if node == "__fixups__"]

    def get(self, node: str, name: str) -> bytes:
        """Return a property's value, which is empty if there is no such property."""
        place = self.places.get((node, name))
        return b"" if place is None else self.content[place]

    def with_number(self, node: str, name: str, value: int) -> Overlay:
        """Return a copy in which a property holds ``value``, in as many bytes as before."""
        place, content = self.places[node, name], bytearray(self.content)
        content[place] = value.to_bytes(place.stop - place.start, "big")
        return replace(self, content=bytes(content))


def _places(content: bytes) -> Iterator[tuple[tuple[str, str], slice]]:
    """Walk the structure block: big-endian tokens, each with its data padded to four bytes."""

    def text(start: int) -> bytes:
        return content[start : content.index(0, start)]

    magic, size, at, strings_start = struct.unpack_from(">4I", content)
    if magic != MAGIC or size > len(content):
        raise ValueError
    nodes: list[str] = []
    while (token := struct.unpack_from(">I", content, at)[0]) != END:
        at += 4
        if token == BEGIN_NODE:
            nodes.append(text(at).decode().partition("@")[0])
            at += len(text(at)) + 1
        elif token == END_NODE:
            nodes.pop()
        elif token == PROPERTY:
            length, name_offset = struct.unpack_from(">2I", content, at)
            value_start = at + 8
            at = value_start + length
            # That subtree repeats the names of nodes and properties, with other values.
            if "__local_fixups__" not in nodes:
                name = text(strings_start + name_offset).decode()
                yield (nodes[-1], name), slice(value_start, at)
        elif token != NOP:
            raise ValueError
        at += -at % 4
