"""The open flow for the Zynq-7000: a user's own openXC7, or else Debian's builds of its tools."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ...abi.zynq import ZYNQ7000
from .. import tools, yosys
from ..boards import Board
from ..design import TOP, Design
from ..timing import Outcome, read_nextpnr
from ..xc7 import flow, programs
from .toolchain import Toolchain


def _own_database() -> Path | None:
    """Return the database of the user's own openXC7, if they have one and have set it up."""
    steps = [("nextpnr-xilinx", "nextpnr-himbaechel"), ("xc7frames2bit", "fpga-as")]
    database = os.environ.get("PRJXRAY_DB_DIR")
    found = all(any(map(tools.find, either)) for either in steps)
    return Path(database, "zynq7") if database and found else None


def _lacks(board: Board) -> bool:
    own = _own_database()
    return not (programs.serves(board.part) or (own and (own / board.part).is_dir()))


def _missing() -> str | None:
    if _own_database() is None and programs.find() is None:
        return f"the open toolchain is not installed (run `{programs.INSTALL}`)"
    return yosys.missing()


def _run(design: Design, directory: Path, progress: tools.Progress = tools.silent) -> Outcome:
    if _own_database() is None and (found := programs.find()):
        part = design.board.part
        return flow.make_bitstream(found, part, design.clock_hz, TOP, directory, progress)
    log = directory / "nextpnr.log"
    log.unlink(missing_ok=True)
    version = yosys.version()
    failure = tools.call(
        ["sh", "openxc7.sh"], directory, "openxc7.log", YOSYS=yosys.program(), PYTHON=sys.executable
    )
    outcome = read_nextpnr(tools.read_log(log), design.clock_hz, "openXC7", failure)
    outcome.facts["Tools"] = f"Yosys {version}, and the openXC7 on PATH"
    return outcome


TOOLCHAIN = Toolchain("openxc7", (ZYNQ7000.name,), True, "sh openxc7.sh", _missing, _run, _lacks)
