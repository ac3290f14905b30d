"""Where the cells are, and the contents that nextpnr fails to give some."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .database import Database
from .netlist import Module, number
from .signoff import Pin

PLACEMENT = "placement.json"
"""Each cell's place as nextpnr names it, such as X34Y54/SLICE_X0Y0.B6LUT."""

_PLACE = re.compile(r"X(\d+)Y(\d+)/(SLICE|RAMB18|PS7)_X(\d)Y(\d)\.(\w+)")
_LUT_CONTENTS = re.compile(r"^(\S+LUT)\.INIT\[63:0\] = .*$", re.MULTILINE)


def read_places(bels: Mapping[str, str], database: Database) -> dict[str, Pin]:
    """Return the place of each cell. That of a LUT RAM is any of its slice's LUTs."""
    tiles = {(tile["grid_x"], tile["grid_y"]): name for name, tile in database.grid.items()}
    places = {}
    for cell, place in bels.items():
        if match := _PLACE.fullmatch(place):
            column, row, kind, x, y, part = match.groups()
            tile = tiles[int(column), int(row)]
            if kind == "SLICE":
                site = "SLICEM_X0" if tile.startswith("CLBLM") and x == "0" else f"SLICEL_X{x}"
                # nextpnr splits a LUT RAM into cells such as ram/DPR2 and ram/DPR2_0.
                netlist_name = re.sub(r"/DPR\d(_\d)?$", "", cell)
                places[netlist_name] = Pin(tile, site, part)
            else:
                places[cell] = Pin(tile, f"RAMB18_Y{y}" if kind == "RAMB18" else kind, "")
    return places


def with_contents(fasm: str, top: Module, places: dict[str, Pin]) -> str:
    """Return ``fasm`` with the netlist's contents in every LUT that is a memory.

    nextpnr leaves LUT RAM empty, and scrambles a shift register's stages.
    """
    contents: dict[str, str] = {}
    for name, cell in top["cells"].items():
        if cell["type"] == "SRL16E":
            stages = f"{number(cell, 'INIT'):016b}"
            # Each stage is two of the LUT's bits, and both halves of the LUT get them all.
            half = "".join(stage * 2 for stage in stages)
            letter = places[name].name[0]
            luts = {letter: half + half}
        elif cell["type"] in ("RAM32M", "RAM64M"):
            luts = {letter: f"{number(cell, f'INIT_{letter}'):064b}" for letter in "ABCD"}
            if cell["type"] == "RAM32M":
                # Its words have two bits, and the LUT has all the upper ones in its upper half.
                luts = {letter: bits[0::2] + bits[1::2] for letter, bits in luts.items()}
        else:
            continue
        contents |= {str(places[name].beside(f"{n}LUT")): bits for n, bits in luts.items()}

    def corrected(line: re.Match[str]) -> str:
        return f"{line[1]}.INIT[63:0] = 64'b{contents[line[1]]}" if line[1] in contents else line[0]

    return _LUT_CONTENTS.sub(corrected, fasm)
