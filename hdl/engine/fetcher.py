"""Read the descriptor list."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.parameters import EngineParameters
from ...abi.registers import LIST_ALIGNMENT, LIST_BITS, LIST_GRANULE
from ..parts.counters import Countdown, nudged
from ..parts.fifo import Fifo
from ..parts.logic import choose, lookup
from ..parts.stage import assign
from .shapes import WORD, read_beat_layout, read_request_layout

FETCHED = data.StructLayout({"word": WORD, "error": 1, "final": 1})
BUFFERED_BURSTS = 4


class Fetcher(wiring.Component):
    """Fetch ``length`` bytes from ``address``, both sampled by ``start``, as descriptor words.

    It runs up to 256 bytes ahead of ``o`` and never reads past the list's end.

    Latency: one clock to the first request, two from ``beat``. Throughput: a word per clock.
    """

    start: Signal
    address: Signal
    length: Signal
    request: stream.Interface
    beat: stream.Interface
    o: stream.Interface

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "start": In(1),
                "address": In(engine.address_width),
                "length": In(LIST_BITS),
                "request": Out(stream.Signature(read_request_layout(engine))),
                "beat": In(stream.Signature(read_beat_layout(engine), always_ready=True)),
                "o": Out(stream.Signature(FETCHED)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engine, beat = self._engine, self.beat.payload
        block_bits, granule_bits = exact_log2(LIST_ALIGNMENT), exact_log2(LIST_GRANULE)
        beats = LIST_ALIGNMENT // engine.word_bytes
        m.submodules.blocks = blocks = Countdown(LIST_BITS - block_bits)
        entry = data.StructLayout({"data": engine.data_width, "error": 1, "last": 1, "final": 1})
        m.submodules.fifo = fifo = Fifo(entry, BUFFERED_BURSTS * beats)

        block = Signal(32 - block_bits, reset_less=True)
        tail = Signal(range(beats), reset_less=True)
        fetching, sent, freed = Signal(), Signal(), Signal()
        reserved = Signal(range(BUFFERED_BURSTS + 1))
        granules = self.length[granule_bits:]
        with m.If(self.start):
            m.d.sync += [
                fetching.eq(1),
                block.eq(self.address[block_bits:]),
                tail.eq(
                    lookup(
                        lambda n: (n * LIST_GRANULE // engine.word_bytes - 1) % beats,
                        granules[: block_bits - granule_bits],
                    )
                ),
            ]
        with m.Elif(sent):
            m.d.sync += [fetching.eq(~blocks.last), block.eq(block + 1)]
        # The read port takes no request in the clock after one, so these may lag.
        m.d.sync += [
            sent.eq(self.request.valid & self.request.ready),
            reserved.eq(nudged(reserved, up=sent, down=freed)),
        ]
        m.d.comb += [
            *blocks.cover(granules, LIST_ALIGNMENT // LIST_GRANULE),
            *assign(blocks, load=self.start, step=sent),
            self.request.valid.eq(fetching & ~reserved[-1] & ~sent),
            *assign(
                self.request.payload,
                address=Cat(Const(0, block_bits), block, self.address[32:]),
                len=Mux(blocks.last, tail, beats - 1),
            ),
            *assign(self.request.payload.tag, fetch=1, ends_pattern=blocks.last),
            fifo.i.valid.eq(self.beat.valid),
            *assign(fifo.i.payload, data=beat.data, error=beat.error, last=beat.last),
            fifo.i.payload.final.eq(beat.last & beat.tag.ends_pattern),
        ]

        head, parts = fifo.o.payload, engine.data_width // WORD.size
        part = Signal(range(parts))
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += part.eq(part + 1)
        m.d.sync += freed.eq(fifo.o.valid & fifo.o.ready & head.last)
        m.d.comb += [
            self.o.valid.eq(fifo.o.valid),
            fifo.o.ready.eq(self.o.ready & part.all()),
            *assign(
                self.o.payload,
                word=choose(part, [head.data.word_select(n, WORD.size) for n in range(parts)]),
                error=head.error,
                final=head.final & part.all(),
            ),
        ]
        return m
