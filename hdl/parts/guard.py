"""The check at every unit's input that keeps it in step with its commands."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.parameters import COUNT_BITS
from .counters import Countdown
from .layouts import STATUS, Feed, beat, feed
from .logic import final_keep
from .stage import assign

_PHASE = data.StructLayout({"idle": 1, "passing": 1, "padding": 1, "draining": 1})
"""One-hot: between packets, passing one on, making up a short one, dropping a long one's rest."""


class PacketGuard(wiring.Component):
    """For each count on ``expect``, take one packet and pass on exactly that many elements.

    Zeros make up a short packet, and the rest of a long one is discarded. Expecting 6, on 4 lanes::

        i                        o                   status
        abcd ef.. last           abcd ef.. last
        abc. last                abc0 00.. last      short
        abcd efgh ij.. last      abcd ef.. last      long

    ``expect``: in, the elements of the next packet. A count of zero takes no packet.
        ``expect.ready`` is high between packets.
    ``i``: in, the packets. ``i.ready`` is a register, since the engine combines those of all units
        within a clock.
    ``o``: out, a feed of packets that have the expected lengths.
    ``status``: out, pulses for a packet that is ``short`` or ``long``.

    Latency: one clock, and two from ``o.room``. Throughput: one beat per clock, and one idle
    clock per packet.
    """

    expect: stream.Interface
    i: stream.Interface
    o: Feed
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
        """Expect ``elements`` for each beat of ``cmd``; return a flag that is high between packets.

        The logic goes into the unit's own module ``m``. Beats pass while there is ``room``.
        """
        idle = Signal(init=1)
        m.d.comb += cmd.ready.eq(idle)
        m.d.comb += assign(self.expect, valid=cmd.valid & idle, payload=cmd.payload.elements)
        m.d.sync += idle.eq(self.expect.ready & ~self.expect.valid)
        # This also holds the first beat back until a SegmentSequencer has started up.
        m.d.comb += self.o.room.eq(room & ~idle)
        return idle

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, lanes = self.i.payload, self._lanes
        m.submodules.beats = beats = Countdown(COUNT_BITS - exact_log2(lanes))

        now, following = (Signal(_PHASE, init={"idle": 1}, name=n) for n in ("now", "following"))
        room, passed, step = Signal(), Signal(), Signal()
        # `tail` is the `keep` of the packet's last beat.
        tail, keep = Signal(lanes, reset_less=True), Signal(lanes)
        m.d.comb += [
            self.expect.ready.eq(now.idle),
            passed.eq(now.passing & room & self.i.valid),
            step.eq(passed | (now.padding & room)),
            keep.eq(tail | (~beats.last).replicate(lanes)),
            *beats.cover(self.expect.payload, lanes),
            *assign(beats, load=now.idle, step=step),
        ]

        m.d.comb += following.eq(now)
        with m.If(now.idle):
            start = self.expect.valid & self.expect.payload.any()
            m.d.comb += assign(following, idle=~start, passing=start)
            m.d.sync += tail.eq(final_keep(self.expect.payload, lanes))
        with m.If(passed & (beats.last | i.last)):
            m.d.comb += assign(
                following,
                passing=0,
                idle=beats.last & i.last,
                padding=~beats.last,
                draining=~i.last,
            )
        padded = now.padding & room & beats.last
        drained = now.draining & self.i.valid & i.last
        with m.If(padded | drained):
            m.d.comb += assign(following, padding=0, draining=0, idle=1)
        m.d.sync += [
            now.eq(following),
            room.eq(self.o.room),
            self.i.ready.eq((following.passing & self.o.room) | following.draining),
        ]

        out = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += self.o.payload.eq(out)
        m.d.sync += [self.o.valid.eq(step), *assign(out, keep=keep, last=beats.last)]
        for lane in range(lanes):
            m.d.sync += out.data[lane].eq(Mux(i.keep[lane] & ~now.padding, i.data[lane], 0))
        too_few = (keep & ~i.keep).any() | (i.last & ~beats.last)
        too_many = (i.keep & ~keep).any() | (beats.last & ~i.last)
        m.d.sync += assign(self.status, short=passed & too_few, long=passed & too_many)
        return m
