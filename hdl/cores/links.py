"""The registers next to a core: for one with AXI4-Stream ports, and for a bare pipeline."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...abi.cores import CoreParameters
from ..parts.counters import nudged
from ..parts.fifo import Fifo, SkidBuffer
from ..parts.ram import LUT_RAM_WORDS
from ..parts.stage import assign, stage
from .signature import core_signature, given_stream, taken_stream

CREDIT_LAG = 3
"""Beats that may still enter a pipeline once the count of those under way has reached its limit."""

CREDIT_ROUND_TRIP = 8
"""Clocks, beyond the pipeline's latency, from spending a credit to having it back."""


class _Link(wiring.Component):
    """The ports of both links.

    ``i``: in, the beats for the core.
    ``o``: out, the beats from it.
    ``to_core``, ``from_core``: the core's own ``i`` and ``o``.
    ``drained``: out, the core has taken every beat of ``i``.
    ``moved``: out, the core takes or gives a beat in this clock.
    """

    i: stream.Interface
    o: stream.Interface
    to_core: Any
    from_core: Any
    drained: Signal
    moved: Signal

    def __init__(self, core: CoreParameters) -> None:
        self._core = core
        pins = core_signature(core).members
        super().__init__(
            {
                "i": In(taken_stream(core.input)),
                "o": Out(given_stream(core.output)),
                "to_core": pins["i"].flip(),
                "from_core": pins["o"].flip(),
                "drained": Out(1),
                "moved": Out(1),
            }
        )


class StreamLink(_Link):
    """Drive a core's streams from registers alone. Up to two early results wait here.

    Its ports are those of ``_Link``.

    Latency: one clock each way. Throughput: a beat per clock each way.
    """

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.outgoing = outgoing = SkidBuffer(self.i.payload.shape())
        m.submodules.incoming = incoming = SkidBuffer(self.o.payload.shape())
        wiring.connect(m, wiring.flipped(self.i), outgoing.i)
        wiring.connect(m, outgoing.o, wiring.flipped(self.to_core))
        wiring.connect(m, wiring.flipped(self.from_core), incoming.i)
        wiring.connect(m, incoming.o, wiring.flipped(self.o))
        takes = outgoing.o.valid & outgoing.o.ready
        gives = incoming.i.valid & incoming.i.ready
        m.d.comb += [self.drained.eq(~outgoing.o.valid), self.moved.eq(takes | gives)]
        return m


class PipelineLink(_Link):
    """Give a handshake to a pipeline that cannot stall.

    Its result comes ``latency`` clocks after its input, wanted or not. So a beat enters only
    with a credit, which is a place kept for its result in a queue.

    Its ports are those of ``_Link``. ``to_core`` and ``from_core`` are data alone.

    Latency: the pipeline's, and three or four clocks. Throughput: a beat per clock.
    """

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        latency = self._core.latency
        assert latency is not None
        depth = 1 << ceil_log2(latency + CREDIT_ROUND_TRIP + CREDIT_LAG)
        m.submodules.queue = queue = Fifo(
            self.o.payload.shape(), depth, block=depth > LUT_RAM_WORDS
        )
        wiring.connect(m, queue.o, wiring.flipped(self.o))

        entering, within = self.i.valid & self.i.ready, Signal(latency)
        # Bit n marks a beat that entered n clocks ago.
        occupied = Cat(entering, within)
        m.d.sync += within.eq(occupied[:-1])
        result = stage(m, "result", occupied[-1], advance=1, data=self.from_core)
        m.d.comb += [
            self.to_core.eq(self.i.payload.data),
            *assign(queue.i, valid=result.valid, payload=result.data),
            self.drained.eq(1),
            self.moved.eq(entering),
        ]

        spent, returned, under_way = Signal(), Signal(), Signal(range(depth))
        m.d.sync += [
            spent.eq(entering),
            returned.eq(self.o.valid & self.o.ready),
            under_way.eq(nudged(under_way, up=spent, down=returned)),
            self.i.ready.eq(under_way < depth - CREDIT_LAG),
        ]
        return m
