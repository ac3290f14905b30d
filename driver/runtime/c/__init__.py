"""The C runtime, as ``streampe export runtime`` writes it, with its constants from ``abi``."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path

from ....abi import descriptors, executable, outputs, parameters, registers
from ....abi.cores import MAX_CORES
from ....abi.executable import RECORDS, Item, Record, item_bytes
from ....abi.layout import Layout
from ....abi.manifest import BUFFER_NAME, UIO_NAME
from ...boards.mapped import CONTROL_BYTES
from ...boards.ownership import lock_path

__all__ = ["export", "sources"]

_PARTS = ("records.c", "patterns.c", "checks.c", "engine.c", "load.c", "run.c")
"""These make ``streampe.c``. Each uses only those before it."""

_BANNER = "/* Written by `streampe export runtime`. SPDX-License-Identifier: Apache-2.0 */\n\n"
_CONSTANTS_MARK = "/* @constants */"


def sources() -> dict[str, str]:
    """Return each file's text by its name."""
    return {
        "streampe.c": _text(_PARTS, _private_constants()),
        "streampe.h": _text(["streampe.h"], _public_constants()),
        "streampe_linux.c": _text(["streampe_linux.c"]),
        "streampe_linux.h": _text(["streampe_linux.h"], _linux_constants()),
        "streampe_run.c": _text(["streampe_run.c"]),
    }


def export(folder: str | os.PathLike[str]) -> list[Path]:
    """Write the files into ``folder``, all or none, and return their paths."""
    texts = {Path(folder, name): text for name, text in sources().items()}
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise OSError(f"cannot make the folder {os.fspath(folder)}: {error.strerror}") from None
    with outputs.staged(list(map(str, texts))) as files:
        for file, text in zip(files, texts.values()):
            outputs.write(file, text.encode())
    return list(texts)


def _text(names: Iterable[str], constants: Iterable[str] = ()) -> str:
    text = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in names)
    return _BANNER + text.replace(_CONSTANTS_MARK, "\n".join(constants))


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return "{" + ", ".join(map(_literal, value)) + "}"
    if isinstance(value, int):
        return f"{value:#x}u" if value > 255 else f"{value:d}u"
    return json.dumps(value)


def _defines(prefix: str = "", /, **values: object) -> list[str]:
    return [f"#define {prefix}{name.upper()} {_literal(value)}" for name, value in values.items()]


def _enum_defines(prefix: str, members: Iterable[IntEnum]) -> list[str]:
    return _defines(prefix, **{member.name: member.value for member in members})


def _field_defines(prefix: str, layout: Layout) -> Iterator[str]:
    """Yield the ``_SHIFT`` and ``_MAX`` of each field, as the macro FIELD expects them."""
    for shift, field in layout:
        yield from _defines(f"{prefix}_{field.name.upper()}_", shift=shift, max=2**field.width - 1)


def _table(declaration: str, rows: Iterable[object]) -> Iterator[str]:
    yield f"static const {declaration}[] = {{"
    yield from (f"    {_literal(row)}," for row in rows)
    yield "};"


def _public_constants() -> Iterator[str]:
    yield from _defines(
        "SPE_",
        abi_version=parameters.ABI_VERSION,
        format_version=executable.FORMAT_VERSION,
        max_file_bytes=executable.MAX_FILE_BYTES,
        max_rank=executable.MAX_SLOT_RANK,
        alignment=executable.SLOT_ALIGNMENT,
    )
    yield "\n/* (N, C, H, W) lies so; or as (N, H, W, C); or so, with each row of W x C padded to a"
    yield f" * multiple of {executable.ROW_ALIGNMENT} elements by zeros. */"
    yield from _enum_defines("SPE_STORAGE_", executable.Storage)
    yield ""
    yield from _enum_defines("SPE_FAULT_", registers.Fault)


def _linux_constants() -> list[str]:
    names = {"uio": UIO_NAME, "buffer": BUFFER_NAME, "lock": lock_path("%s")}
    return _defines("SPE_LINUX_", **names, control_bytes=CONTROL_BYTES)


def _private_constants() -> Iterator[str]:
    yield "/* The file */"
    yield from _file_constants()
    yield "\n/* Descriptors */"
    yield from _descriptor_constants()
    yield "\n/* Registers */"
    yield from _register_constants()


def _file_constants() -> Iterator[str]:
    names = "FILE_WORD_BYTES", "NO_BUFFER", "MAX_MEMORY_BYTES", "ROW_ALIGNMENT", "CHECKED_FROM"
    yield from _defines(**{name: getattr(executable, name) for name in names})
    yield from _defines(max_tensor_bytes=parameters.MAX_TENSOR_BYTES)
    yield from _enum_defines("ROLE_", executable.Role)
    for record in RECORDS:
        yield from _defines(f"{record.name.upper()}_", **record.offsets, bytes=record.nbytes)
    types: list[Item | Record] = [*Item, *RECORDS]
    yield f"enum {{ {', '.join(f'ITEM_{each.name.upper()}' for each in types)} }};"
    yield from _table("uint8_t magic", executable.MAGIC)
    yield from _table("uint32_t item_bytes", map(item_bytes, types))
    # For each member that is an array: its record's type, its offset there and its items' type.
    arrays = [
        (types.index(record), record.offsets[member.name], types.index(member.items))
        for record in RECORDS
        for member in record.members
        if member.items is not None
    ]
    yield from _table("struct { uint8_t owner, member, type; } arrays", arrays)


def _descriptor_constants() -> Iterator[str]:
    kinds = descriptors.Kind
    names = "WORD_BYTES", "MAX_LOOPS", "MAX_JOINED"
    yield from _defines(**{name: getattr(descriptors, name) for name in names})
    yield from _defines(
        list_granule=registers.LIST_GRANULE, max_list_bytes=registers.MAX_LIST_BYTES
    )
    yield from _enum_defines("KIND_", kinds)
    yield from _field_defines("WORD", descriptors.DESCRIPTOR_WORD)
    for kind in kinds.READ, kinds.WRITE, kinds.RUN, kinds.LOOP:
        yield from _field_defines(kind.name, descriptors.BODIES[kind])
    body_bits = [descriptors.BODIES[kind].width for kind in kinds]
    yield from _table("uint8_t body_bits", [0, *body_bits])  # Indexed by kind, which starts at 1.


def _register_constants() -> Iterator[str]:
    config, capabilities = registers.CONFIG.layout, registers.CAPABILITIES.layout
    yield from _defines(
        engine_id=registers.ENGINE_ID, max_cores=MAX_CORES, config_bits=config.width
    )
    yield from _defines("REG_", **{each.name: each.offset for each in registers.REGISTERS})
    for name in "CONFIG", "STATUS", "CONTROL", "CORE_STATUS", "CORE_ACCESS":
        yield from _field_defines(name, getattr(registers, name).layout)
    yield from _table("uint32_t digest_registers", [each.offset for each in registers.CORE_DIGESTS])
    units = [(name, config.mask(name), 0) for name in parameters.OPERATORS]
    units += [(name, 0, capabilities.mask(name)) for name in parameters.EXTENSIONS]
    yield from _table("struct { const char *name; uint32_t config, capabilities; } units", units)
    yield from _table("char *const fault_descriptions", registers.FAULT_DESCRIPTIONS.values())
