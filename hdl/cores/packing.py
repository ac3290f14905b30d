"""From the engine's words to a core's beats and back, counted in samples."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.cores import CoreStream
from ...abi.parameters import COUNT_BITS
from ..parts.counters import Countdown
from ..parts.fifo import Fifo
from ..parts.layouts import Feed, beat, feed
from ..parts.stage import assign, carry, stage
from .elements import pack, unpack
from .regrouper import Regrouper
from .signature import given_stream, taken_stream


def word_layout(word_bytes: int) -> data.StructLayout:
    """Return a word of a packet. The ``last`` one may ``keep`` only its lower bytes."""
    return beat(word_bytes, 8)


def result_stream(word_bytes: int) -> stream.Signature:
    """Return the words of a result. The write pattern knows how much of the last one counts."""
    return stream.Signature(data.StructLayout({"data": data.ArrayLayout(8, word_bytes), "last": 1}))


class Sender(wiring.Component):
    """Pack a packet of words into a core's beats, for a given number of samples.

    Four ``int4`` in beats of two, of which 0x64 saturates to 7::

        i    01 fe 64 03 .. .. .. ..  last
        o    e1   37  last

    ``start``, ``samples``: in, a pulse that begins a batch, and the batch's size.
    ``i``: in, a feed of the packet's words.
    ``o``: out, the stream to the core. ``last`` ends each sample or the batch, as the option says.
    ``busy``: out, from ``start`` until the final beat has left.
    ``misframed``: out, the packet had another length than the batch. Only a reset clears it.

    Latency: five clocks. Throughput: a word or a beat per clock, whichever is less.
    """

    start: Signal
    samples: Signal
    i: Feed
    o: stream.Interface
    busy: Signal
    misframed: Signal

    def __init__(self, kind: CoreStream, *, word_bytes: int, last: str = "batch") -> None:
        self._kind, self._lanes, self._last = kind, word_bytes // kind.element_bytes, last
        super().__init__(
            {
                "start": In(1),
                "samples": In(COUNT_BITS),
                "i": In(feed(word_layout(word_bytes))),
                "o": Out(taken_stream(kind)),
                "busy": Out(1),
                "misframed": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        kind, lanes, word = self._kind, self._lanes, self.i.payload
        m.submodules.regrouper = regrouper = Regrouper(
            lanes_in=lanes, lanes_out=kind.per_beat, element_bits=kind.element_bits
        )
        m.submodules.queue = queue = Fifo(regrouper.i.payload.shape())
        wiring.connect(m, queue.o, regrouper.i)

        size = kind.element_bytes
        elements = (word.data.as_value().word_select(lane, 8 * size) for lane in range(lanes))
        kept = word.keep[size - 1 :: size]  # An element is there if its top byte is.
        packed = stage(
            m,
            "packed",
            self.i.valid,
            advance=1,
            data=Cat(pack(kind, element) for element in elements),
            last=word.last,
            unused=_unused_lanes(kept),
        )
        m.d.comb += [
            self.i.room.eq(queue.i.room),
            queue.i.valid.eq(packed.valid),
            *assign(queue.i.payload, **carry(packed, "data", "last", "unused")),
        ]

        grouped, sent = regrouper.o.payload, self.o.valid & self.o.ready
        ends_sample, ends_batch = _count(m, kind, self.samples, load=~self.busy, step=sent)
        m.d.comb += [
            self.o.valid.eq(regrouper.o.valid & self.busy),
            regrouper.o.ready.eq(self.o.ready),
            self.o.payload.data.eq(grouped.data),
            self.o.payload.last.eq(ends_sample if self._last == "sample" else ends_batch),
        ]
        with m.If(self.start):
            m.d.sync += self.busy.eq(1)
        with m.Elif(sent & (ends_batch | grouped.last)):
            m.d.sync += self.busy.eq(0)
            with m.If(~ends_batch | ~grouped.last | grouped.partial):
                m.d.sync += self.misframed.eq(1)
        return m


class Receiver(wiring.Component):
    """Unpack a core's beats into a packet of words, and take no beat past the samples asked for.

    Two beats of one ``int11``::

        i    f7ff   0005
        o    ff ff 05 00 .. .. .. ..  last

    ``start``, ``samples``: in, a pulse that begins a batch, and the batch's size.
    ``i``: in, the stream from the core. Its pad bits are ignored.
    ``o``: out, the packet's words.
    ``busy``: out, from ``start`` until the final beat has come.

    Latency: two clocks. Throughput: a word or a beat per clock, whichever is less.
    """

    start: Signal
    samples: Signal
    i: stream.Interface
    o: stream.Interface
    busy: Signal

    def __init__(self, kind: CoreStream, *, word_bytes: int) -> None:
        self._kind, self._lanes = kind, word_bytes // kind.element_bytes
        super().__init__(
            {
                "start": In(1),
                "samples": In(COUNT_BITS),
                "i": In(given_stream(kind)),
                "o": Out(result_stream(word_bytes)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        kind, lanes = self._kind, self._lanes
        m.submodules.regrouper = regrouper = Regrouper(
            lanes_in=kind.per_beat, lanes_out=lanes, element_bits=kind.element_bits
        )
        taken = self.i.valid & self.i.ready
        _, ends_batch = _count(m, kind, self.samples, load=~self.busy, step=taken)
        with m.If(self.start):
            m.d.sync += self.busy.eq(1)
        with m.Elif(taken & ends_batch):
            m.d.sync += self.busy.eq(0)

        word = regrouper.o.payload
        elements = (word.data.word_select(lane, kind.element_bits) for lane in range(lanes))
        m.d.comb += [
            self.i.ready.eq(regrouper.i.ready & self.busy),
            regrouper.i.valid.eq(self.i.valid & self.busy),
            *assign(regrouper.i.payload, data=self.i.payload.data, last=ends_batch),
            self.o.valid.eq(regrouper.o.valid),
            regrouper.o.ready.eq(self.o.ready),
            self.o.payload.data.eq(Cat(unpack(kind, element) for element in elements)),
            self.o.payload.last.eq(word.last),
        ]
        return m


def _unused_lanes(keep: Value) -> Value:
    """Return how many lanes lie above those that ``keep`` marks, with no adder."""
    lanes = len(keep)
    unused: Value = Const(0, range(lanes + 1))
    # At most one lane is unused while the lane below it is kept, or there is none below.
    below_kept = Cat(1, keep[:-1])
    for lane, first_unused in enumerate(~keep & below_kept):
        unused |= Mux(first_unused, lanes - lane, 0)
    return unused


def _count(
    m: Module, kind: CoreStream, samples: Value, *, load: Value, step: Value
) -> tuple[Value, Value]:
    """Count a beat at each ``step``; return whether it ends a sample, and the batch."""
    m.submodules.samples = countdown = Countdown(COUNT_BITS)
    position, ends_sample = Signal(range(kind.beats)), Signal(init=kind.beats == 1)
    m.d.comb += assign(countdown, load=load, whole=samples, step=step & ends_sample)
    if kind.beats > 1:
        with m.If(step & ends_sample):
            m.d.sync += [position.eq(0), ends_sample.eq(0)]
        with m.Elif(step):
            m.d.sync += [position.eq(position + 1), ends_sample.eq(position == kind.beats - 2)]
    else:
        m.d.comb += ends_sample.eq(1)
    return ends_sample, ends_sample & countdown.last
