"""What passes between the engine's components."""

from __future__ import annotations

from typing import Any

from amaranth.lib import data
from amaranth.utils import exact_log2

from ...abi.descriptors import BODIES, DESCRIPTOR_WORD, Kind
from ...abi.parameters import MAX_BURST_BEATS, REGION_BYTES, EngineParameters
from ...abi.registers import Fault
from ..axi import BUFFERABLE_MODIFIABLE, INCR
from ..parts.layouts import struct
from ..parts.stage import assign

WORD = struct(DESCRIPTOR_WORD)
FAULT_BITS = max(Fault).bit_length()

REGION_BITS = exact_log2(REGION_BYTES)
"""No pattern or list crosses a multiple of 4 GiB, so only these low address bits ever count up."""


def body(word: Any, kind: Kind) -> Any:
    """Return the body of a descriptor word as the fields of ``kind``."""
    layout = struct(BODIES[kind])
    return data.View(layout, word.body[: layout.size])


def request_fields(engine: EngineParameters) -> dict[str, Any]:
    """Return what AXI needs to know of a burst; ``len`` is its beats less one."""
    return {"address": engine.address_width, "len": range(MAX_BURST_BEATS)}


def drive_request(channel: Any, request: Any, engine: EngineParameters) -> list[Any]:
    """Return the statements that put a full-width burst on AXI's AR or AW channel."""
    size = exact_log2(engine.word_bytes)
    return assign(
        channel.payload,
        addr=request.address[size:].shift_left(size),
        len=request.len,
        size=size,
        burst=INCR,
        cache=BUFFERABLE_MODIFIABLE,
    )


def tag_layout(engine: EngineParameters) -> data.StructLayout:
    """Return what the receiver of a read burst must know of it.

    ``fetch``: the burst is the Fetcher's. Otherwise it is the Reader's, for ``channel``.
    ``first_byte``, ``last_byte``: the wanted bytes' start in its first word and end in its last.
    ``rotation``: how many bytes down they must move to follow the channel's earlier bytes.
    ``widen``: the unit wants a lane for each byte.
    ``ends_pattern``, ``ends_step``: it is the last burst of its packet or list, and of its step.
    """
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
    """Return a burst to read, with the ``tag`` that comes back on each of its words."""
    return data.StructLayout({**request_fields(engine), "tag": tag_layout(engine)})


def read_beat_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a word from memory; ``first`` and ``last`` are within its burst."""
    return data.StructLayout(
        {"data": engine.data_width, "first": 1, "last": 1, "error": 1, "tag": tag_layout(engine)}
    )


def packed_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a word of a channel's dense packet, which holds data up to ``last_byte``.

    ``spoilt`` is set on every word from a read error on.
    """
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
"""Travels with each word of a result, so that faults reach the writer in program order.

``spoilt``: a read has failed. ``misframed``: a unit has found fault with its input, such as a
packet of the wrong length. Both stay set for the rest of the run.
"""


def result_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a word of a step's result, on its way from the unit to the writer."""
    return data.StructLayout({"data": engine.data_width, "note": RESULT_NOTE})
