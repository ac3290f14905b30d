"""From a board's name to a bitstream and the files that go with it."""

from __future__ import annotations

import hashlib
import os
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..abi.bitstream import Bitstream
from ..abi.manifest import STEM
from ..abi.parameters import ABI_VERSION, require_choice
from . import kria, tools
from .boards import ECP5, Board
from .cores import Core
from .design import Design
from .flows import TOOLCHAINS, Toolchain
from .timing import Outcome
from .xc7 import programs

__all__ = ["Build", "build"]

REPORT = "report.txt"
PRODUCTS = [
    *(f"{STEM}.{suffix}" for suffix in ("bit", "bin", "json", "dts", "dtbo")),
    *(f"{kria.FOLDER}/{name}" for name in kria.FILES),
    REPORT,
]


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
    the paths of their descriptions or as ``Core`` objects.
    """
    if (board is None) == (part is None):
        raise ValueError("name either a board or a part; `streampe boards` lists the boards")
    target = Board.named(board) if board is not None else Board.with_part(str(part))
    makers = [flow for flow in TOOLCHAINS.values() if flow.serves(target) and flow.makes_bitstream]
    candidates = makers if toolchain is None else [_named(toolchain, target)]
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
    _write_sources(design, folder, progress)
    if sources_only:
        return Build(
            folder, None, _report(design, folder, f"none was made. {_advice(makers, folder)}")
        )
    flow = next((flow for flow in candidates if not flow.missing()), None)
    if flow is None:
        lacking = " and ".join(str(flow.missing()) for flow in candidates)
        advice = _advice([flow for flow in candidates if flow in makers] or makers, folder)
        _report(design, folder, f"none was made: {lacking}. {advice}")
        raise tools.ToolError(f"no bitstream was made: {lacking}. {advice}")

    progress(f"Running {flow.name}, which takes minutes; its logs are in {folder}")
    outcome = flow.run(design, folder, progress)
    if not flow.makes_bitstream:
        verdict = f"none was made: {flow.name} gives only a netlist. {_advice(makers, folder)}"
        return Build(folder, None, _report(design, folder, verdict, flow, outcome))
    return _finish(design, folder, flow, outcome)


def _named(toolchain: str, board: Board) -> Toolchain:
    usable = [name for name, flow in TOOLCHAINS.items() if board.family in flow.families]
    require_choice(f"toolchain for {board.title}", toolchain, usable)
    if not TOOLCHAINS[toolchain].serves(board):
        raise ValueError(f"{toolchain}'s database has no {board.part}; this part needs Vivado")
    return TOOLCHAINS[toolchain]


def _write_sources(design: Design, folder: Path, progress: tools.Progress) -> None:
    manifest = design.manifest("none", {}).to_json()
    files = {**design.logic(), **design.scripts(), f"{STEM}.json": manifest}
    folder.mkdir(parents=True, exist_ok=True)
    progress(f"Writing the sources to {folder}")
    # An earlier bitstream must neither be lost nor lie beside another design's manifest.
    if (folder / f"{STEM}.bit").exists():
        previous = folder / "previous"
        progress(f"Moving the earlier bitstream and its files to {previous}")
        previous.mkdir(exist_ok=True)
        for name in PRODUCTS:
            (previous / name).unlink(missing_ok=True)
            if (folder / name).exists():
                (previous / name).parent.mkdir(exist_ok=True)
                (folder / name).replace(previous / name)
    for name in PRODUCTS:
        (folder / name).unlink(missing_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")

    if f"{STEM}.dts" in files:
        options = ["-@", "-I", "dts", "-O", "dtb", "-o", f"{STEM}.dtbo", f"{STEM}.dts"]
        if (dtc := programs.dtc()) is None:
            progress(f"dtc is not installed; compile the overlay with: dtc {shlex.join(options)}")
        elif failure := tools.call([*dtc, *options], folder, "dtc.log"):
            raise tools.ToolError(f"dtc failed: {failure}")


def _advice(flows: list[Toolchain], folder: Path) -> str:
    names = " or ".join(flow.name for flow in flows)
    commands = " or ".join(f"`{flow.command}`" for flow in flows)
    return (
        f"The sources in {folder} are complete. Where {names} is installed, `streampe build` "
        f"makes the bitstream, and so does {commands} in that folder"
    )


def _finish(design: Design, folder: Path, flow: Toolchain, outcome: Outcome) -> Build:
    bit = folder / f"{STEM}.bit"
    if outcome.missed or not outcome.slack_ns:
        bit.unlink(missing_ok=True)
        why = f"{flow.name} reported no timing"
        if outcome.missed:
            why = (
                f"timing was missed at {design.clock_hz / 1e6:g} MHz ({outcome.describe_misses()})"
            )
        if "setup" in outcome.missed:
            why += f"; this placement reaches {outcome.reached_mhz(design.clock_hz):.1f} MHz"
        _report(design, folder, f"none was made: {why}", flow, outcome)
        raise tools.ToolError(f"no bitstream was made: {why}; see {folder / REPORT}")
    if not bit.exists():
        raise tools.ToolError(f"{flow.name} finished without writing {bit}")

    contents = {"bit": bit.read_bytes()}
    if design.board.family != ECP5:
        contents["bin"] = Bitstream.parse(contents["bit"]).to_bin()
        bit.with_suffix(".bin").write_bytes(contents["bin"])
    digests = {kind: hashlib.sha256(content).hexdigest() for kind, content in contents.items()}
    bit.with_suffix(".json").write_text(design.manifest(flow.name, digests).to_json())
    if design.board.is_kria:
        outcome.facts["Kria app"] = kria.write_app(folder)
    return Build(folder, bit, _report(design, folder, str(bit), flow, outcome))


def _report(
    design: Design,
    folder: Path,
    bitstream: str,
    flow: Toolchain | None = None,
    outcome: Outcome | None = None,
) -> str:
    engine = design.parameters
    rows = {
        "Board": f"{design.board.title} ({design.board.part})",
        "Engine": f"{engine.data_width} bits, {engine.inputs} concat inputs, "
        f"{', '.join(engine.operators)}; ABI {ABI_VERSION}",
        "Clock": f"{design.clock_hz / 1e6:g} MHz",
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
    width = max(map(len, rows))
    text = "".join(f"{name:{width}}  {value}\n" for name, value in rows.items())
    (folder / REPORT).write_text(text, encoding="utf-8")
    return text
