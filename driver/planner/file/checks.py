"""Prove that a file's records keep the engine and the host inside the buffers that they ask for.

The C runtime makes the same checks. What a unit does with its command needs none: whatever it
gives, the engine writes only where the patterns say.
"""

from __future__ import annotations

import struct
from math import prod

from ....abi import ABI_VERSION, MAX_TENSOR_BYTES, registers
from ....abi.cores import MAX_CORES
from ....abi.executable import (
    MAX_MEMORY_BYTES,
    MAX_SLOT_RANK,
    NO_BUFFER,
    ROW_ALIGNMENT,
    SCALE_FORMAT,
    SLOT_ALIGNMENT,
    TYPE_KINDS,
    Role,
    Storage,
)
from .patterns import pattern_bounds
from .records import Fields

_ELEMENT_BYTES = {"b": (1,), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8)}
_TYPES = {(ord(kind), size) for kind in TYPE_KINDS for size in _ELEMENT_BYTES[kind]}


def check(header: Fields) -> None:
    """Raise ``ValueError`` with the first thing that is wrong."""
    if header["abi_version"] != ABI_VERSION:
        raise ValueError(
            f"it is for ABI version {header['abi_version']}, but this driver has {ABI_VERSION}"
        )
    for register in registers.CONFIG, registers.CAPABILITIES:
        if header[register.name.lower()] >> register.layout.width:
            raise ValueError("it needs a unit that this streampe does not know; install a newer")
    buffers, stages = header["buffers"], header["stages"]
    sizes = [buffer["size"] for buffer in buffers]
    sizes += [len(stage["content"]) for stage in stages if stage["list_bytes"]]
    memory = sum(size + -size % SLOT_ALIGNMENT for size in sizes)
    if memory > MAX_MEMORY_BYTES:
        raise ValueError(f"it asks for {memory:,} bytes; the limit is {MAX_MEMORY_BYTES:,}")
    try:
        _require(len(header["cores"]) <= MAX_CORES, "it names too many cores")
        _check_buffers_and_slots(header)
        for stage in stages:
            if stage["list_bytes"]:
                _check_run(stage, buffers)
            else:
                _check_host_part(stage, buffers)
    except ValueError as error:
        raise ValueError(f"it is malformed: {error}") from None


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _check_buffers_and_slots(header: Fields) -> None:
    """Each input or output that has bytes must fill one buffer, and each must name the other."""
    buffers = header["buffers"]
    sides = {Role.INPUT: "inputs", Role.OUTPUT: "outputs"}
    for number, buffer in enumerate(buffers):
        role, size, index = buffer["role"], buffer["size"], buffer["slot"]
        _require(size > 0 and role <= max(Role), "a buffer has no size or no role")
        stored = size if role == Role.CONSTANT else 0
        _require(len(buffer["content"]) == stored, "a constant does not fill its buffer")
        if role in sides:
            slots = header[sides[role]]
            is_named = index < len(slots) and slots[index]["buffer"] == number
            _require(is_named, "a buffer is for a tensor that is not in it")
    for role, side in sides.items():
        _check_names(header[side])
        for index, slot in enumerate(header[side]):
            if nbytes := _check_slot(slot, buffers, is_written=False):
                buffer = buffers[slot["buffer"]]
                is_its_own = (buffer["role"], buffer["slot"]) == (role, index)
                _require(is_its_own and buffer["size"] == nbytes, "a tensor shares its buffer")


def _check_names(slots: list[Fields]) -> None:
    _require(len({slot["name"] for slot in slots}) == len(slots), "two tensors have one name")


def _check_slot(slot: Fields, buffers: list[Fields], *, is_written: bool) -> int:
    """Return the tensor's bytes."""
    nbytes, offset = _slot_bytes(slot), slot["offset"]
    _require(len(slot["scale"]) in (0, struct.calcsize(SCALE_FORMAT)), "a scale is no pair")
    if nbytes:
        _require(offset % SLOT_ALIGNMENT == 0, "a tensor is not aligned")
        _check_range(buffers, slot["buffer"], offset, offset + nbytes, is_written)
    else:
        _require((slot["buffer"], offset) == (NO_BUFFER, 0), "an empty tensor has a buffer")
    return nbytes


def _slot_bytes(slot: Fields) -> int:
    shape, storage = slot["shape"], slot["storage"]
    if not slot["kind"]:
        _require(not shape, "a value without a type has a shape")
        return 0
    _require((slot["kind"], slot["element_bytes"]) in _TYPES, "a tensor has an unknown type")
    has_layout = storage == Storage.DENSE or (storage <= max(Storage) and len(shape) == 4)
    _require(has_layout and len(shape) <= MAX_SLOT_RANK, "a tensor has an unknown layout")
    elements = prod(shape)
    if storage == Storage.ALIGNED:
        batch, channels, height, width = shape
        row_padding = -(channels * width) % ROW_ALIGNMENT
        elements += batch * height * row_padding
    nbytes: int = elements * slot["element_bytes"]
    _require(max((nbytes, *shape)) <= MAX_TENSOR_BYTES, "a tensor is too large")
    return nbytes


def _check_range(
    buffers: list[Fields], number: int, start: int, end: int, is_written: bool
) -> None:
    _require(number < len(buffers), "a buffer is missing")
    _require(0 <= start < end <= buffers[number]["size"], "an access leaves its buffer")
    is_writable = buffers[number]["role"] in (Role.SCRATCH, Role.OUTPUT)
    _require(is_writable or not is_written, "an input or a constant is written")


def _check_host_part(stage: Fields, buffers: list[Fields]) -> None:
    others = [stage[name] for name in ("patterns", "steps", "writes", "needs", "fills")]
    _require(not any(others), "a host's part has descriptors")
    for side in "inputs", "outputs":
        _check_names(stage[side])
        for slot in stage[side]:
            _check_slot(slot, buffers, is_written=side == "outputs")


def _check_run(stage: Fields, buffers: list[Fields]) -> None:
    image, size = stage["content"], stage["list_bytes"]
    fits = size % registers.LIST_GRANULE == 0 and size <= min(len(image), registers.MAX_LIST_BYTES)
    _require(fits, "a descriptor list has an impossible length")
    _require(not stage["inputs"] and not stage["outputs"], "a run has a host's tensors")
    _require(stage["writes"], "a run writes nothing")
    for name, is_written in ("writes", True), ("needs", False), ("fills", True):
        for part in stage[name]:
            _check_range(buffers, part["buffer"], part["start"], part["end"], is_written)

    steps = pattern_bounds(image[:size])
    patterns = [bounds for step in steps for bounds in step]
    counts = len(steps), len(patterns)
    _require(counts == (len(stage["steps"]), len(stage["patterns"])), "a run is miscounted")
    for (is_write, start, end), number in zip(patterns, stage["patterns"]):
        if number == NO_BUFFER:  # A table, which lies behind the list in the run's own image.
            _require(not is_write and size <= start and end <= len(image), "a table is misplaced")
        else:
            _check_range(buffers, number, start, end, is_write)
