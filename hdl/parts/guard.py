"""The check at every unit's input that keeps it in step with its commands."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import COUNT_BITS
from .counters import Countdown
from .layouts import STATUS, beat, feed
from .logic import final_keep
from .stage import assign


class PacketGuard(wiring.Component):
    """For each count on ``expect``, take one packet and pass on exactly that many elements.

    Zeros make up a short packet and the rest of a long one is discarded; either pulses ``status``.
    A count of zero takes no packet. ``expect.ready`` is high between packets.

    Latency: one clock. Throughput: one beat per clock, and one idle clock per packet.
    """

    expect: stream.Interface
    i: stream.Interface
    o: Any
    status: data.View

    def __init__(self, *, lanes: int, element_bits: int) -> None:
        self._lanes = lanes
        super().__init__(
            {
                "expect": In(stream.Signature(COUNT_BITS)),
                "i": In(stream.Signature(beat(lanes, element_bits))),
                "o": Out(feed(beat(lanes, element_bits))),
                "status": Out(STATUS),
            }
        )

    def follow(self, m: Module, cmd: stream.Interface, *, room: Value) -> Signal:
        """Take a packet for each beat of ``cmd``, in a unit's ``m``; return when none is open."""
        idle = Signal(init=1)
        m.d.comb += cmd.ready.eq(idle)
        m.d.comb += assign(self.expect, valid=cmd.valid & idle, payload=cmd.payload.elements)
        m.d.sync += idle.eq(self.expect.ready & ~self.expect.valid)
        # This register also holds the first beat back until a SegmentSequencer has started up.
        m.d.sync += self.o.room.eq(room & ~idle)
        return idle

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, lanes = self.i.payload, self._lanes
        m.submodules.beats = beats = Countdown(COUNT_BITS + 1 - lanes.bit_length())

        idle, passing, padding, draining = Signal(init=1), Signal(), Signal(), Signal()
        passed, step = Signal(), Signal()
        tail, keep = Signal(lanes, reset_less=True), Signal(lanes)
        m.d.comb += [
            self.expect.ready.eq(idle),
            self.i.ready.eq(passing & self.o.room | draining),
            passed.eq(passing & self.o.room & self.i.valid),
            step.eq(passed | padding & self.o.room),
            keep.eq(tail | (~beats.last).replicate(lanes)),
            *beats.cover(self.expect.payload, lanes),
            *assign(beats, load=idle, step=step),
        ]

        with m.If(idle):
            start = self.expect.valid & self.expect.payload.any()
            m.d.sync += [idle.eq(~start), passing.eq(start)]
            m.d.sync += tail.eq(final_keep(self.expect.payload, lanes))
        with m.If(passed & (beats.last | i.last)):
            m.d.sync += [
                passing.eq(0),
                idle.eq(beats.last & i.last),
                padding.eq(~beats.last),
                draining.eq(~i.last),
            ]
        with m.If(padding & self.o.room & beats.last | draining & self.i.valid & i.last):
            m.d.sync += [padding.eq(0), draining.eq(0), idle.eq(1)]

        out = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += self.o.payload.eq(out)
        m.d.sync += [self.o.valid.eq(step), *assign(out, keep=keep, last=beats.last)]
        for lane in range(lanes):
            m.d.sync += out.data[lane].eq(Mux(i.keep[lane] & ~padding, i.data[lane], 0))
        m.d.sync += assign(
            self.status,
            short=passed & ((keep & ~i.keep).any() | i.last & ~beats.last),
            long=passed & ((i.keep & ~keep).any() | beats.last & ~i.last),
        )
        return m
