"""AXI's read channels."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import EngineParameters
from ..axi import axi_signature, is_error
from ..parts.counters import nudged
from ..parts.fifo import Fifo
from ..parts.internals import expose
from ..parts.stage import assign, carry, stage
from .shapes import drive_request, read_beat_layout, read_request_layout, tag_layout

OUTSTANDING_BURSTS = 16
"""A power of two, so that a count's top bit shows the limit."""


class ReadPort(wiring.Component):
    """Issue read bursts, and return each word with its burst's tag.

    ``urgent``: in, the Fetcher's requests, which go first.
    ``i``: in, the Reader's requests.
    ``o``: out, the words. Requesters have reserved space, so it only ever pauses for a clock.
    ``ar``, ``r``: AXI's read channels.
    ``stop``: in, begin no new burst.
    ``quiet``: out, no burst is open.

    Latency: one clock each way. Throughput: a burst per two clocks, a word per clock.
    """

    urgent: stream.Interface
    i: stream.Interface
    o: stream.Interface
    ar: stream.Interface
    r: stream.Interface
    stop: Signal
    quiet: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        axi = axi_signature(address_width=engine.address_width, data_width=engine.data_width)
        requests = stream.Signature(read_request_layout(engine))
        super().__init__(
            {
                "urgent": In(requests),
                "i": In(requests),
                "o": Out(stream.Signature(read_beat_layout(engine))),
                "ar": axi.members["ar"],
                "r": axi.members["r"],
                "stop": In(1),
                "quiet": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tags = tags = Fifo(tag_layout(self._engine), OUTSTANDING_BURSTS)
        open_bursts, issuing, closed = Signal(range(OUTSTANDING_BURSTS + 1)), Signal(), Signal()

        at_limit = open_bursts[-1]
        free = ~self.ar.valid & ~at_limit & ~self.stop
        m.d.comb += [
            self.urgent.ready.eq(free),
            self.i.ready.eq(free & ~self.urgent.valid),
            issuing.eq(free & (self.urgent.valid | self.i.valid)),
        ]
        chosen = Mux(self.urgent.valid, self.urgent.payload, self.i.payload)
        request = Signal.like(self.i.payload, reset_less=True)
        with m.If(~self.ar.valid):
            m.d.sync += request.eq(chosen)
        m.d.sync += self.ar.valid.eq(issuing | (self.ar.valid & ~self.ar.ready))
        m.d.sync += tags.i.valid.eq(issuing)
        m.d.comb += [*drive_request(self.ar, request, self._engine), tags.i.payload.eq(request.tag)]

        # Bursts are answered in order, so each word belongs to the oldest tag.
        r = self.r.payload
        word = stage(
            m,
            "word",
            self.r.valid,
            advance=self.r.ready,
            **carry(r, "data", "last"),
            error=is_error(r.resp),
        )
        first, taken = Signal(init=1), self.o.valid & self.o.ready
        with m.If(taken):
            m.d.sync += first.eq(word.last)
        m.d.comb += [
            self.r.ready.eq(~word.valid | (tags.o.valid & self.o.ready)),
            self.o.valid.eq(word.valid & tags.o.valid),
            *assign(self.o.payload, first=first, tag=tags.o.payload),
            *assign(self.o.payload, **carry(word, "data", "last", "error")),
            tags.o.ready.eq(word.valid & word.last & self.o.ready),
        ]
        m.d.sync += [
            closed.eq(taken & word.last),
            open_bursts.eq(nudged(open_bursts, up=tags.i.valid, down=closed)),
        ]
        m.d.comb += self.quiet.eq((open_bursts == 0) & ~self.ar.valid)
        expose(self, open_bursts=open_bursts, tags=tags, word=word, closed=closed)
        return m
