"""The Convert unit."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.conversions import CONVERT_COMMAND
from ...abi.parameters import LANE_BYTES, LANES, require_choice
from ..parts.fifo import Fifo
from ..parts.guard import PacketGuard
from ..parts.internals import expose
from ..parts.layouts import STATUS, beat, struct
from ..parts.logic import mask_through
from ..parts.stage import assign, carry, stage
from .converter import Converter


class Convert(wiring.Component):
    """Change the type of each packet's elements, as ``abi.convert_command`` says.

    ``cmd``: in, one command for each packet.
    ``i``, ``o``: in and out, the tensor before and after.
    ``status``: out, pulses if a packet was shorter or longer than its command said.

    Both sides have 16-bit lanes: an fp32 element takes two, and 8-bit elements go two to a lane.

    Latency: ``LATENCY`` clocks from the input beat that completes an output beat.
    Throughput: one beat per clock on the wider side. A tensor waits until the one before has left.
    """

    cmd: stream.Interface
    i: stream.Interface
    o: stream.Interface
    status: data.View

    LATENCY = Converter.LATENCY + 3  # one clock in the guard, and two in the queue

    element_bits = 8 * LANE_BYTES

    def __init__(self, *, lanes: int = 4) -> None:
        require_choice("lanes", lanes, LANES[1:])
        self.lanes = lanes
        beats = stream.Signature(beat(lanes, self.element_bits))
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(CONVERT_COMMAND))),
                "i": In(beats),
                "o": Out(beats),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, command, lane_bits = self.lanes, self.cmd.payload, exact_log2(self.lanes)
        m.submodules.guard = guard = PacketGuard(lanes=lanes, element_bits=self.element_bits)
        m.submodules.converter = converter = Converter(lanes=lanes)
        m.submodules.fifo = fifo = Fifo(self.o.payload.shape(), depth=32)
        wiring.connect(m, wiring.flipped(self.i), guard.i)
        wiring.connect(m, fifo.o, wiring.flipped(self.o))

        idle = Signal(init=1)
        held = stage(m, "held", 1, advance=idle, **carry(command, "tail", "conversion"))
        with m.If(idle):
            m.d.sync += idle.eq(~self.cmd.valid)
        with m.Else():
            m.d.sync += idle.eq(guard.expect.ready & ~guard.o.valid & converter.settled)

        # ``tail`` numbers the result's last lane: its low bits within a word, the rest that word.
        result = converter.o.payload
        last_keep = mask_through(held.tail[:lane_bits], lanes)
        m.d.comb += [
            self.status.eq(guard.status),
            self.cmd.ready.eq(idle),
            *assign(guard.expect, valid=self.cmd.valid & idle, payload=command.lanes),
            guard.o.room.eq(converter.i.room & ~idle),
            *assign(converter, mode=held.conversion, tail=held.tail[lane_bits:]),
            converter.i.valid.eq(guard.o.valid),
            *assign(converter.i.payload, data=guard.o.payload.data, note=guard.o.payload.last),
            converter.o.room.eq(fifo.i.room),
            fifo.i.valid.eq(converter.o.valid),
            *assign(
                fifo.i.payload,
                data=result.data,
                keep=last_keep | (~result.note.last).replicate(lanes),
                last=result.note.last,
            ),
        ]
        expose(self, queues=[fifo])
        return m
