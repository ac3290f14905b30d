"""The strided writer."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.parameters import PAGE_BYTES, EngineParameters
from ..parts.fifo import Fifo
from ..parts.internals import expose
from ..parts.layouts import Feed, feed
from ..parts.stage import assign, carry, stage
from .scatter import Scatter, write_beat_layout
from .shapes import WORD, result_layout
from .walker import Walker
from .write_port import write_request_layout


class Writer(wiring.Component):
    """Lay each packet out in memory as the next write pattern says.

    ``words``: in, a feed of WRITE, RUN and LOOP words.
    ``i``: in, a feed of each step's result.
    ``window_first``, ``window_last``: in, the lowest and highest address that may be written.
    ``requests``: out, a feed of bursts. One ``strays`` if any of its bytes lies outside the window.
    ``beats``: out, a feed of their data.

    Latency: five clocks from ``i``. Throughput: a beat per clock, a burst per four.
    """

    words: Feed
    i: Feed
    window_first: Signal
    window_last: Signal
    requests: Feed
    beats: Feed

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "words": In(feed(WORD)),
                "i": In(feed(result_layout(engine))),
                "window_first": In(engine.address_width),
                "window_last": In(engine.address_width),
                "requests": Out(feed(write_request_layout(engine))),
                "beats": Out(feed(write_beat_layout(engine))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.queue = queue = Fifo(WORD, depth=32)
        m.submodules.walker = walker = Walker(self._engine, writing=True)
        m.submodules.scatter = scatter = Scatter(self._engine)
        wiring.connect(m, wiring.flipped(self.words), queue.i)
        wiring.connect(m, queue.o, walker.i)
        wiring.connect(m, walker.o, scatter.bursts)
        wiring.connect(m, wiring.flipped(self.i), scatter.i)
        wiring.connect(m, scatter.o, wiring.flipped(self.beats))
        m.d.comb += walker.eligible.eq(self.requests.room)

        # The walker keeps a burst's fields for two clocks after it is taken. No burst crosses a
        # page, so its last byte's address needs an adder only for the bits within the page.
        burst, page_bits = walker.o.payload, exact_log2(PAGE_BYTES)
        taken = stage(
            m,
            "taken",
            walker.o.valid & walker.o.ready,
            advance=1,
            last_in_page=(burst.address[:page_bits] + burst.extra)[:page_bits],
        )
        checked = stage(
            m,
            "checked",
            taken.valid,
            advance=1,
            below=burst.address < self.window_first,
            above=Cat(taken.last_in_page, burst.address[page_bits:]) > self.window_last,
        )
        m.d.comb += self.requests.valid.eq(checked.valid)
        m.d.comb += assign(
            self.requests.payload,
            **carry(burst, "address", "len", "ends_step"),
            strays=checked.below | checked.above,
        )
        expose(self, walker=walker, scatter=scatter, stages=[taken, checked])
        return m
