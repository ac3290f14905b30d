"""What passes between the engine's components."""

from __future__ import annotations

from typing import Any

from amaranth.lib import data

from ...abi.descriptors import BODIES, DESCRIPTOR_WORD, Kind
from ...abi.parameters import MAX_BURST_BEATS, EngineParameters
from ...abi.registers import Fault
from ..axi import BUFFERABLE_MODIFIABLE, INCR
from ..parts.layouts import struct
from ..parts.stage import assign

WORD = struct(DESCRIPTOR_WORD)
FAULT_BITS = max(Fault).bit_length()


def body(word: Any, kind: Kind) -> Any:
    """Return the body of a descriptor word as the fields of ``kind``."""
    layout = struct(BODIES[kind])
    return data.View(layout, word.body[: layout.size])


def request_fields(engine: EngineParameters) -> dict[str, Any]:
    """Return what AXI needs to know of a burst; ``len`` is its beats less one."""
    return {"address": engine.address_width, "len": range(MAX_BURST_BEATS)}


def drive_request(channel: Any, request: Any, engine: EngineParameters) -> list[Any]:
    """Return the statements that put a full-width burst on AXI's AR or AW channel."""
    size = engine.word_bytes.bit_length() - 1
    return assign(
        channel.payload,
        addr=request.address[size:].shift_left(size),
        len=request.len,
        size=size,
        burst=INCR,
        cache=BUFFERABLE_MODIFIABLE,
    )


def tag_layout(engine: EngineParameters) -> data.StructLayout:
    """Return what the receiver of a read burst must know of it."""
    byte = range(engine.word_bytes)
    return data.StructLayout(
        {
            "fetch": 1,
            "channel": range(engine.channels),
            "first_byte": byte,
            "last_byte": byte,
            "rotation": byte,
            "widen": 1,
            "ends_pattern": 1,
            "ends_step": 1,
        }
    )


def read_request_layout(engine: EngineParameters) -> data.StructLayout:
    return data.StructLayout({**request_fields(engine), "tag": tag_layout(engine)})


def read_beat_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a word from memory; ``first`` and ``last`` are within its burst."""
    return data.StructLayout(
        {"data": engine.data_width, "first": 1, "last": 1, "error": 1, "tag": tag_layout(engine)}
    )


def packed_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a word of a channel's dense packet; ``spoilt`` follows a read error."""
    return data.StructLayout(
        {
            "data": engine.data_width,
            "last_byte": range(engine.word_bytes),
            "last": 1,
            "widen": 1,
            "spoilt": 1,
        }
    )


RESULT_NOTE = data.StructLayout({"last": 1, "spoilt": 1, "misframed": 1})
"""Travels with each word of a result, so that faults reach the writer in program order."""


def result_layout(engine: EngineParameters) -> data.StructLayout:
    return data.StructLayout({"data": engine.data_width, "note": RESULT_NOTE})
