"""Change the number of lanes of a packet stream."""

from __future__ import annotations

from math import gcd
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..parts.layouts import beat
from ..parts.logic import count_ones


class Gearbox(wiring.Component):
    """Repack dense packets from beats of ``lanes_in`` elements into beats of ``lanes_out``.

    ``i.ready`` depends combinationally on ``o.ready``.

    Latency: one clock. Throughput: one beat per clock on the narrower side, which may idle for
    one clock after a packet.
    """

    i: Any
    o: Any

    def __init__(self, *, lanes_in: int, lanes_out: int, element_bits: int) -> None:
        self._lanes, self._bits = (lanes_in, lanes_out), element_bits
        super().__init__(
            {
                "i": In(stream.Signature(beat(lanes_in, element_bits))),
                "o": Out(stream.Signature(beat(lanes_out, element_bits))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        (lanes_in, lanes_out), bits = self._lanes, self._bits
        i, o = self.i.payload, self.o.payload
        # A beat is taken only when less than an output beat remains, and then at these levels.
        levels = range(0, lanes_out, gcd(lanes_in, lanes_out))
        capacity = levels[-1] + lanes_in
        held = Signal(capacity * bits, reset_less=True)
        level, remaining = Signal(range(capacity + 1)), Signal(range(capacity + 1))
        ending, sent = Signal(), Signal()
        m.d.comb += [
            self.o.valid.eq(ending | (level >= lanes_out)),
            o.data.eq(held),
            o.keep.eq(Cat(level > lane for lane in range(lanes_out))),
            o.last.eq(ending & (level <= lanes_out)),
            sent.eq(self.o.valid & self.o.ready),
            remaining.eq(Mux(sent, Mux(o.last, 0, level - lanes_out), level)),
            self.i.ready.eq(Mux(ending, sent & o.last, remaining < lanes_out)),
        ]

        m.d.sync += level.eq(remaining)
        with m.If(sent):
            m.d.sync += [held.eq(held[lanes_out * bits :]), ending.eq(ending & ~o.last)]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [level.eq(remaining + count_ones(i.keep)), ending.eq(i.last)]
            with m.Switch(remaining):
                for at in levels:
                    with m.Case(at):
                        m.d.sync += held[at * bits : (at + lanes_in) * bits].eq(i.data)
        return m
