"""The C header of a core, from the definitions in ``abi``."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from ...abi import commands, conversions, descriptors, parameters, registers, shuffle
from ...abi.layout import Layout
from ...hdl import Concat, Convert, Crop, Engine, Logical, Shuffle, Split
from ..templates import render
from .shell import COMMAND_WORD_BITS


class Macro(NamedTuple):
    name: str
    value: str
    doc: str = ""


Section = tuple[str, list[Macro]]


def c_header(name: str, description: str, core: Any, unit: Any) -> str:
    """Return the header for ``core``, which is ``unit`` or adapters around it.

    For a component of the user's, ``unit`` is ``None``.
    """
    sections: list[Section]
    if unit is None:
        sections = []
    elif isinstance(unit, Engine):
        engine = unit.parameters
        sections = [*_register_sections(engine), *_descriptor_sections(), *_step_sections(engine)]
    else:
        sections = [("Bits of the status port", [*_fields("STATUS", commands.UNIT_STATUS)])]
        if hasattr(core, "cmd"):
            sections += _command_sections(unit)
    version = ("What this core speaks", [Macro("ABI_VERSION", f"{parameters.ABI_VERSION}u")])
    return render("core.h", name=name, description=description, sections=[version, *sections])


def _fields(prefix: str, layout: Layout, word_bits: int = 32) -> Iterator[Macro]:
    """Yield each field's shift and width, and its mask if the layout fits one word."""
    for shift, leaf in layout.leaves():
        name = f"{prefix}_{leaf.name.upper()}"
        yield Macro(f"{name}_SHIFT", f"{shift}u", leaf.doc)
        yield Macro(f"{name}_WIDTH", f"{leaf.width}u")
        if layout.width <= word_bits:
            mask = ((1 << leaf.width) - 1) << shift
            yield Macro(f"{name}_MASK", f"UINT{word_bits}_C({mask:#x})")


def _numbers(prefix: str, values: Iterable[IntEnum]) -> list[Macro]:
    return [Macro(f"{prefix}_{value.name}", f"{value.value}u") for value in values]


_FORMAT_SECTION = (
    "Values of a conversion's source and target",
    _numbers("FORMAT", conversions.Format),
)


def _command_layout(unit: Any) -> Layout:
    if isinstance(unit, Concat):
        return commands.concat_layout(unit.inputs)
    if isinstance(unit, Split):
        return commands.concat_layout(unit.outputs)
    if isinstance(unit, Crop):
        return commands.crop_layout(unit.dimensions)
    if isinstance(unit, Shuffle):
        return shuffle.SHUFFLE_COMMAND
    if isinstance(unit, Logical):
        return commands.COMPARE_COMMAND if unit.compare else commands.LOGICAL_COMMAND
    return conversions.CONVERT_COMMAND if isinstance(unit, Convert) else commands.EXPAND_COMMAND


def _command_sections(unit: Any) -> Iterator[Section]:
    layout = _command_layout(unit)
    words = Macro("CMD_WORDS", f"{math.ceil(layout.width / COMMAND_WORD_BITS)}u", "Of 32 bits")
    lanes = Macro("LANES", f"{unit.lanes}u", "Elements in a beat")
    yield "A beat of s_axis_cmd, word 0 lowest", [lanes, words, *_fields("CMD", layout)]
    if isinstance(unit, Logical):
        yield _logical_section()
    if isinstance(unit, Convert):
        yield _FORMAT_SECTION
    if isinstance(unit, Shuffle):
        yield _shuffle_section(unit.depth, unit.rows)


def _shuffle_section(depth: int, rows: int) -> Section:
    return "Shuffle's table, of one 16-bit entry per lane in each row, and its ring", [
        Macro("SHUFFLE_ENTRY_FILL", f"{shuffle.FILL:#x}u", "The entry that gives the fill value"),
        Macro("SHUFFLE_MAX_ROWS", f"{rows}u"),
        Macro("SHUFFLE_MAX_TILE_BEATS", f"{depth - shuffle.SPARE_BEATS}u"),
        Macro("SHUFFLE_PLANE_BYTES", f"{shuffle.PLANE_BYTES}u", "Of a look-up table"),
    ]


def _logical_section() -> Section:
    tables = commands.LOGICAL_TABLES | commands.COMPARE_TABLES
    macros = [Macro(f"TABLE_{op.upper()}", f"{table:#x}u") for op, table in tables.items()]
    return "Values of Logical's mode", [*macros, *_numbers("OPERAND", commands.SecondOperand)]


def _register_sections(engine: parameters.EngineParameters) -> Iterator[Section]:
    yield (
        "What ID, CONFIG and CAPABILITIES read in this engine, and the rules of a descriptor list",
        [
            Macro("ID", f"{registers.ENGINE_ID:#x}u"),
            Macro("CONFIG", f"{registers.encode_config(engine):#x}u"),
            Macro("CAPABILITIES", f"{registers.encode_capabilities(engine):#x}u"),
            Macro("LANES", f"{engine.lanes}u"),
            Macro("LIST_ALIGNMENT", f"{registers.LIST_ALIGNMENT}u"),
            Macro("LIST_GRANULE", f"{registers.LIST_GRANULE}u"),
            Macro("MAX_LOOPS", f"{descriptors.MAX_LOOPS}u"),
            Macro("MAX_JOINED", f"{descriptors.MAX_JOINED}u", "Patterns that take turns"),
        ],
    )
    if engine.cores:
        digests = enumerate(core.digest for core in engine.cores)
        yield "The cores' digests", [Macro(f"CORE_DIGEST_{n}", f"{d:#x}u") for n, d in digests]
    for register in registers.REGISTERS:
        name = f"REG_{register.name}"
        is_one_field = register.layout.fields[0].width == 32
        fields = [] if is_one_field else _fields(name, register.layout)
        yield (
            f"{register.doc} ({register.access})",
            [Macro(name, f"{register.offset:#x}u"), *fields],
        )
    yield (
        "Values of STATUS.fault",
        [
            macro._replace(doc=registers.FAULT_DESCRIPTIONS[fault])
            for fault, macro in zip(registers.Fault, _numbers("FAULT", registers.Fault))
        ],
    )


def _descriptor_sections() -> Iterator[Section]:
    word = _fields("WORD", descriptors.DESCRIPTOR_WORD, 64)
    yield "A descriptor word: 64 bits, little-endian", [*word, *_numbers("KIND", descriptors.Kind)]
    for kind, body in descriptors.BODIES.items():
        if body.width:
            yield f"The body of a {kind.name} word", [*_fields(kind.name, body, 64)]
    yield "Values of STEP.operator", _numbers("OPERATOR", descriptors.Operator)


def _step_sections(engine: parameters.EngineParameters) -> Iterator[Section]:
    """Yield the commands and the tables of the units that ``engine`` has."""
    compares = "compare" in engine.operators
    layouts = {
        "concat": commands.concat_layout(engine.inputs),
        "crop": commands.crop_layout(parameters.ENGINE_CROP_DIMENSIONS),
        "logical": commands.COMPARE_COMMAND if compares else commands.LOGICAL_COMMAND,
        "sequence_expand": commands.EXPAND_STEP,
        "shuffle": shuffle.SHUFFLE_COMMAND,
    }
    units = [unit for unit in engine.operators if unit in layouts]
    if engine.cores:
        layouts["stream"] = commands.STREAM_COMMAND
        units.append("stream")
    for operator in units:
        prefix, layout = operator.upper(), layouts[operator]
        bits = Macro(f"{prefix}_BITS", f"{layout.width}u")
        yield f"What the COMMAND words of a {operator} step hold", [bits, *_fields(prefix, layout)]
    if "logical" in engine.operators:
        yield _logical_section()
    if "shuffle" in engine.operators:
        yield _shuffle_section(shuffle.RING_BEATS, shuffle.TABLE_ROWS)
    if "convert" in engine.operators:
        yield _FORMAT_SECTION
    if "sequence_expand" in engine.operators:
        yield "An entry of sequence_expand's table", [*_fields("ENTRY", commands.EXPAND_ENTRY)]
