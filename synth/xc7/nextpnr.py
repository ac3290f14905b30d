"""Have nextpnr pack a netlist into the chip's cells, and route a placement of those."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from pathlib import Path

from .. import tools
from ..templates import render
from ..tools import Progress, ToolError
from . import chipdb
from .database import die_of
from .placement import PLACEMENT
from .programs import NEXTPNR, Programs

SETTINGS = {"router2/estimateWeight": "2.75", "router2/bbMargin/y": "12"}
"""For the netlist's top module; both save time. The processor's nets need a margin of 12 rows."""

MOST_ROUNDS = 300
"""Of routing. It is a count and not seconds, so that a slow machine gives the same bits."""

_PACKED = "packed.json"
_ROUND = re.compile(r"Info: +iter=(\d+) wires=\d+ overused=(\d+)")
_QUIET_SECONDS = 20


class RoutingStuck(ToolError):
    """The router is going nowhere with this placement."""


@dataclass(frozen=True)
class Nextpnr:
    """Works on ``top``.json in ``directory``."""

    programs: Programs
    part: str
    top: str
    directory: Path
    progress: Progress

    def pack(self) -> Path:
        """Return the file that lists the packed cells."""
        (self.directory / "pack.py").write_text(render("pack.py", packed=_PACKED))
        self._run("--run", "pack.py")
        return self.directory / _PACKED

    def route(self, clock_hz: int, seed: int) -> str:
        """Return the FASM for ``PLACEMENT``, whatever nextpnr makes of its timing."""
        (self.directory / "place.py").write_text(render("place.py", placement=PLACEMENT))
        fasm = self.directory / f"{self.top}.fasm"
        options = ["--pre-place", "place.py", "--placer-heap-no-ctrl-set"]
        options += ["-o", f"fasm={fasm.name}"]
        options += ["--freq", f"{clock_hz / 1e6:.6f}", "--timing-allow-fail", "--threads", "1"]
        self._run(*options, "--seed", str(seed))
        return fasm.read_text(encoding="utf-8")

    def _run(self, *options: str) -> None:
        log, chip = self.directory / "nextpnr.log", self.directory / "chipdb.bin"
        (self.directory / "openxc7.xdc").write_text("")  # No pins; --freq constrains the clock.
        command = [*self.programs.command(NEXTPNR), "--device", self.part, "--log", log.name]
        command += ["--json", f"{self.top}.json", "-o", "xdc=openxc7.xdc"]
        original = self.programs.chipdb_of(die_of(self.part))
        watch = _OutputWatcher(self.progress)
        try:
            # Without a file of its own, a user's nextpnr has the database built in.
            if original.exists() or self.programs.chipdb:
                chip.write_bytes(chipdb.calibrated(original, self.programs.database))
                command += ["--chipdb", chip.name]
            command += options
            if tools.follow(command, self.directory, watch, **self.programs.environment):
                raise ToolError(f"nextpnr failed: {tools.cause(watch.cause)} (see {log})")
        finally:
            chip.unlink(missing_ok=True)


class _OutputWatcher:
    """Turn nextpnr's output into a line now and then, and end a run that is going nowhere."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._shown_at = progress, time.monotonic()
        self.cause = ""
        """The first line with an error, or else the last line."""

    def __call__(self, line: str) -> None:
        if line and "ERROR" not in self.cause:
            self.cause = line
        if not (match := _ROUND.match(line)):
            return
        rounds, shared = map(int, match.groups())
        if rounds > MOST_ROUNDS:
            raise RoutingStuck(f"routing did not settle in {MOST_ROUNDS} rounds")
        if time.monotonic() - self._shown_at > _QUIET_SECONDS:
            self._shown_at = time.monotonic()
            self._progress(f"  Routing: round {rounds}, {shared:,} wires still shared")
