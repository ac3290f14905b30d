"""Amaranth's view of the ABI's layouts, and the shapes of our streams."""

from __future__ import annotations

from typing import Protocol

from amaranth import Signal, Value, unsigned
from amaranth.hdl import ShapeLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import UNIT_STATUS
from ...abi.layout import Layout

MAX_BEAT_BITS = 8192
ELEMENT_WIDTHS = range(1, MAX_BEAT_BITS + 1)
"""The units that only move elements take any width: a whole pixel may be one element."""


def struct(layout: Layout) -> data.StructLayout:
    """Return the struct with the same bits as ``layout``."""
    members: dict[str, ShapeLike] = {}
    for field in layout.fields:
        item = struct(field.shape) if isinstance(field.shape, Layout) else unsigned(field.shape)
        members[field.name] = item if field.count is None else data.ArrayLayout(item, field.count)
    return data.StructLayout(members)


def beat(lanes: int, element_bits: int) -> data.StructLayout:
    """Return the payload of a tensor stream: lane 0 lowest, one ``keep`` bit per lane."""
    return data.StructLayout(
        {"data": data.ArrayLayout(element_bits, lanes), "keep": lanes, "last": 1}
    )


class Feed(Protocol):
    """A port with the signature :func:`feed` of a struct."""

    payload: data.View
    valid: Signal
    room: Signal


def feed(payload: ShapeLike) -> wiring.Signature:
    """Return a stream for pipelines that never stall.

    The consumer takes every ``valid`` payload. The producer starts one only while there is
    ``room``, and the consumer drops ``room`` early enough to absorb those under way.
    """
    return wiring.Signature({"payload": Out(payload), "valid": Out(1), "room": In(1)})


STATUS = struct(UNIT_STATUS)


def any_status(*statuses: data.View) -> Value:
    """Return the union of several ``STATUS`` values."""
    union = statuses[0].as_value()
    for status in statuses[1:]:
        union |= status.as_value()
    return union
