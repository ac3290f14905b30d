"""The strided reader."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.descriptors import MAX_LOOKAHEAD, Kind
from ...abi.parameters import MAX_BURST_BEATS, EngineParameters
from ..parts.fifo import Fifo
from ..parts.internals import expose
from ..parts.layouts import feed
from ..parts.logic import choose
from ..parts.stage import assign, carry, stage
from .gather import Gather
from .shapes import WORD, body, packed_layout, read_beat_layout, read_request_layout
from .walker import Walker

CHANNEL_WORDS = 2 * (MAX_LOOKAHEAD + 1)
"""The lookahead, and ample room for the burst that exceeds it."""


class Reader(wiring.Component):
    """Read the patterns in ``words``; each becomes a dense packet on its channel of ``o``.

    A channel requests bursts while no more than its lookahead is on its way or waiting. That
    reserves space for all data, and shares the bus in proportion to the lookaheads.

    Latency: six clocks to a request, six from ``beat``. Throughput: a word per clock in all.
    """

    words: Any
    request: stream.Interface
    beat: stream.Interface
    o: list[stream.Interface]

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "words": In(feed(WORD)),
                "request": Out(stream.Signature(read_request_layout(engine))),
                "beat": In(stream.Signature(read_beat_layout(engine))),
                "o": Out(stream.Signature(packed_layout(engine))).array(engine.channels),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engine, byte_bits = self._engine, exact_log2(self._engine.word_bytes)
        m.submodules.walker = walker = Walker(engine, writing=False)
        m.submodules.gather = gather = Gather(engine)
        wiring.connect(m, wiring.flipped(self.beat), gather.i)
        m.d.comb += [
            *assign(walker.i, valid=self.words.valid, payload=self.words.payload),
            self.words.room.eq(walker.i.ready),
        ]

        burst = walker.o.payload
        fills = [Signal(byte_bits, name=f"fill{k}") for k in range(engine.channels)]
        fill, first_byte = choose(burst.channel, fills), burst.address[:byte_bits]
        m.d.comb += [
            self.request.valid.eq(walker.o.valid),
            walker.o.ready.eq(self.request.ready),
            *assign(self.request.payload, **carry(burst, "address", "len")),
            *assign(
                self.request.payload.tag,
                **carry(burst, "channel", "last_byte", "widen", "ends_pattern", "ends_step"),
                first_byte=first_byte,
                rotation=first_byte - fill,
            ),
        ]
        granted = stage(
            m,
            "granted",
            self.request.valid & self.request.ready,
            advance=1,
            **carry(burst, "channel", "ends_pattern"),
            top=fill + burst.extra,
        )
        completes = granted.ends_pattern | granted.top[:byte_bits].all()

        head = body(self.words.payload, Kind.READ)
        for k, port in enumerate(self.o):
            m.submodules[f"fifo{k}"] = fifo = Fifo(port.payload.shape(), CHANNEL_WORDS, block=True)
            wiring.connect(m, fifo.o, wiring.flipped(port))
            m.d.comb += assign(fifo.i, valid=gather.valid[k], payload=gather.o)

            lookahead = Signal(range(MAX_LOOKAHEAD + 1), name=f"lookahead{k}", reset_less=True)
            with m.If(
                self.words.valid & (self.words.payload.kind == Kind.READ) & (head.channel == k)
            ):
                m.d.sync += lookahead.eq(head.lookahead)

            mine = granted.valid & (granted.channel == k)
            with m.If(mine):
                m.d.sync += fills[k].eq(Mux(granted.ends_pattern, 0, granted.top + 1))
            owed = Signal(range(CHANNEL_WORDS), name=f"owed{k}")
            change, used = Signal(signed(6), name=f"change{k}"), Signal(name=f"used{k}")
            # A burst counts as a full one until its length is known, or a channel would get
            # several more before the first had been counted.
            unused_claim = Mux(mine, granted.top[byte_bits:] + completes - MAX_BURST_BEATS, 0)
            m.d.sync += [
                used.eq(port.valid & port.ready),
                change.eq(unused_claim + Mux(walker.claims[k], MAX_BURST_BEATS, 0) - used),
                owed.eq(owed + change),
                walker.eligible[k].eq(owed <= lookahead),
            ]
        expose(self, walker=walker)
        return m
