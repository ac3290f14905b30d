"""AXI's write channels."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import EngineParameters
from ...abi.registers import Fault
from ..axi import axi_signature, is_error
from ..parts.counters import Tally
from ..parts.fifo import Fifo
from ..parts.internals import expose
from ..parts.layouts import Feed, feed
from ..parts.stage import assign, carry
from .scatter import write_beat_layout
from .shapes import FAULT_BITS, drive_request, request_fields

OUTSTANDING_BURSTS = 16
BUFFERED_BEATS = 512


def write_request_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a burst to write. It ``strays`` if any of its bytes lies outside the window."""
    return data.StructLayout({**request_fields(engine), "ends_step": 1, "strays": 1})


class WritePort(wiring.Component):
    """Issue each write burst once all its beats are buffered, and await its response.

    A faulty burst is never issued. Its fault is raised when all earlier bursts have been answered.

    ``requests``: in, a feed of bursts.
    ``beats``: in, a feed of their data.
    ``aw``, ``w``, ``b``: AXI's write channels.
    ``stop``: in, begin no new burst.
    ``quiet``: out, no burst is open.
    ``retired``: out, pulses when a step's last burst has been answered without error.
    ``fault``: out, WRITE for an error response; READ, WINDOW or PACKET for a faulty burst.
    ``ends_step``: out, for simulators: a step's last beat is sent in this clock.

    Latency: three clocks from a burst's last beat to its address, and one more to its data.
    Throughput: a burst per two clocks, a beat per clock.
    """

    requests: Feed
    beats: Feed
    aw: stream.Interface
    w: stream.Interface
    b: stream.Interface
    stop: Signal
    quiet: Signal
    retired: Signal
    fault: Signal
    ends_step: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        axi = axi_signature(address_width=engine.address_width, data_width=engine.data_width)
        super().__init__(
            {
                "requests": In(feed(write_request_layout(engine))),
                "beats": In(feed(write_beat_layout(engine))),
                **{name: axi.members[name] for name in ("aw", "w", "b")},
                "stop": In(1),
                "quiet": Out(1),
                "retired": Out(1),
                "fault": Out(FAULT_BITS),
                "ends_step": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engine, beat = self._engine, self.beats.payload
        stored = data.StructLayout(
            {"data": engine.data_width, "strb": engine.word_bytes, "last": 1, "ends_step": 1}
        )
        verdicts = data.StructLayout({"spoilt": 1, "misframed": 1})
        # A request is `waiting` while its beats enter `buffer`. The last of them makes the burst
        # `complete`, and brings the verdict on its data.
        m.submodules.waiting = waiting = Fifo(self.requests.payload.shape(), depth=32)
        m.submodules.buffer = buffer = Fifo(stored, BUFFERED_BEATS, block=True)
        m.submodules.complete = complete = Fifo(verdicts, depth=32)
        # Once its address is issued, a burst is `sendable` until its last beat has gone, and
        # `unanswered` until its response has come.
        m.submodules.sendable = sendable = Tally(2 * OUTSTANDING_BURSTS)
        m.submodules.unanswered = unanswered = Tally(2 * OUTSTANDING_BURSTS)
        m.submodules.step_ends = step_ends = Fifo(1, 2 * OUTSTANDING_BURSTS)
        wiring.connect(m, wiring.flipped(self.requests), waiting.i)
        m.d.comb += [
            self.beats.room.eq(buffer.i.room),
            buffer.i.valid.eq(self.beats.valid),
            *assign(buffer.i.payload, **carry(beat, *stored.members)),
            complete.i.valid.eq(self.beats.valid & beat.last),
            *assign(complete.i.payload, **carry(beat, *verdicts.members)),
        ]

        # A request is queued before its first beat, so a complete burst always has one waiting.
        head, verdict = waiting.o.payload, complete.o.payload
        faultless = ~(head.strays | verdict.spoilt | verdict.misframed)
        issuing, issued = Signal(), Signal()
        at_limit = unanswered.count[-1]  # The top bit is worth OUTSTANDING_BURSTS.
        free = ~self.aw.valid & ~at_limit & ~self.stop
        m.d.comb += issuing.eq(complete.o.valid & faultless & free)
        request = Signal.like(head, reset_less=True)
        with m.If(~self.aw.valid):
            m.d.sync += request.eq(head)
        m.d.sync += self.aw.valid.eq(issuing | (self.aw.valid & ~self.aw.ready))
        m.d.sync += issued.eq(issuing)
        m.d.comb += [
            *drive_request(self.aw, request, engine),
            waiting.o.ready.eq(issued),
            complete.o.ready.eq(issued),
            sendable.give.eq(issued),
            unanswered.give.eq(issued),
            *assign(step_ends.i, valid=issued, payload=request.ends_step),
        ]

        sent_last = self.w.valid & self.w.ready & self.w.payload.last
        m.d.comb += [
            self.w.valid.eq(buffer.o.valid & sendable.some),
            buffer.o.ready.eq(self.w.ready & sendable.some),
            *assign(self.w.payload, **carry(buffer.o.payload, "data", "strb", "last")),
            sendable.take.eq(sent_last),
            self.ends_step.eq(sent_last & buffer.o.payload.ends_step),
        ]

        answered, error = self.b.valid & self.b.ready, is_error(self.b.payload.resp)
        m.d.comb += [
            self.b.ready.eq(step_ends.o.valid),
            step_ends.o.ready.eq(self.b.valid),
            unanswered.take.eq(answered),
            self.quiet.eq(~unanswered.some & ~self.aw.valid),
        ]
        m.d.sync += self.retired.eq(answered & ~error & step_ends.o.payload & (self.fault == 0))
        with m.If(answered & error):
            m.d.sync += self.fault.eq(Fault.WRITE)
        with m.Elif(complete.o.valid & ~faultless & self.quiet & (self.fault == 0)):
            cause = Mux(verdict.spoilt, Fault.READ, Mux(head.strays, Fault.WINDOW, Fault.PACKET))
            m.d.sync += self.fault.eq(cause)
        expose(self, waiting=waiting, buffer=buffer, complete=complete)
        expose(self, sendable=sendable, unanswered=unanswered)
        return m
