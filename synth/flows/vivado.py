"""AMD's Vivado, for every Zynq."""

from __future__ import annotations

import re
from pathlib import Path

from ...abi.zynq import ZYNQ_FAMILIES
from .. import tools
from ..design import Design
from ..timing import TimingResult
from .toolchain import Toolchain

_COMMAND = "vivado -mode batch -nojournal -source vivado.tcl"

# The columns between Used and Available vary with the release.
_USED = re.compile(
    r"^\| ((?:Slice|CLB) (?:LUTs|Registers)|Block RAM Tile|DSPs)\*? +\| +([\d.]+) \|"
    r".*\| +(\d+) \| +<?[\d.]+ \|$",
    re.MULTILINE,
)


def _missing() -> str | None:
    return None if tools.find("vivado") else "vivado is not on PATH (source its settings64.sh)"


def _run(design: Design, directory: Path, progress: tools.Progress = tools.silent) -> TimingResult:
    slack, utilisation = directory / "vivado_slack.txt", directory / "vivado_utilization.rpt"
    for stale in (slack, utilisation):
        stale.unlink(missing_ok=True)
    failure = tools.call(_COMMAND.split(), directory, "vivado.out")
    rows = _USED.findall(tools.read_log(utilisation))
    slacks = re.findall(r"^(\w+) (-?[\d.]+)$", tools.read_log(slack), re.MULTILINE)
    outcome = TimingResult(
        {kind: f"{float(used):,g} of {int(total):,}" for kind, used, total in rows},
        {kind: float(ns) for kind, ns in slacks},
    )
    if failure and not outcome.missed:
        raise tools.ToolError(f"Vivado failed: {failure}")
    return outcome


TOOLCHAIN = Toolchain(
    name="vivado",
    families=tuple(ZYNQ_FAMILIES),
    makes_bitstream=True,
    command=_COMMAND,
    missing=_missing,
    run=_run,
)
