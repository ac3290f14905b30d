"""Carries out the host's requests on the engine's registers and memory."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.registers import CONTROL_ADDRESS_BITS
from ...abi.serial import (
    GREETING,
    GREETING_BYTES,
    HEADER,
    HEADER_BYTES,
    LINK_VERSION,
    MAX_PAYLOAD_BYTES,
    REGISTER_BYTES,
    Command,
    Outcome,
)
from ..axi import axi_lite_signature
from ..parts.layouts import struct
from .framing import RECEIVED, SENT
from .ram import byte_port_signature

__all__ = ["Bridge"]


class Bridge(wiring.Component):
    """Answer each request with a reply.

    ``i``: in, the requests; each is at least a header.
    ``o``: out, the replies.
    ``control``: out, AXI4-Lite to the engine's registers.
    ``memory``: out, the byte port of the engine's memory.

    A request is checked whole before any of it is done, and a write is done before its reply
    begins. Throughput: one request at a time, a byte every six clocks or better.
    """

    i: stream.Interface
    o: stream.Interface
    control: Any
    memory: Any

    def __init__(self, *, memory_bytes: int, clock_hz: int) -> None:
        self.memory_bytes, self.clock_hz = memory_bytes, clock_hz
        super().__init__(
            {
                "i": In(RECEIVED),
                "o": Out(SENT),
                "control": Out(axi_lite_signature(address_width=CONTROL_ADDRESS_BITS)),
                "memory": Out(byte_port_signature(memory_bytes)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o, control, access = self.i, self.o, self.control, self.memory.request
        header = Signal(struct(HEADER))
        unread = Signal.like(i.p.left)
        count = Signal(range(MAX_PAYLOAD_BYTES + 1))
        word = Signal(8 * REGISTER_BYTES)
        # Until the host says hello, it is told that the board was reset.
        greeted = Signal()
        greeting = GREETING.pack(
            version=LINK_VERSION, memory_bytes=self.memory_bytes, clock_hz=self.clock_hz
        )
        writes = header.command.matches(Command.WRITE_REGISTER, Command.WRITE_MEMORY)
        valid = self._is_valid(m, header, Mux(writes, header.length, 0) == unread)

        m.d.comb += [
            control.ar.p.addr.eq(header.address),
            control.aw.p.addr.eq(header.address),
            control.w.p.data.eq(word),
            control.w.p.strb.eq(-1),
            control.r.ready.eq(1),
            control.b.ready.eq(1),
        ]
        for channel in (control.ar, control.aw, control.w):
            with m.If(channel.ready):
                m.d.sync += channel.valid.eq(0)
        m.d.sync += [access.valid.eq(0), access.p.address.eq(header.address + count)]
        with m.If(i.valid & i.ready):
            m.d.sync += [unread.eq(i.p.left), count.eq(count + 1)]
        with m.If(o.valid & o.ready):
            m.d.sync += count.eq(count + 1)

        def restart_count_in(state: str) -> None:
            m.d.sync += count.eq(0)
            m.next = state

        with m.FSM():
            with m.State("Header"):
                m.d.comb += i.ready.eq(1)
                with m.If(i.valid):
                    m.d.sync += header.eq(Cat(header.as_value()[8:], i.p.data))
                    with m.If(count == HEADER_BYTES - 1):
                        restart_count_in("Check")
            with m.State("Check"):
                m.next = "Decide"  # ``valid`` lags the header by a clock
            with m.State("Decide"):
                with m.If(~valid):
                    m.d.sync += header.outcome.eq(Outcome.REFUSED)
                with m.Elif(greeted | (header.command == Command.HELLO)):
                    m.d.sync += [header.outcome.eq(Outcome.DONE), greeted.eq(1)]
                with m.Else():
                    m.d.sync += header.outcome.eq(Outcome.RESET)
                m.next = "Payload"

            done = header.outcome == Outcome.DONE
            with m.State("Payload"):
                m.d.comb += i.ready.eq(unread != 0)
                with m.If(unread == 0):
                    restart_count_in("Register")
                with m.Elif(i.valid):
                    m.d.sync += [
                        word.eq(Cat(word[8:], i.p.data)),
                        access.valid.eq(done & (header.command == Command.WRITE_MEMORY)),
                        access.p.write.eq(1),
                        access.p.data.eq(i.p.data),
                    ]
            with m.State("Register"):
                with m.If(done & (header.command == Command.READ_REGISTER)):
                    m.d.sync += control.ar.valid.eq(1)
                    m.next = "Response"
                with m.Elif(done & (header.command == Command.WRITE_REGISTER)):
                    m.d.sync += [control.aw.valid.eq(1), control.w.valid.eq(1)]
                    m.next = "Response"
                with m.Else():
                    m.next = "Reply"
            with m.State("Response"), m.If(control.r.valid | control.b.valid):
                m.d.sync += word.eq(control.r.p.data)
                m.next = "Reply"

            with m.State("Reply"):
                header_ends = count == HEADER_BYTES - 1
                m.d.comb += [
                    o.valid.eq(1),
                    o.p.data.eq(header.as_value().word_select(count[:4], 8)),
                    o.p.last.eq(header_ends & (writes | ~done)),
                ]
                with m.If(o.ready & o.p.last):
                    restart_count_in("Header")
                with m.Elif(o.ready & header_ends):
                    restart_count_in("Fetch")

            byte = Signal(8)
            with m.State("Fetch"):
                with m.If(header.command == Command.READ_MEMORY):
                    m.d.sync += [access.valid.eq(1), access.p.write.eq(0)]
                    m.next = "Await"
                with m.Else():
                    answer = Mux(header.command == Command.HELLO, Const(greeting), word)
                    m.d.sync += byte.eq(answer.word_select(count[:4], 8))
                    m.next = "Send"
            with m.State("Await"), m.If(self.memory.response.valid):
                m.d.sync += byte.eq(self.memory.response.payload)
                m.next = "Send"
            with m.State("Send"):
                m.d.comb += [
                    o.valid.eq(1),
                    o.p.data.eq(byte),
                    o.p.last.eq(count + 1 == header.length),
                ]
                with m.If(o.ready & o.p.last):
                    restart_count_in("Header")
                with m.Elif(o.ready):
                    m.next = "Fetch"
        return m

    def _is_valid(self, m: Module, header: Any, payload_fits: Any) -> Signal:
        """Return whether ``header``, as it was a clock ago, asks for something possible."""
        possible = Signal()
        with m.Switch(header.command):
            with m.Case(Command.HELLO):
                m.d.comb += possible.eq(header.length == GREETING_BYTES)
            with m.Case(Command.READ_REGISTER, Command.WRITE_REGISTER):
                m.d.comb += possible.eq(
                    (header.length == REGISTER_BYTES)
                    & (header.address[:2] == 0)
                    & (header.address[CONTROL_ADDRESS_BITS:] == 0)
                )
            with m.Case(Command.READ_MEMORY, Command.WRITE_MEMORY):
                m.d.comb += possible.eq(
                    (header.length != 0)
                    & (header.length <= MAX_PAYLOAD_BYTES)
                    & (header.address + header.length <= self.memory_bytes)
                )
        valid = Signal()
        m.d.sync += valid.eq(possible & payload_fits & (header.outcome == Outcome.REQUEST))
        return valid
