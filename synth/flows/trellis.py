"""Yosys, nextpnr and Project Trellis, for the ECP5. All three come with the synth extra."""

from __future__ import annotations

from pathlib import Path

from ...abi.manifest import STEM
from .. import tools
from ..boards import ECP5
from ..design import TOP, Design
from ..timing import TimingResult, read_nextpnr
from .toolchain import Toolchain

_SCRIPT = f"build_{TOP}.sh"
_PROGRAMS = {"YOSYS": "yosys", "NEXTPNR_ECP5": "nextpnr-ecp5", "ECPPACK": "ecppack"}


def _missing() -> str | None:
    absent = [name for name in _PROGRAMS.values() if not tools.find(tools.packaged(name))]
    return f"{absent[0]} was not found ({tools.SYNTH_EXTRA})" if absent else None


def _run(design: Design, directory: Path, progress: tools.Progress = tools.silent) -> TimingResult:
    log, packed = directory / f"{TOP}.tim", directory / f"{TOP}.bit"
    for stale in (log, packed):
        stale.unlink(missing_ok=True)
    programs = {variable: tools.packaged(name) for variable, name in _PROGRAMS.items()}
    failure = tools.call(["sh", _SCRIPT], directory, "trellis.log", **programs)
    outcome = read_nextpnr(tools.read_log(log), design.clock_hz, "the ECP5 flow", failure)
    if packed.exists():
        packed.replace(directory / f"{STEM}.bit")
    return outcome


TOOLCHAIN = Toolchain(
    name="trellis",
    families=(ECP5,),
    makes_bitstream=True,
    command=f"sh {_SCRIPT}",
    missing=_missing,
    run=_run,
)
