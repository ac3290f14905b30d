"""From a board's name to a bitstream and the files that go with it."""

from __future__ import annotations

import hashlib
import os
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ..abi.bitstream import Bitstream
from ..abi.manifest import STEM
from ..abi.parameters import ABI_VERSION, require_choice
from . import kria, tools
from .boards import ECP5, Board
from .cores import Core
from .design import Design
from .flows import TOOLCHAINS, Toolchain
from .folder import REPORT, cleared
from .timing import TimingResult
from .xc7 import programs

__all__ = ["Build", "build"]


@dataclass(frozen=True)
class Build:
    """A finished build. ``bitstream`` is ``None`` if only sources or a netlist were asked for."""

    directory: Path
    bitstream: Path | None
    report: str


def build(
    board: str | None = None,
    *,
    part: str | None = None,
    directory: str | os.PathLike[str] | None = None,
    toolchain: str | None = None,
    sources_only: bool = False,
    clock_mhz: float | None = None,
    inputs: int = 4,
    operators: Collection[str] | None = None,
    memory_bytes: int | None = None,
    baud: int | None = None,
    cores: Iterable[Core | str | os.PathLike[str]] = (),
    progress: tools.Progress = tools.silent,
) -> Build:
    """Build the engine for ``board``, or for any Zynq ``part``, in ``build/NAME`` or ``directory``.

    ``toolchain`` defaults to the first that is installed and makes a bitstream. If there is none,
    or a tool fails, or timing is missed, the sources are left in place and ``ToolError`` says why.
    ``operators`` defaults to every unit for which the chip has room. ``cores`` are users' own, as
    the paths of their descriptions or as ``Core`` objects. Without ``clock_mhz``, the open
    Zynq-7000 flow takes the highest usual rate that it meets, up to the board's default.
    """
    if (board is None) == (part is None):
        raise ValueError("name either a board or a part; `streampe boards` lists the boards")
    target = Board.named(board) if board is not None else Board.with_part(str(part))
    if toolchain is None:
        candidates = _bitstream_toolchains(target)
    else:
        candidates = [_named_toolchain(toolchain, target)]
    design = Design.checked(
        target,
        clock_mhz=clock_mhz,
        inputs=inputs,
        operators=operators,
        memory_bytes=memory_bytes,
        baud=baud,
        cores=cores,
    )
    folder = Path("build", target.name) if directory is None else Path(directory)

    for warning in design.warnings:
        progress(f"Warning: {warning}")
    logic = design.logic()
    with cleared(folder, progress):
        progress(f"Writing the sources to {folder}")
        _write(folder, logic)
        _write_scripts(design, folder, progress)
        if sources_only:
            verdict = f"none was made. {_advice(design, folder)}"
            return Build(folder, None, _write_report(design, folder, verdict))
        return _run(design, folder, candidates, progress)


def _run(
    design: Design, folder: Path, candidates: list[Toolchain], progress: tools.Progress
) -> Build:
    flow = next((flow for flow in candidates if not flow.missing()), None)
    advice = _advice(design, folder)
    if flow is None:
        lacking = " and ".join(str(flow.missing()) for flow in candidates)
        _write_report(design, folder, f"none was made: {lacking}. {advice}")
        raise tools.ToolError(f"no bitstream was made: {lacking}. {advice}")

    progress(f"Running {flow.name}, which takes minutes; its logs are in {folder}")
    outcome = flow.run(design, folder, progress)
    if not flow.makes_bitstream:
        verdict = f"none was made: {flow.name} gives only a netlist. {advice}"
        return Build(folder, None, _write_report(design, folder, verdict, flow, outcome))
    if outcome.clock_hz and outcome.clock_hz != design.clock_hz:
        note = f"{_mhz(design)} was missed; this is the highest usual rate that is met"
        design = replace(design, clock_hz=outcome.clock_hz)
        if not outcome.missed:
            progress(f"The clock is {_mhz(design)}: {note}")
            outcome.facts["Clock"] = f"{_mhz(design)}: {note}"
        _write_scripts(design, folder, progress)
    return _finish(design, folder, flow, outcome)


def _bitstream_toolchains(board: Board) -> list[Toolchain]:
    return [flow for flow in TOOLCHAINS.values() if flow.serves(board) and flow.makes_bitstream]


def _named_toolchain(toolchain: str, board: Board) -> Toolchain:
    usable = [name for name, flow in TOOLCHAINS.items() if board.family in flow.families]
    require_choice(f"toolchain for {board.title}", toolchain, usable)
    if not TOOLCHAINS[toolchain].serves(board):
        raise ValueError(f"{toolchain}'s database has no {board.part}; this part needs Vivado")
    return TOOLCHAINS[toolchain]


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def _write_scripts(design: Design, folder: Path, progress: tools.Progress) -> None:
    """Write all that depends on the clock, but for the logic."""
    files = {**design.scripts(), f"{STEM}.json": design.manifest("none", {}).to_json()}
    _write(folder, files)
    if f"{STEM}.dts" in files:
        options = ["-@", "-I", "dts", "-O", "dtb", "-o", f"{STEM}.dtbo", f"{STEM}.dts"]
        if (dtc := programs.dtc()) is None:
            progress(f"dtc is not installed; compile the overlay with: dtc {shlex.join(options)}")
        elif failure := tools.call([*dtc, *options], folder, "dtc.log"):
            raise tools.ToolError(f"dtc failed: {failure}")


def _advice(design: Design, folder: Path) -> str:
    flows = _bitstream_toolchains(design.board)
    names = " or ".join(flow.name for flow in flows)
    commands = " or ".join(f"`{flow.command}`" for flow in flows if flow.command)
    return (
        f"The sources in {folder} are complete. Where {names} is installed, `streampe build` "
        f"makes the bitstream, and so does {commands} in that folder"
    )


def _finish(design: Design, folder: Path, flow: Toolchain, outcome: TimingResult) -> Build:
    bit = folder / f"{STEM}.bit"
    if outcome.missed or not outcome.slack_ns:
        bit.unlink(missing_ok=True)
        if outcome.missed:
            why = f"timing was missed at {_mhz(design)} ({outcome.describe_misses()})"
        else:
            why = f"{flow.name} reported no timing"
        if "setup" in outcome.missed:
            why += f"; this placement reaches {outcome.reached_mhz(design.clock_hz):.1f} MHz"
        _write_report(design, folder, f"none was made: {why}", flow, outcome)
        raise tools.ToolError(f"no bitstream was made: {why}; see {folder / REPORT}")
    if not bit.exists():
        raise tools.ToolError(f"{flow.name} finished without writing {bit}")

    contents = {"bit": bit.read_bytes()}
    if design.board.family != ECP5:
        contents["bin"] = Bitstream.parse(contents["bit"]).to_bin()
        bit.with_suffix(".bin").write_bytes(contents["bin"])
    digests = {kind: hashlib.sha256(content).hexdigest() for kind, content in contents.items()}
    manifest = design.manifest(flow.name, digests, outcome.sign_off)
    bit.with_suffix(".json").write_text(manifest.to_json())
    if design.board.is_kria:
        outcome.facts["Kria app"] = kria.write_app(folder)
    return Build(folder, bit, _write_report(design, folder, str(bit), flow, outcome))


def _write_report(
    design: Design,
    folder: Path,
    bitstream: str,
    flow: Toolchain | None = None,
    outcome: TimingResult | None = None,
) -> str:
    engine = design.parameters
    rows = {
        "Board": f"{design.board.title} ({design.board.part})",
        "Engine": f"{engine.data_width} bits, {engine.inputs} concat inputs, "
        f"{', '.join(engine.operators)}; ABI {ABI_VERSION}",
        "Clock": _mhz(design),
    }
    if engine.cores:
        rows["Cores"] = ", ".join(core.name for core in engine.cores)
    if flow and outcome:
        rows |= {"Toolchain": flow.name, **outcome.utilisation}
        slacks = ", ".join(f"{kind} slack {ns:.3f} ns" for kind, ns in outcome.slack_ns.items())
        verdict = "missed" if outcome.missed else "met"
        rows["Timing"] = f"{verdict}: {slacks}" if slacks else "not checked"
        if "setup" in outcome.slack_ns:
            rows["Highest clock"] = f"{outcome.reached_mhz(design.clock_hz):.1f} MHz"
        rows |= outcome.facts
    if design.warnings:
        rows["Warning"] = "; ".join(design.warnings)
    rows["Bitstream"] = bitstream
    text = _two_columns(rows)
    (folder / REPORT).write_text(text, encoding="utf-8")
    return text


def _two_columns(rows: dict[str, str]) -> str:
    width = max(map(len, rows)) + 2
    text = ""
    for name, value in rows.items():
        text += name.ljust(width) + value.replace("\n", "\n" + " " * width) + "\n"
    return text


def _mhz(design: Design) -> str:
    return f"{design.clock_hz / 1e6:g} MHz"
