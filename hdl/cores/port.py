"""One core's side of a step: send, receive, and notice a hang."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.cores import CoreParameters
from ...abi.parameters import COUNT_BITS
from ..parts.layouts import Feed, feed
from ..parts.stage import assign, carry
from .links import PipelineLink, StreamLink
from .packing import Receiver, Sender, result_stream, word_layout
from .signature import core_signature


class CorePort(wiring.Component):
    """Pass a packet through a core, sending and receiving at once.

    ``start``, ``samples``: in, a pulse that begins a step, and the size of its batch.
    ``i``: in, a feed of the packet's words.
    ``o``: out, the result's words. The last one waits until the core has taken all its input.
    ``to_core``, ``from_core``: the core's own ``i`` and ``o``.
    ``moved``: out, the core takes or gives a beat in this clock.
    ``working``: out, it has just done so, or the step is waiting for it.
    ``timed_out``: out, the step has waited ``timeout_clocks`` for the core. A wait for memory does
        not count.
    ``misframed``: out, the packet had the wrong length.

    After either failure the result never ends, and this port must be reset with its core.

    Latency: the core's and about ten clocks. Throughput: a word and a beat per clock each way.
    """

    start: Signal
    samples: Signal
    i: Feed
    o: stream.Interface
    to_core: Any
    from_core: Any
    moved: Signal
    working: Signal
    timed_out: Signal
    misframed: Signal

    def __init__(self, core: CoreParameters, *, word_bytes: int) -> None:
        self._core, self._word_bytes = core, word_bytes
        pins = core_signature(core).members
        super().__init__(
            {
                "start": In(1),
                "samples": In(COUNT_BITS),
                "i": In(feed(word_layout(word_bytes))),
                "o": Out(result_stream(word_bytes)),
                "to_core": pins["i"].flip(),
                "from_core": pins["o"].flip(),
                "moved": Out(1),
                "working": Out(1),
                "timed_out": Out(1),
                "misframed": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        core, word_bytes = self._core, self._word_bytes
        m.submodules.sender = sender = Sender(core.input, word_bytes=word_bytes, last=core.last)
        m.submodules.receiver = receiver = Receiver(core.output, word_bytes=word_bytes)
        link: StreamLink | PipelineLink
        if core.latency is None:
            link = StreamLink(core)
            wiring.connect(m, link.to_core, wiring.flipped(self.to_core))
            wiring.connect(m, wiring.flipped(self.from_core), link.from_core)
        else:
            link = PipelineLink(core)
            m.d.comb += [self.to_core.eq(link.to_core), link.from_core.eq(self.from_core)]
        m.submodules.link = link
        wiring.connect(m, wiring.flipped(self.i), sender.i)
        wiring.connect(m, sender.o, link.i)
        wiring.connect(m, link.o, receiver.i)
        for side in sender, receiver:
            m.d.comb += assign(side, **carry(self, "start", "samples"))

        failed = self.timed_out | sender.misframed
        undelivered = sender.busy | ~link.drained
        delivered, word = Signal(), receiver.o.payload
        m.d.sync += delivered.eq(~undelivered & ~failed)
        m.d.comb += [
            self.o.valid.eq(receiver.o.valid & (delivered | ~word.last)),
            receiver.o.ready.eq(self.o.ready & (delivered | ~word.last)),
            self.o.payload.eq(word),
            self.misframed.eq(sender.misframed),
            self.moved.eq(link.moved),
        ]

        # The core is not to blame while it could take input, or while its output is waiting.
        awaits_input = sender.busy & link.i.ready
        has_output = receiver.busy & link.o.valid
        awaits_core = (undelivered | receiver.busy) & ~awaits_input & ~has_output
        m.d.sync += self.working.eq((awaits_core | link.moved) & ~failed)
        # A pipeline answers in its latency, whatever it computes.
        if core.latency is None:
            self._time(m, silent=awaits_core & ~link.moved & ~failed)
        return m

    def _time(self, m: Module, silent: Value) -> None:
        """Time out once the core has been ``silent`` for more than its clocks in a row."""
        limit = self._core.timeout_clocks
        was_silent, overdue, clocks = Signal(), Signal(), Signal(range(limit + 1))
        m.d.sync += was_silent.eq(silent)
        with m.If(was_silent):
            m.d.sync += [clocks.eq(clocks + 1), overdue.eq(clocks == limit - 1)]
        with m.Else():
            m.d.sync += [clocks.eq(0), overdue.eq(0)]
        with m.If(overdue & was_silent):
            m.d.sync += self.timed_out.eq(1)
