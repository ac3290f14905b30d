"""From the processor's AXI3 or AXI4 control port to the engine's AXI4-Lite."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.registers import CONTROL_ADDRESS_BITS, REGISTER_SPACING
from ..axi import FIXED, OKAY, WRAP, axi_lite_signature
from .ports import AxiPort

WINDOW_BITS = 28
"""Both families give the control port at least 256 MiB; the bits above say only which port."""

MAX_SIZE = 7
"""AXI's widest beat has 2^7 bytes."""

WRAP_LEN_BITS = 4
"""A WRAP burst has at most 16 beats."""


class BurstWalker(wiring.Component):
    """Turn each burst into its beats.

    Four beats of 4 bytes from 0x18, where * marks a ``hit``::

        INCR     0x18   0x1C   0x20*  0x24
        WRAP     0x18   0x1C   0x10*  0x14
        FIXED    0x18   0x18   0x18   0x18

    ``i``: in, the requests of an AR or AW channel. ``i.ready`` is a register, and is low in reset.
    ``o``: out, each beat's ``id``, ``addr`` and ``last``, with ``hit`` if a register can be there.

    Latency: one clock. Throughput: one beat per clock, and two idle clocks after a burst.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, port: AxiPort) -> None:
        beat = {"id": port.id_width, "addr": CONTROL_ADDRESS_BITS, "hit": 1, "last": 1}
        super().__init__(
            {
                "i": In(stream.Signature(port.request)),
                "o": Out(stream.Signature(data.StructLayout(beat))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, beat = self.i.payload, self.o.payload
        left, inside = Signal.like(request.len), Signal()
        # A burst stays in its 4 KiB page, and only the `moving` bits of its address change.
        moving, within_beat = Signal.like(beat.addr), Signal(MAX_SIZE)
        m.d.comb += [
            beat.last.eq(left == 0),
            beat.hit.eq(inside & (beat.addr % REGISTER_SPACING == 0)),
        ]

        m.d.sync += self.i.ready.eq(~self.o.valid)
        with m.If(self.i.valid & self.i.ready):
            low_bits = ~(-1 << request.size)  # The address bits that name a byte within a beat.
            m.d.sync += [
                self.i.ready.eq(0),
                self.o.valid.eq(1),
                beat.id.eq(request.id),
                beat.addr.eq(request.addr),
                left.eq(request.len),
                inside.eq(request.addr[CONTROL_ADDRESS_BITS:WINDOW_BITS] == 0),
                within_beat.eq(low_bits),
            ]
            with m.Switch(request.burst):
                with m.Case(FIXED):
                    m.d.sync += moving.eq(0)
                with m.Case(WRAP):
                    beat_bits = request.len[:WRAP_LEN_BITS] << request.size
                    m.d.sync += moving.eq(beat_bits | low_bits)
                with m.Default():
                    m.d.sync += moving.eq(-1)
        with m.If(self.o.valid & self.o.ready):
            next_aligned = (beat.addr | within_beat) + 1
            m.d.sync += [
                self.o.valid.eq(~beat.last),
                beat.addr.eq((beat.addr & ~moving) | (next_aligned & moving)),
                left.eq(left - 1),
            ]
        return m


class ControlBridge(wiring.Component):
    """Serve the processor's bursts one register access at a time, and answer each with OKAY.

    An error would panic Linux and silence would hang the processor, so an address that is no
    register's reads as zero and ignores writes.

    ``processor``: the AXI3 or AXI4 slave port. A register is always in data bits 31:0, whatever
        width the port is set to. Write data that comes before its address waits for it.
    ``engine``: the AXI4-Lite master port.

    Latency and throughput: about four clocks a beat, plus the engine's.
    """

    processor: Any
    engine: Any

    def __init__(self, port: AxiPort) -> None:
        self._port = port
        lite = axi_lite_signature(address_width=CONTROL_ADDRESS_BITS)
        super().__init__({"processor": In(port.signature), "engine": Out(lite)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.reads = reads = BurstWalker(self._port)
        m.submodules.writes = writes = BurstWalker(self._port)
        wiring.connect(m, wiring.flipped(self.processor.ar), reads.i)
        wiring.connect(m, wiring.flipped(self.processor.aw), writes.i)
        self._serve_reads(m, reads.o)
        self._serve_writes(m, writes.o)
        return m

    def _serve_reads(self, m: Module, beats: Any) -> None:
        beat, reply, engine = beats.payload, self.processor.r, self.engine
        value = Signal(32)
        m.d.comb += [
            engine.ar.payload.addr.eq(beat.addr),
            reply.payload.id.eq(beat.id),
            reply.payload.data.eq(value),
            reply.payload.resp.eq(OKAY),
            reply.payload.last.eq(beat.last),
        ]
        with m.FSM(name="read"):
            with m.State("ask"):
                m.d.comb += engine.ar.valid.eq(beats.valid & beat.hit)
                m.d.sync += value.eq(0)
                with m.If(beats.valid & ~beat.hit):
                    m.next = "reply"
                with m.Elif(beats.valid & engine.ar.ready):
                    m.next = "listen"
            with m.State("listen"):
                m.d.comb += engine.r.ready.eq(1)
                m.d.sync += value.eq(engine.r.payload.data)
                with m.If(engine.r.valid):
                    m.next = "reply"
            with m.State("reply"):
                m.d.comb += [reply.valid.eq(1), beats.ready.eq(reply.ready)]
                with m.If(reply.ready):
                    m.next = "ask"

    def _serve_writes(self, m: Module, beats: Any) -> None:
        beat, given, reply, engine = beats.payload, self.processor.w, self.processor.b, self.engine
        m.d.comb += [
            engine.aw.payload.addr.eq(beat.addr),
            reply.payload.id.eq(beat.id),
            reply.payload.resp.eq(OKAY),
        ]
        for channel in (engine.aw, engine.w):
            with m.If(channel.ready):
                m.d.sync += channel.valid.eq(0)
        with m.FSM(name="write"):
            with m.State("take"):
                m.d.comb += given.ready.eq(beats.valid)
                with m.If(beats.valid & given.valid):
                    m.d.sync += [
                        engine.w.payload.data.eq(given.payload.data),
                        engine.w.payload.strb.eq(given.payload.strb),
                        engine.aw.valid.eq(beat.hit),
                        engine.w.valid.eq(beat.hit),
                    ]
                    m.next = "listen"
            with m.State("listen"):
                m.d.comb += engine.b.ready.eq(1)
                with m.If(engine.b.valid | ~beat.hit):
                    m.next = "reply"
            with m.State("reply"):
                m.d.comb += [reply.valid.eq(beat.last), beats.ready.eq(reply.ready | ~beat.last)]
                with m.If(beats.ready):
                    m.next = "take"
