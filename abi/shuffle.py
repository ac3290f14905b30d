"""The Shuffle unit's command and table.

A table has rows of one 16-bit entry per lane. An entry is the place in the input tile of one
output element, or ``FILL``. When the rows run out they start again, ``step`` places further on.
"""

from __future__ import annotations

from collections.abc import Sequence

from .layout import Field, Layout, Word
from .parameters import COUNT_BITS, ELEMENT_BITS, require_choice

__all__ = ["FILL", "SHUFFLE_COMMAND", "lookup_command", "shuffle_command", "shuffle_table"]

ENTRY_BITS = 16
FILL = 1 << (ENTRY_BITS - 1)
"""The entry for an element that takes the fill value."""

TILE_BITS = 20
FILL_BITS = 64
PLANE_BYTES = 256
"""A look-up table is stored as planes: each holds one byte of all its entries."""

LOOKUP_SIZES = (1, 2, 4)

RING_BEATS = 512
TABLE_ROWS = 512
"""The sizes in the engine, whose Shuffle has a lane for each byte: one block RAM deep."""

SPARE_BEATS = 3
"""Beats of the ring that no tile can use."""

SHUFFLE_COMMAND = Layout(
    Field("elements", COUNT_BITS, "Elements in the input packet, a table included"),
    Field("tiles", COUNT_BITS, "Tiles in the packet"),
    Field("tile_in", TILE_BITS, "Elements in an input tile; for a lookup, in all the planes"),
    Field("tile_out", TILE_BITS, "Elements in an output tile"),
    Field("step", TILE_BITS, "Added to every place each time the rows start again in a tile"),
    Field("last_row", 16, "Rows in the table less one"),
    Field("load", 1, "The packet begins with a table; otherwise the last one is kept"),
    Field("lookup", 2, "0: move elements; 1, 2, 3: look each byte up, for 1, 2 or 4 bytes"),
    Field("fill", FILL_BITS, "The fill value, repeated"),
)


def shuffle_command(
    tiles: int,
    tile_in: int,
    tile_out: int,
    *,
    rows: int,
    step: int = 0,
    fill: bytes = b"\0",
    load: bool = True,
    lanes: int = 4,
    element_bits: int = 16,
) -> Word:
    """Turn each of ``tiles`` tiles into another, by a table of ``rows`` rows.

    With ``load`` the packet begins with that table. ``fill`` is a value of 1, 2, 4 or 8 bytes.
    """
    require_choice("element_bits", element_bits, ELEMENT_BITS)
    require_choice("the length of fill", len(fill), (1, 2, 4, 8))
    if min(tiles, tile_in, tile_out, rows) < 1:
        raise ValueError(
            "tiles, tile_in, tile_out and rows must be positive, "
            f"not {tiles}, {tile_in}, {tile_out} and {rows}"
        )
    table_elements = rows * lanes * ENTRY_BITS // element_bits if load else 0
    return Word(
        SHUFFLE_COMMAND,
        elements=table_elements + tiles * tile_in,
        tiles=tiles,
        tile_in=tile_in,
        tile_out=tile_out,
        step=step,
        last_row=rows - 1,
        load=load,
        fill=int.from_bytes(fill * (FILL_BITS // 8 // len(fill)), "little"),
    )


def shuffle_table(places: Sequence[int | None], *, lanes: int = 4) -> bytes:
    """Return the table that begins a packet, made up to whole rows. None is the fill value."""
    if any(place is not None and not 0 <= place < FILL for place in places):
        raise ValueError(f"a place must lie in 0..{FILL - 1:,}, or be None")
    entries = [FILL if place is None else place for place in places]
    entries += [FILL] * (-len(places) % lanes)
    return b"".join(int(entry).to_bytes(ENTRY_BITS // 8, "little") for entry in entries)


def lookup_command(elements: int, size: int, *, planes: int, rows: int, lanes: int = 8) -> Word:
    """Give ``size`` bytes for each of ``elements`` bytes, in a Shuffle with 8-bit lanes.

    The packet is the table, the ``planes`` and the bytes to look up. An output byte is the one
    whose place in the planes is its entry plus its input byte.
    """
    require_choice("size", size, LOOKUP_SIZES)
    if min(elements, planes, rows) < 1:
        raise ValueError(
            f"elements, planes and rows must be positive, not {elements}, {planes} and {rows}"
        )
    return Word(
        SHUFFLE_COMMAND,
        elements=rows * lanes * ENTRY_BITS // 8 + planes * PLANE_BYTES + elements,
        tile_in=planes * PLANE_BYTES,
        last_row=rows - 1,
        load=True,
        lookup=LOOKUP_SIZES.index(size) + 1,
    )
