# amaranth: UnusedElaboratable=no
"""A stream unit, the engine or a component of the user's as a Verilog core for other tools."""

from __future__ import annotations

import inspect
import os
import re
from pathlib import Path
from typing import Any

from amaranth.lib import wiring

from ...abi.manifest import engine_to_json
from ...hdl import Concat, Convert, Crop, Engine, Logical, SequenceExpand, Shuffle, Split
from ...hdl.adapters import CountFraming, FixedShape, Layer, Pad, Transpose, Upsample, VideoFraming
from ...hdl.adapters.moves import FixedMove
from ..templates import render
from ..verilog import to_verilog, without_false_loops
from .header import c_header
from .names import require_names
from .shell import Shell

__all__ = ["export"]

UNITS: dict[str, Any] = {
    "concat": Concat,
    "split": Split,
    "crop": Crop,
    "logical": Logical,
    "sequence_expand": SequenceExpand,
    "convert": Convert,
    "shuffle": Shuffle,
    "transpose": Transpose,
    "pad": Pad,
    "upsample": Upsample,
    "engine": Engine,
}

_UNDESCRIBED = ("table", "whole", "cores")
"""Arguments that a description leaves out: a table is long, and a core's name may be any text."""

_MOST_ITEMS_SHOWN = 9

LINT_WAIVERS = {
    "DECLFILENAME": "one file holds the wrapper and its core",
    "WIDTH": "Yosys leaves operands to Verilog's own extension and truncation rules",
    "UNUSED": "AXI has pins, and arithmetic has high bits, that the logic does not need",
    "CASEOVERLAP": "Yosys writes a multiplexer with one-hot selects as a casez",
}
"""The Verilator warnings that the generated module turns off for itself, and why."""


def export(core: Any, directory: str | os.PathLike[str], *, name: str | None = None) -> list[Path]:
    """Write ``core``, a stream unit, an adapter, an engine or any component; return the files.

    They are ``name`` followed by ``.v``, ``.h``, ``.core`` and ``_package.tcl``. ``name`` is also
    the top module's, and defaults to ``streampe_concat`` and so on. An engine with cores also
    gets a ``.json``, which describes them to the driver.
    """
    if not isinstance(core, wiring.Component):
        raise TypeError(f"core must be a wiring.Component, such as Crop(), not {core!r}")
    unit = _unit_in(core)
    unit_class = unit.kind if isinstance(unit, Layer) else type(unit)
    kind = next((kind for kind, cls in UNITS.items() if issubclass(unit_class, cls)), None)
    if kind is None:
        # A component of the user's. The class RGBScaler gives the kind rgb_scaler.
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", unit_class.__name__)
        unit, kind, description = None, "_".join(words).lower(), "".join(words)
    else:
        description = _describe(core)
    name = f"streampe_{kind}" if name is None else name
    shell = Shell(core)
    require_names(name, [pin.name for pin in shell.pins])

    facts = {"name": name, "description": description, "buses": shell.buses}
    logic = without_false_loops(to_verilog(shell, f"{name}__core", shell.ports))
    files = {
        f"{name}.v": render("core.v", **facts, pins=shell.pins, waivers=LINT_WAIVERS, logic=logic),
        f"{name}.h": c_header(name, description, core, unit),
        f"{name}.core": render("core.core", **facts, kind=kind),
        f"{name}_package.tcl": render("package.tcl", **facts, kind=kind),
    }
    if isinstance(core, Engine) and core.parameters.cores:
        files[f"{name}.json"] = engine_to_json(core.parameters)
    Path(directory).mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        Path(directory, file).write_text(text, encoding="utf-8", newline="\n")
    return [Path(directory, file) for file in files]


def _unit_in(core: Any) -> Any:
    core = core.core if isinstance(core, CountFraming | VideoFraming) else core
    return core.unit if isinstance(core, FixedShape) else core


def _describe(core: Any) -> str:
    """Return the Python expression that makes ``core``."""
    if isinstance(core, CountFraming | VideoFraming):
        pixels = getattr(core, "pixels", 1)
        arguments = [_describe(core.core)]
        if pixels > 1:
            arguments.append(f"pixels={pixels}")
    elif isinstance(core, Layer | FixedMove):
        width = {"beats": core.beats} if isinstance(core, Layer) else {"lanes": core.lanes}
        named = {**width, "element_bits": core.element_bits, **core.arguments}
        arguments = [core.kind.__name__] if isinstance(core, Layer) else []
        arguments += map(str, core.input_shapes)
        arguments += [f"{key}={_literal(value)}" for key, value in named.items()]
    elif isinstance(core, FixedShape):
        arguments = [_describe(core.unit), *map(str, core.input_shapes)]
        arguments += [f"{key}={_literal(value)}" for key, value in core.arguments.items()]
    else:
        source = core.parameters if isinstance(core, Engine) else core
        unit_class = next(cls for cls in UNITS.values() if isinstance(core, cls))
        keys = inspect.signature(unit_class).parameters
        arguments = [
            f"{key}={_literal(getattr(source, key))}" for key in keys if key not in _UNDESCRIBED
        ]
    return f"{type(core).__name__}({', '.join(arguments)})"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return repr(value)
    if not hasattr(value, "__len__"):
        return str(value)
    shown = [_literal(item) for item in value[:_MOST_ITEMS_SHOWN]]
    if len(value) > _MOST_ITEMS_SHOWN:
        shown.append("...")
    return f"[{', '.join(shown)}]"
