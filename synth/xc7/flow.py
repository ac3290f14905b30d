"""The steps from a build folder's Verilog to its signed-off bitstream."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from ...abi.manifest import STEM
from .. import tools, yosys
from ..area import Area, read_cells
from ..timing import TimingResult
from ..tools import Progress, ToolError
from . import netlist, nextpnr, packing, placement, placer
from .closure import RoutedLayout, close_timing
from .database import Database, die_of
from .programs import NEXTPNR, Programs
from .signoff import sign_off

TIMING_REPORT = "timing.txt"

_CAPACITY = {"xc7z010": (17_600, 35_200, 60), "xc7z020": (53_200, 106_400, 140)}
"""LUTs, flip-flops and RAMB36."""


def make_bitstream(
    programs: Programs,
    part: str,
    clocks_hz: Sequence[int],
    top: str,
    directory: Path,
    progress: Progress,
) -> TimingResult:
    """Leave the bitstream in ``directory`` if it equals the netlist and works at one of the clocks.

    The outcome is for the highest of ``clocks_hz`` that is met, or else for the lowest.
    """
    database = Database(programs.database, part)
    progress("Synthesising")
    versions = {"Yosys": yosys.version(), **(programs.versions or _ask_version(programs))}
    module = synthesise(top, directory)
    used = _utilisation(part, directory)

    router = nextpnr.Nextpnr(programs, part, top, directory, progress)
    packed = router.pack()

    def lay_out(seed: int) -> RoutedLayout:
        bels = placer.place(packed, database, seed, progress)
        files = {placement.PLACEMENT: json.dumps(bels)}
        _write(directory, files)
        progress("  Routing")
        places = placement.read_places(bels, database)
        fasm = placement.with_contents(router.route(max(clocks_hz), seed), module, places)
        progress("  Signing off")
        bitstream, bits = packing.pack(fasm, programs, database, top, directory)
        verdict = sign_off(bits, module, places, database)
        return RoutedLayout(seed, bitstream, verdict, {**files, f"{top}.fasm": fasm})

    best = close_timing(lay_out, max(clocks_hz), progress)
    met_hz = best.highest_of(clocks_hz)
    clock_hz = met_hz or min(clocks_hz)
    _write(directory, {**best.files, TIMING_REPORT: best.verdict.details(max(clocks_hz))})
    if met_hz:
        (directory / f"{STEM}.bit").write_bytes(best.bitstream)

    record = best.verdict.at(clock_hz)
    facts = {**best.verdict.rows(), "Seed": str(best.seed)}
    facts["Tools"] = "\n".join(f"{name} {version}" for name, version in versions.items())
    slack_ns = {"setup": record.setup_slack_ns, "hold": record.hold_slack_ns}
    return TimingResult(used, slack_ns, facts, clock_hz, record)


def synthesise(top: str, directory: Path) -> netlist.Module:
    """Write ``top``.json as nextpnr will read it, and return its module."""
    yosys.run_script("yosys.ys", directory)
    path = directory / f"{top}.json"
    design = json.loads(path.read_bytes())
    module: netlist.Module = design["modules"][top]
    netlist.refuse_unknown_cells(module)
    netlist.repair_hold(module)
    module["settings"] = nextpnr.SETTINGS
    path.write_text(json.dumps(design), encoding="utf-8")
    return module


def _write(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")


def _utilisation(part: str, directory: Path) -> dict[str, str]:
    area = Area.of(read_cells(directory / "cells.json"))
    counts = {"LUTs": area.luts, "Flip-flops": area.flip_flops, "RAMB36": area.ramb36}
    used = {}
    for (kind, count), most in zip(counts.items(), _CAPACITY[die_of(part)]):
        used[kind] = f"{count:,g} of {most:,}"
        if count > most:
            raise ToolError(f"the design needs {used[kind]} {kind}; try fewer operators or inputs")
    return used


def _ask_version(programs: Programs) -> dict[str, str]:
    lines: list[str] = []
    tools.follow([*programs.command(NEXTPNR), "--version"], Path(), lines.append)
    found = re.search(r"Version ([^)]+)", "".join(lines))
    return {NEXTPNR: found[1] if found else "of unknown version"}
