"""An endless stream of constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Shape, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import Out


class Repeater(wiring.Component):
    """Send ``runs`` over and over: each is a word and how often it comes, one entry of a table.

    Latency: one clock after reset. Throughput: one word per clock.
    """

    o: stream.Interface

    def __init__(self, shape: ShapeLike, runs: Sequence[tuple[int, int]]) -> None:
        self._width = Shape.cast(shape).width
        self._runs = [{"word": word, "extra": times - 1} for word, times in runs]
        super().__init__({"o": Out(stream.Signature(shape))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.sync += self.o.valid.eq(1)
        if len(self._runs) == 1:
            m.d.comb += self.o.payload.eq(self._runs[0]["word"])
            return m

        longest = max(run["extra"] for run in self._runs)
        entry = data.StructLayout({"word": self._width, "extra": range(longest + 1)})
        m.submodules.table = table = memory.Memory(
            shape=entry, depth=len(self._runs), init=self._runs
        )
        read, sent = table.read_port(), Signal(range(longest + 1))
        following = Signal(range(len(self._runs)))
        m.d.comb += [
            read.addr.eq(following),
            read.en.eq(~self.o.valid | (self.o.ready & (sent == read.data.extra))),
            self.o.payload.eq(read.data.word),
        ]
        with m.If(read.en):
            m.d.sync += sent.eq(0)
            m.d.sync += following.eq(Mux(following == len(self._runs) - 1, 0, following + 1))
        with m.Elif(self.o.ready):
            m.d.sync += sent.eq(sent + 1)
        return m
