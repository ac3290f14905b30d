"""A checked, buffered input of a unit that has several."""

from __future__ import annotations

from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from .banks import LaneQueue
from .guard import PacketGuard


def add_inlet(m: Module, name: str, port: Any) -> tuple[PacketGuard, LaneQueue]:
    """Pass the stream ``port`` through a guard into a queue, and return those two."""
    lanes = port.payload.data
    geometry = {"lanes": len(lanes), "element_bits": len(lanes[0])}
    m.submodules[f"{name}_guard"] = guard = PacketGuard(**geometry)
    m.submodules[f"{name}_queue"] = queue = LaneQueue(**geometry)
    wiring.connect(m, wiring.flipped(port), guard.i)
    m.d.comb += [
        queue.i.payload.data.eq(guard.o.payload.data),
        queue.i.valid.eq(guard.o.valid),
        guard.o.room.eq(queue.i.room),
    ]
    return guard, queue
