"""Place and route until timing is met, with a few seeds at most."""

from __future__ import annotations

import re
import time
from pathlib import Path

from .. import tools
from ..templates import render
from ..timing import Outcome, read_nextpnr
from ..tools import Progress, ToolError
from .database import die_of
from .programs import NEXTPNR, Programs

SEEDS = (1, 2, 3)
HOPELESS = 0.75
"""Seeds differ by a fifth or so. One that reaches less of the clock than this ends the search."""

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


class _Stuck(Exception):
    pass


def close_timing(
    programs: Programs, part: str, clock_hz: int, top: str, directory: Path, progress: Progress
) -> Outcome:
    """Turn ``top``.json into ``top``.fasm, which is left only if set-up and hold are met.

    Return the first outcome that meets both, or else the best.
    """
    fasm, log, die = directory / f"{top}.fasm", directory / "nextpnr.log", die_of(part)
    (directory / "openxc7.xdc").write_text("")  # No pins, and --freq constrains the one clock.
    command = [*programs.command(NEXTPNR), "--device", part, "--json", f"{top}.json"]
    command += ["--freq", f"{clock_hz / 1e6:.6f}", "--placer", "static", "--threads", "1"]
    command += ["-o", "xdc=openxc7.xdc", "-o", f"fasm={fasm.name}", "--log", log.name]
    if programs.chipdb or programs.chipdb_of(die).exists():
        command += ["--chipdb", str(programs.chipdb_of(die))]
    if die == "xc7z020":
        (directory / "floorplan.py").write_text(render("floorplan.py"))
        command += ["--pre-place", "floorplan.py"]

    misses, stuck = [], ""
    for seed in SEEDS:
        fasm.unlink(missing_ok=True)
        log.unlink(missing_ok=True)
        progress(f"Placing and routing with seed {seed} of at most {len(SEEDS)}")
        watch = _Watch(progress)
        try:
            status = tools.follow(
                [*command, "--seed", str(seed)], directory, watch, **programs.environment
            )
        except _Stuck as error:
            progress(f"Seed {seed}: {(stuck := str(error))}")
            continue
        failure = f"{tools.cause(watch.last_words)} (see {log})" if status else None
        outcome = read_nextpnr(tools.read_log(log), clock_hz, "nextpnr", failure)
        outcome.facts["Seed"] = str(seed)
        if not outcome.missed:
            return outcome
        progress(f"Seed {seed} missed timing: {outcome.describe_misses()}")
        misses.append(outcome)
        if outcome.reached_mhz(clock_hz) * 1e6 < HOPELESS * clock_hz:
            break
    fasm.unlink(missing_ok=True)
    if not misses:
        raise ToolError(f"nextpnr failed with each seed: {stuck}; try fewer operators or inputs")
    return max(misses, key=lambda outcome: min(outcome.slack_ns.values()))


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
            raise _Stuck(f"{step.lower()} did not settle in {_MOST_ITERATIONS[step]} rounds")
        now = time.monotonic()
        if step != self._step or now - self._shown > _QUIET_SECONDS:
            self._step, self._shown = step, now
            left = "" if shared_wires is None else f", {shared_wires:,} wires still shared"
            self._progress(f"  {now - self._started:3.0f} s  {step}: round {iteration}{left}")
