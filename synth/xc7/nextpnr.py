"""One run of nextpnr, from the netlist to FASM."""

from __future__ import annotations

import re
import time
from pathlib import Path

from .. import tools
from ..templates import render
from ..tools import Progress, ToolError
from . import chipdb
from .database import die_of
from .placement import PLACEMENT
from .programs import NEXTPNR, Programs

SETTINGS = {"router2/estimateWeight": "2.75"}
"""For the netlist's top module. The default weight routes as well, but several times slower."""

# Counts, not seconds, so that a slow machine gives the same bits. A good run needs under a quarter.
_MOST_ITERATIONS = {"Placing": 3000, "Routing": 300}
_STEPS = {
    "Placing": re.compile(r"Info: iter=(\d+) steplen"),
    "Refining the placement": re.compile(r"Info: +at iteration #(\d+)"),
    "Routing": re.compile(r"Info: +iter=(\d+) wires=\d+ overused=(\d+)"),
}
_QUIET_SECONDS = 20


class Stuck(ToolError):
    """The placer or the router is going nowhere with this seed."""


def place_and_route(
    programs: Programs,
    part: str,
    clock_hz: int,
    seed: int,
    top: str,
    directory: Path,
    progress: Progress,
) -> None:
    """Turn ``top``.json into ``top``.fasm and ``PLACEMENT``, whatever nextpnr makes of timing."""
    log, chip, die = directory / "nextpnr.log", directory / "chipdb.bin", die_of(part)
    files = {
        "openxc7.xdc": "",  # No pins, and --freq constrains the one clock.
        "before_routing.py": render("before_routing.py", placement=PLACEMENT),
    }
    command = [*programs.command(NEXTPNR), "--device", part, "--json", f"{top}.json"]
    command += ["--freq", f"{clock_hz / 1e6:.6f}", "--timing-allow-fail", "--placer", "static"]
    command += ["--pre-route", "before_routing.py", "--threads", "1", "--log", log.name]
    command += ["-o", "xdc=openxc7.xdc", "-o", f"fasm={top}.fasm"]
    if die == "xc7z020":
        files["floorplan.py"] = render("floorplan.py")
        command += ["--pre-place", "floorplan.py"]
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")

    watch = _Watch(progress)
    try:
        if (original := programs.chipdb_of(die)).exists() or programs.chipdb:
            chip.write_bytes(chipdb.calibrated(original, programs.database))
            command += ["--chipdb", chip.name]
        command += ["--seed", str(seed)]
        if tools.follow(command, directory, watch, **programs.environment):
            raise ToolError(f"nextpnr failed: {tools.cause(watch.last_words)} (see {log})")
    finally:
        chip.unlink(missing_ok=True)


class _Watch:
    """Turn nextpnr's output into a line now and then, and end a run that is going nowhere."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._step = progress, ""
        self._started = self._shown = time.monotonic()
        self.last_words = ""

    def __call__(self, line: str) -> None:
        if line and "ERROR" not in self.last_words:
            self.last_words = line
        for step, pattern in _STEPS.items():
            if match := pattern.match(line):
                self._advance(step, *map(int, match.groups()))
        if "Running router2" in line:
            self._advance("Routing", 0)

    def _advance(self, step: str, iteration: int, shared_wires: int | None = None) -> None:
        if iteration > _MOST_ITERATIONS.get(step, iteration):
            raise Stuck(f"{step.lower()} did not settle in {_MOST_ITERATIONS[step]} rounds")
        now = time.monotonic()
        if step != self._step or now - self._shown > _QUIET_SECONDS:
            self._step, self._shown = step, now
            left = "" if shared_wires is None else f", {shared_wires:,} wires still shared"
            self._progress(f"  {now - self._started:3.0f} s  {step}: round {iteration}{left}")
