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
from ..parts.layouts import Feed, feed
from ..parts.logic import choose
from ..parts.stage import assign, carry, stage
from .gather import Gather
from .shapes import WORD, body, packed_layout, read_beat_layout, read_request_layout
from .walker import Walker

CHANNEL_WORDS = 2 * (MAX_LOOKAHEAD + 1)
"""The lookahead, and ample room for the burst that exceeds it."""

CHANGE = signed(6)
"""Holds what a channel's count of words can gain or lose in a clock: a burst, and one more."""


class Reader(wiring.Component):
    """Read patterns from memory. Each becomes a dense packet on its channel.

    A channel requests bursts while no more words than its lookahead are on their way or waiting.
    That reserves space for all data, and shares the bus in proportion to the lookaheads.

    ``words``: in, a feed of READ, RUN and LOOP words.
    ``request``: out, the bursts to read.
    ``beat``: in, their data.
    ``o``: out, a stream of packets for each channel.

    Latency: six clocks to a request, six from ``beat``. Throughput: a word per clock in all.
    """

    words: Feed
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
        # How many bytes of each channel's current word the earlier bursts have filled.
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
        # `top` is the place of the burst's last byte, counted from the start of that word.
        granted = stage(
            m,
            "granted",
            self.request.valid & self.request.ready,
            advance=1,
            **carry(burst, "channel", "ends_pattern"),
            top=fill + burst.extra,
        )
        # The burst yields a word for each boundary that `top` crosses, and perhaps completes one.
        completes = granted.ends_pattern | granted.top[:byte_bits].all()

        head = body(self.words.payload, Kind.READ)
        for k, port in enumerate(self.o):
            m.submodules[f"fifo{k}"] = fifo = Fifo(port.payload.shape(), CHANNEL_WORDS, block=True)
            wiring.connect(m, fifo.o, wiring.flipped(port))
            m.d.comb += assign(fifo.i, valid=gather.valid[k], payload=gather.o)

            lookahead = Signal(range(MAX_LOOKAHEAD + 1), name=f"lookahead{k}", reset_less=True)
            is_read = self.words.valid & (self.words.payload.kind == Kind.READ)
            with m.If(is_read & (head.channel == k)):
                m.d.sync += lookahead.eq(head.lookahead)

            mine = granted.valid & (granted.channel == k)
            with m.If(mine):
                m.d.sync += fills[k].eq(Mux(granted.ends_pattern, 0, granted.top + 1))

            # The channel is `owed` the words that it has requested and its unit has not `used`.
            owed = Signal(range(CHANNEL_WORDS), name=f"owed{k}")
            change, used = Signal(CHANGE, name=f"change{k}"), Signal(name=f"used{k}")
            # A burst counts as a full one until its length is known, or a channel would get
            # several more before the first had been counted.
            claim = Mux(walker.claims[k], MAX_BURST_BEATS, 0)
            burst_words = granted.top[byte_bits:] + completes
            correction = Mux(mine, burst_words - MAX_BURST_BEATS, 0)
            m.d.sync += [
                used.eq(port.valid & port.ready),
                change.eq(correction + claim - used),
                owed.eq(owed + change),
                walker.eligible[k].eq(owed <= lookahead),
            ]
        expose(self, walker=walker)
        return m
