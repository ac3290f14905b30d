"""The boards that a build can name, and the parts that it can take instead."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from typing import Any

from amaranth_boards.arty_z7 import ArtyZ720Platform
from amaranth_boards.cora_z7 import CoraZ7_07SPlatform, CoraZ7_10Platform
from amaranth_boards.ebaz4205 import EBAZ4205Platform
from amaranth_boards.microzed_z010 import MicroZedZ010Platform
from amaranth_boards.microzed_z020 import MicroZedZ020Platform
from amaranth_boards.redpitaya_125_14 import RedPitaya14Platform
from amaranth_boards.rfsoc4x2 import RFSoC4x2Platform
from amaranth_boards.zturn_lite_z007s import ZTurnLiteZ007SPlatform
from amaranth_boards.zturn_lite_z010 import ZTurnLiteZ010Platform

from ..abi.zynq import ZYNQ7000, ZYNQMP

__all__ = ["BOARDS", "Board"]

ECP5 = "ecp5"

_PARTS = {
    ZYNQ7000.name: r"x[acq]7z\d{3}[is]?[a-z]{2,3}\d{3,4}-\d[a-z]?",
    ZYNQMP.name: r"x[acq](zu\d+[a-z]+|k2[46])(_[a-z]+)?-[a-z]{4}\d{3,4}-\d[a-z]*-[a-z](-es\d)?",
}


@dataclass(frozen=True)
class Board:
    """``family`` is the manifest's. A Zynq design has no pins, so its part says everything."""

    name: str
    title: str
    part: str
    family: str

    @property
    def is_kria(self) -> bool:
        return bool(re.match(r"x[acq]k2[46]", self.part))

    @classmethod
    def named(cls, name: str) -> Board:
        key = str(name).lower().replace("-", "_")
        if key not in BOARDS:
            near = [known for known in BOARDS if key and key in known]
            near = near or difflib.get_close_matches(key, BOARDS, n=2)
            hint = f"did you mean {' or '.join(near)}? " if near else ""
            raise ValueError(f"there is no board {name!r}; {hint}`streampe boards` lists them")
        return BOARDS[key]

    @classmethod
    def with_part(cls, part: str, name: str | None = None, title: str | None = None) -> Board:
        lower = str(part).lower()
        for family, pattern in _PARTS.items():
            if re.fullmatch(pattern, lower, re.ASCII):
                return cls(name or lower, title or lower, lower, family)
        raise ValueError(
            "part must be a Zynq with its package and speed grade, as Vivado names it "
            f"(xc7z020clg400-1, xczu3eg-sbva484-1-e), not {part!r}"
        )


def part_of(platform: Any) -> str:
    """Return Vivado's name for the part of an amaranth-boards platform."""
    joint = "" if platform.device.startswith("xc7") else "-"
    return f"{platform.device}{joint}{platform.package}-{platform.speed}"


_ZYNQ_BOARDS = [
    ("arty_z7_20", "Arty Z7-20", part_of(ArtyZ720Platform)),
    ("cora_z7_07s", "Cora Z7-07S", part_of(CoraZ7_07SPlatform)),
    ("cora_z7_10", "Cora Z7-10", part_of(CoraZ7_10Platform)),
    ("ebaz4205", "EBAZ4205", part_of(EBAZ4205Platform)),
    ("edgeboard_fz3", "EdgeBoard FZ3", "xczu3eg-sfvc784-1-i"),
    ("kv260", "Kria KV260", "xck26-sfvc784-2lv-c"),
    ("microzed_z010", "MicroZed 7010", part_of(MicroZedZ010Platform)),
    ("microzed_z020", "MicroZed 7020", part_of(MicroZedZ020Platform)),
    ("pynq_z1", "PYNQ-Z1", "xc7z020clg400-1"),
    ("pynq_z2", "PYNQ-Z2", "xc7z020clg400-1"),
    ("redpitaya_125_14", "Red Pitaya STEMlab 125-14", part_of(RedPitaya14Platform)),
    ("rfsoc4x2", "RFSoC 4x2", part_of(RFSoC4x2Platform)),
    ("ultra96_v2", "Ultra96-V2", "xczu3eg-sbva484-1-i"),
    ("zedboard", "ZedBoard", "xc7z020clg484-1"),
    ("zturn_lite_z007s", "Z-turn Lite 7007S", part_of(ZTurnLiteZ007SPlatform)),
    ("zturn_lite_z010", "Z-turn Lite 7010", part_of(ZTurnLiteZ010Platform)),
    ("zybo_z7_10", "Zybo Z7-10", "xc7z010clg400-1"),
    ("zybo_z7_20", "Zybo Z7-20", "xc7z020clg400-1"),
]

WARNINGS = {
    "ebaz4205": "this board's Ethernet runs through the fabric, so loading the bitstream cuts its "
    "network; work over the serial console",
}

BOARDS = {name: Board.with_part(part, name, title) for name, title, part in _ZYNQ_BOARDS}
BOARDS["ulx3s_85f"] = Board("ulx3s_85f", "ULX3S 85F", "LFE5U-85F-6BG381C", ECP5)
