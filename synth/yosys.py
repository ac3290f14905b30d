"""Choose and run the Yosys that maps a design to Xilinx cells."""

from __future__ import annotations

import re
from pathlib import Path

from . import tools

OLDEST = (0, 65)
WHY_NOT_OLDER = "miswires 72-bit block RAM"
"""Silently: the upper four parity inputs of a RAMB36 get the lower four's signals."""


def program() -> str:
    """Return the pinned Yosys of the synth extra, unless only another is installed."""
    return tools.packaged("yosys")


def missing() -> str | None:
    return None if tools.find(program()) else f"Yosys was not found ({tools.SYNTH_EXTRA})"


def version() -> str:
    """Return the version of that Yosys; raise ``ToolError`` if it is too old."""
    lines: list[str] = []
    tools.follow([program(), "-V"], Path(), lines.append)
    found = re.search(r"^Yosys ((\d+)\.(\d+)\S*)", "\n".join(lines), re.MULTILINE)
    if not found or (int(found[2]), int(found[3])) < OLDEST:
        raise tools.ToolError(
            f"the version of {tools.find(program())} is {found[1] if found else 'unknown'}, "
            f"and Yosys before {OLDEST[0]}.{OLDEST[1]} {WHY_NOT_OLDER}; {tools.SYNTH_EXTRA}"
        )
    return found[1]


def run_script(script: str, directory: Path) -> None:
    tools.run(program(), ["-s", script], directory, "yosys.log")
