"""Logical's output: results are packed while they are single bits, then widened."""

from __future__ import annotations

from functools import partial
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.parameters import LANE_BYTES
from ..parts.fifo import Fifo
from ..parts.internals import expose
from ..parts.layouts import Feed, beat, feed
from ..parts.logic import choose, lookup, mask_through
from ..parts.stage import assign, stage
from .predicate import results_layout

FP16_ONE = Const(0x3C00, 16)


class ResultPacker(wiring.Component):
    """Gather as many results as a beat has bytes; send them as bytes, or as two beats of fp16.

    ``i``: in, the results of a word. The producer's pipeline may be twelve clocks long.
    ``o``: out, the packet of results.

    With four lanes a batch has eight results, which two words of fp16 elements give:

        i      .1.0.0.1  .1.1.0.0
        batch  10011100
        o      01 00 00 01 01 01 00 00    or    1.0 0.0 0.0 1.0    1.0 1.0 0.0 0.0

    Latency: three clocks. Throughput: one input and one output beat per clock.
    """

    i: Feed
    o: stream.Interface

    def __init__(self, *, lanes: int) -> None:
        self._lanes = lanes
        super().__init__(
            {
                "i": In(feed(results_layout(lanes))),
                "o": Out(stream.Signature(beat(lanes, 8 * LANE_BYTES))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, lanes = self.i.payload, self._lanes
        count = len(i.results)
        sizes = [size for size in (1, 2, 4, 8) if size <= count]
        batch = data.StructLayout({"bits": count, "tail": range(count), "mask": 1, "last": 1})
        m.submodules.fifo = fifo = Fifo(batch, depth=32)
        m.d.comb += self.i.room.eq(fifo.i.room)

        # Elements of n bytes take n words to fill a batch.
        word, bits = Signal(range(sizes[-1])), Signal(count, reset_less=True)
        full = i.last | choose(i.mode.size, [word[: exact_log2(size)].all() for size in sizes])
        with m.If(self.i.valid):
            m.d.sync += word.eq(Mux(full, 0, word + 1))
            for index, bit in enumerate(bits):
                due = lookup(partial(_holds_result, index, count), word, i.mode.size)
                with m.If(due):
                    tops = [i.results[(index * size + size - 1) % count] for size in sizes]
                    m.d.sync += bit.eq(choose(i.mode.size, tops))
        gathered = stage(
            m,
            "gathered",
            self.i.valid & full,
            advance=1,
            tail=Mux(i.last, i.mode.tail, count - 1),
            mask=i.mode.mask,
            last=i.last,
        )
        m.d.comb += fifo.i.valid.eq(gathered.valid)
        m.d.comb += assign(
            fifo.i.payload, bits=bits, tail=gathered.tail, mask=gathered.mask, last=gathered.last
        )

        # As fp16 (``mask``), a batch that is more than half full needs ``more``: a second beat.
        head, upper = fifo.o.payload, Signal()
        more = head.mask & ~upper & head.tail[-1]
        m.d.comb += [self.o.valid.eq(fifo.o.valid), fifo.o.ready.eq(self.o.ready & ~more)]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += upper.eq(more)
        halves = Mux(upper, head.bits[lanes:], head.bits[:lanes])
        as_fp16 = Cat(Mux(bit, FP16_ONE, 0) for bit in halves)
        as_bytes = Cat(Cat(bit, Const(0, 7)) for bit in head.bits)
        # ``tail`` numbers the last result. A lane holds one fp16 result, or two bytes.
        last_lane = Mux(head.mask, head.tail[:-1], head.tail[1:])
        m.d.comb += assign(
            self.o.payload,
            data=Mux(head.mask, as_fp16, as_bytes),
            keep=mask_through(last_lane, lanes) | more.replicate(lanes),
            last=head.last & ~more,
        )
        expose(self, queues=[fifo])
        return m


def _holds_result(index: int, count: int, word: int, size: int) -> bool:
    """Tell whether a batch's result ``index`` is in its ``word``, for elements of 2^size bytes."""
    return word == index * 2**size // count
