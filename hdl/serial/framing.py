"""Messages to and from the checksummed, escaped frames of ``abi.serial``."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...abi.serial import CRC_BYTES, ESCAPE, ESCAPE_XOR, FLAG, HEADER_BYTES, MAX_MESSAGE_BYTES

__all__ = ["RECEIVED", "SENT", "FrameReceiver", "FrameSender"]

MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + CRC_BYTES

RECEIVED = stream.Signature(data.StructLayout({"data": 8, "left": range(MAX_FRAME_BYTES)}))
"""A message's bytes, each with the number of bytes that follow it."""

SENT = stream.Signature(data.StructLayout({"data": 8, "last": 1}))


class FrameReceiver(wiring.Component):
    """Store each frame, and pass its message on only if it is whole.

    Frames that are damaged, too short or too long vanish, as does one that begins before the
    previous message has been taken. Latency: two clocks from the closing flag. Throughput: one
    byte a clock in, one every two clocks out.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(8, always_ready=True)), "o": Out(RECEIVED)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        m.submodules.store = store = Memory(shape=8, depth=MAX_FRAME_BYTES, init=[])
        write, read = store.write_port(), store.read_port()

        size = Signal(range(MAX_FRAME_BYTES + 1))
        escaped = Signal()
        spoilt = Signal()
        holding = Signal()
        byte = Signal(8)
        m.d.comb += [
            byte.eq(self.i.payload ^ Mux(escaped, ESCAPE_XOR, 0)),
            write.addr.eq(size),
            write.data.eq(byte),
            crc.data.eq(byte),
            crc.valid.eq(write.en),
            crc.start.eq(size == 0),
        ]

        position = Signal.like(read.addr)
        m.d.comb += [read.addr.eq(position), self.o.p.data.eq(read.data)]
        m.d.sync += self.o.valid.eq(holding)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [
                self.o.valid.eq(0),
                position.eq(position + 1),
                self.o.p.left.eq(self.o.p.left - 1),
                holding.eq(self.o.p.left != 0),
            ]

        with m.If(self.i.valid):
            m.d.sync += escaped.eq(self.i.payload == ESCAPE)
            with m.If(self.i.payload == FLAG):
                m.d.sync += [size.eq(0), spoilt.eq(0)]
                long_enough = size >= HEADER_BYTES + CRC_BYTES
                with m.If(crc.match_detected & long_enough & ~spoilt & ~escaped):
                    m.d.sync += [
                        holding.eq(1),
                        position.eq(0),
                        self.o.p.left.eq(size - CRC_BYTES - 1),
                    ]
            with m.Elif(holding | (size == MAX_FRAME_BYTES)):
                m.d.sync += spoilt.eq(1)
            with m.Elif(self.i.payload != ESCAPE):
                m.d.comb += write.en.eq(1)
                m.d.sync += size.eq(size + 1)
        return m


class FrameSender(wiring.Component):
    """Give each message its CRC, its escapes and a flag at either end.

    Latency: two clocks to the first flag. Throughput: one message byte every two clocks, or
    three if it is escaped.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self) -> None:
        super().__init__({"i": In(SENT), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        m.d.comb += [crc.data.eq(self.i.p.data), crc.valid.eq(self.i.valid & self.i.ready)]

        byte = Signal(8, reset_less=True)
        special = Signal()
        m.d.comb += self.o.payload.eq(Mux(special, ESCAPE, byte))
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(special), special.eq(0), byte.eq(byte ^ ESCAPE_XOR)]

        def send(value: Any, *, escape: bool) -> None:
            m.d.sync += [self.o.valid.eq(1), byte.eq(value)]
            if escape:
                m.d.sync += special.eq(value.matches(FLAG, ESCAPE))

        crc_byte = Signal(range(CRC_BYTES))
        with m.FSM():
            with m.State("Open"), m.If(~self.o.valid & self.i.valid):
                send(FLAG, escape=False)
                m.d.comb += crc.start.eq(1)
                m.next = "Message"
            with m.State("Message"):
                m.d.comb += self.i.ready.eq(~self.o.valid)
                with m.If(self.i.valid & self.i.ready):
                    send(self.i.p.data, escape=True)
                    with m.If(self.i.p.last):
                        m.next = "Crc"
            with m.State("Crc"), m.If(~self.o.valid):
                send(crc.crc.word_select(crc_byte, 8), escape=True)
                m.d.sync += crc_byte.eq(crc_byte + 1)
                with m.If(crc_byte == CRC_BYTES - 1):
                    m.next = "Close"
            with m.State("Close"), m.If(~self.o.valid):
                send(FLAG, escape=False)
                m.next = "Open"
        return m
