"""The steps from a build folder's Verilog to its bitstream."""

from __future__ import annotations

import json
import re
from pathlib import Path

from ...abi.bitstream import Bitstream
from ...abi.manifest import STEM
from .. import tools, yosys
from ..area import Area, read_cells
from ..timing import Outcome
from ..tools import Progress, ToolError
from . import closure, fasm, netlist, readback
from .database import Database, die_of
from .programs import BITREAD, FRAMES_TO_BIT, NEXTPNR, Programs

_CAPACITY = {"xc7z010": (17_600, 35_200, 60), "xc7z020": (53_200, 106_400, 140)}
"""LUTs, flip-flops and RAMB36."""


def make_bitstream(
    programs: Programs, part: str, clock_hz: int, top: str, directory: Path, progress: Progress
) -> Outcome:
    """Leave the bitstream in ``directory`` if it meets timing and reads back as it should."""
    database = Database(programs.database, part)
    progress("Synthesising")
    versions = {"Yosys": yosys.version(), **(programs.versions or _ask_version(programs))}
    delays = synthesise(top, directory)
    area = Area.of(read_cells(directory / "cells.json"))
    counts = {"LUTs": area.luts, "Flip-flops": area.flip_flops, "RAMB36": area.ramb36}
    used = {}
    for (kind, count), most in zip(counts.items(), _CAPACITY.get(die_of(part), ())):
        used[kind] = f"{count:,g} of {most:,}"
        if count > most:
            raise ToolError(f"the design needs {used[kind]} {kind}; try fewer operators or inputs")

    routed = closure.close_timing(programs, part, clock_hz, top, directory, progress)
    facts = dict(routed.facts)
    if routed.slack_ns and not routed.missed:
        facts["Hold"] = f"met on every path, with {delays:,} more LUTs as delays before block RAM"
        progress("Assembling the bitstream, and reading it back")
        with (directory / f"{top}.fasm").open(encoding="utf-8") as lines:
            wanted = fasm.assemble(lines, database)
        (directory / f"{STEM}.bit").write_bytes(_pack(programs, database, wanted, top, directory))
        facts["Read back"] = f"all {len(wanted.bits):,} set bits, which decode to the same features"
    facts["Tools"] = ", ".join(f"{name} {version}" for name, version in versions.items())
    return Outcome(used or routed.utilisation, routed.slack_ns, facts)


def synthesise(top: str, directory: Path) -> int:
    """Write ``top``.json as nextpnr will read it; return how many delays repair its hold time."""
    yosys.run_script("yosys.ys", directory)
    path = directory / f"{top}.json"
    design = json.loads(path.read_bytes())
    netlist.avoid_single_port_ram(design["modules"][top])
    delays = netlist.repair_hold(design["modules"][top])
    design["modules"][top]["settings"] = closure.SETTINGS
    path.write_text(json.dumps(design), encoding="utf-8")
    return delays


def _pack(
    programs: Programs, database: Database, wanted: fasm.Configuration, top: str, directory: Path
) -> bytes:
    frames, packed, bits = (directory / f"{top}.{kind}" for kind in ("frames", "partial", "bits"))

    def run(program: str, *arguments: str) -> None:
        command = [*programs.command(program), "--part_file", str(database.part_file), *arguments]
        if failure := tools.call(command, directory, f"{program}.log"):
            raise ToolError(f"{program} failed: {failure}")

    try:
        frames.write_text(wanted.frames())
        files = ["--frm_file", frames.name, "--output_file", packed.name]
        run(FRAMES_TO_BIT, "--part_name", database.part, *files)
        # The header that it writes has the time of day.
        content = Bitstream.parse(packed.read_bytes()).to_bit(top)
        packed.write_bytes(content)
        run(BITREAD, "-y", "-z", "-o", bits.name, packed.name)
        readback.check(readback.parse_bits(bits.read_text()), wanted, database)
    finally:
        for scratch in packed, bits:
            scratch.unlink(missing_ok=True)
    return content


def _ask_version(programs: Programs) -> dict[str, str]:
    lines: list[str] = []
    tools.follow([*programs.command(NEXTPNR), "--version"], Path(), lines.append)
    found = re.search(r"Version ([^)]+)", "".join(lines))
    return {NEXTPNR: found[1] if found else "of unknown version"}
