"""Queues that decouple pipelines."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .internals import expose
from .layouts import feed
from .ram import BlockRam, Ram
from .stage import assign, stage


class Fifo(wiring.Component):
    """Turn a feed into a stream. ``depth`` is a power of two, and ``block`` asks for block RAM.

    ``i``: in, the feed. ``room`` drops when the queue is half full, so the producer's pipeline may
        be ``depth / 2 - 2`` clocks long. A producer that keeps its own count may ignore ``room``
        and store ``depth`` items.
    ``o``: out, the same items as a stream.

    Latency: two clocks, or three with ``block``. Throughput: one item per clock.
    """

    i: Any
    o: stream.Interface

    def __init__(self, shape: ShapeLike, depth: int = 16, *, block: bool = False) -> None:
        self._shape, self._depth, self._block = shape, depth, block
        super().__init__({"i": In(feed(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.ram = ram = (BlockRam if self._block else Ram)(self._shape, self._depth)
        tail, head = Signal(range(self._depth)), Signal(range(self._depth))
        m.d.comb += assign(
            ram,
            write=self.i.valid,
            write_address=tail,
            write_data=self.i.payload,
            read_address=head,
        )
        with m.If(self.i.valid):
            m.d.sync += tail.eq(tail + 1)
        half_full = (tail - head)[len(tail) - 1]
        m.d.sync += self.i.room.eq(~half_full)

        advance, stored = Signal(), Signal()
        m.d.comb += [advance.eq(~self.o.valid | self.o.ready), stored.eq(head != tail)]
        with m.If(advance & stored):
            m.d.sync += head.eq(head + 1)
        if isinstance(ram, BlockRam):
            m.d.comb += ram.read.eq(advance)
            read = stage(m, "read", stored, advance=advance)
            read.item = ram.read_data
            # Block RAM's output comes too late in the clock for any logic to follow it.
            out = stage(m, "out", read.valid, advance=advance, item=read.item)
            stages = [read, out]
        else:
            out = stage(m, "read", stored, advance=advance, item=ram.read_data)
            stages = [out]
        m.d.comb += assign(self.o, valid=out.valid, payload=out.item)
        expose(self, ram=ram, head=head, tail=tail, stages=stages)
        return m


class SkidBuffer(wiring.Component):
    """Cut every combinational path through a stream.

    ``i``: in. Its ``ready`` is a register, so it drops a clock late; a spare register takes the
        item that comes in that clock.
    ``o``: out, the same items.

    Latency: one clock. Throughput: one item per clock.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, shape: ShapeLike) -> None:
        signature = stream.Signature(shape)
        super().__init__({"i": In(signature), "o": Out(signature)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spare = Signal.like(self.i.payload, reset_less=True)
        empty, advance = Signal(init=1), Signal()
        offered = self.i.valid | ~empty
        m.d.comb += [self.i.ready.eq(empty), advance.eq(~self.o.valid | self.o.ready)]
        with m.If(empty):
            m.d.sync += spare.eq(self.i.payload)
        m.d.sync += empty.eq(advance | ~offered)
        out = stage(m, "out", offered, advance=advance, item=Mux(empty, self.i.payload, spare))
        m.d.comb += assign(self.o, valid=out.valid, payload=out.item)
        return m
