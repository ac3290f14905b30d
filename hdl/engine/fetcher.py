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
from .shapes import REGION_BITS, WORD, read_beat_layout, read_request_layout

FETCHED = data.StructLayout({"word": WORD, "error": 1, "final": 1})

BUFFERED_BURSTS = 4
"""A power of two, so that a count's top bit shows the limit."""


class Fetcher(wiring.Component):
    """Read the descriptor list from memory, and hand it on a word at a time.

    The list is read in blocks of 64 bytes, a burst each, and never past its end. On a 64-bit port,
    80 bytes take a burst of 8 beats and one of 2. Reading runs up to 256 bytes ahead of ``o``.

    ``start``: in, a pulse that samples ``address`` and ``length``.
    ``address``, ``length``: in, where the list is, and its bytes.
    ``request``: out, the bursts to read.
    ``beat``: in, their data. It is always taken, since each request has reserved its space.
    ``o``: out, each ``word``, with ``error`` if it could not be read and ``final`` on the last.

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
        block_beats = LIST_ALIGNMENT // engine.word_bytes
        m.submodules.blocks = blocks = Countdown(LIST_BITS - block_bits)
        entry = data.StructLayout({"data": engine.data_width, "error": 1, "last": 1, "final": 1})
        m.submodules.fifo = fifo = Fifo(entry, BUFFERED_BURSTS * block_beats)

        def final_len(odd_granules: int) -> int:
            """Return ``len`` for the final burst, given the granules past the whole blocks."""
            beats = odd_granules * LIST_GRANULE // engine.word_bytes
            return (beats or block_beats) - 1

        block = Signal(REGION_BITS - block_bits, reset_less=True)
        tail = Signal(range(block_beats), reset_less=True)  # The final burst's `len`.
        # A burst has its space in the queue `reserved` from being `sent` until it is `freed`.
        fetching, sent, freed = Signal(), Signal(), Signal()
        reserved = Signal(range(BUFFERED_BURSTS + 1))
        granules = self.length[granule_bits:]
        with m.If(self.start):
            m.d.sync += [
                fetching.eq(1),
                block.eq(self.address[block_bits:]),
                tail.eq(lookup(final_len, granules[: block_bits - granule_bits])),
            ]
        with m.Elif(sent):
            m.d.sync += [fetching.eq(~blocks.last), block.eq(block + 1)]
        # The read port takes no request in the clock after one, so these may lag.
        m.d.sync += [
            sent.eq(self.request.valid & self.request.ready),
            reserved.eq(nudged(reserved, up=sent, down=freed)),
        ]
        all_reserved = reserved[-1]
        m.d.comb += [
            *blocks.cover(granules, LIST_ALIGNMENT // LIST_GRANULE),
            *assign(blocks, load=self.start, step=sent),
            self.request.valid.eq(fetching & ~all_reserved & ~sent),
            *assign(
                self.request.payload,
                address=Cat(Const(0, block_bits), block, self.address[REGION_BITS:]),
                len=Mux(blocks.last, tail, block_beats - 1),
            ),
            *assign(self.request.payload.tag, fetch=1, ends_pattern=blocks.last),
            fifo.i.valid.eq(self.beat.valid),
            *assign(fifo.i.payload, data=beat.data, error=beat.error, last=beat.last),
            fifo.i.payload.final.eq(beat.last & beat.tag.ends_pattern),
        ]
        self._send_words(m, fifo.o)
        m.d.sync += freed.eq(fifo.o.valid & fifo.o.ready & fifo.o.payload.last)
        return m

    def _send_words(self, m: Module, beats: stream.Interface) -> None:
        """Put ``beats`` on ``o``. A beat of a 128-bit port holds two descriptor words."""
        beat, parts = beats.payload, self._engine.data_width // WORD.size
        words = [beat.data.word_select(n, WORD.size) for n in range(parts)]
        part = Signal(range(parts))
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += part.eq(part + 1)
        m.d.comb += [
            self.o.valid.eq(beats.valid),
            beats.ready.eq(self.o.ready & part.all()),
            *assign(
                self.o.payload,
                word=choose(part, words),
                error=beat.error,
                final=beat.final & part.all(),
            ),
        ]
