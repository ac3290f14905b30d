"""On-chip memory with an AXI port for the engine and a byte port for the host."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..axi import OKAY, axi_signature

__all__ = ["AxiRam", "byte_port_signature"]

DECODE_ERROR = 0b11
READ_QUEUE_BEATS = 9
READ_PIPELINE_BEATS = 3


def byte_port_signature(memory_bytes: int) -> wiring.Signature:
    """Return a master port that never waits; each read, and no write, gets a response."""
    request = data.StructLayout({"address": range(memory_bytes), "write": 1, "data": 8})
    return wiring.Signature(
        {
            "request": Out(stream.Signature(request, always_ready=True)),
            "response": In(stream.Signature(8, always_ready=True)),
        }
    )


class BurstUnroller(wiring.Component):
    """Turn AXI requests for full-width INCR bursts into one word address a beat.

    Latency: one clock. Throughput: one beat a clock, between bursts too.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, *, request: stream.Signature, word_bytes: int, words: int) -> None:
        self.word_bytes, self.words = word_bytes, words
        beat = data.StructLayout({"word": range(words), "outside": 1, "last": 1})
        super().__init__({"i": In(request), "o": Out(stream.Signature(beat))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat = self.o.payload
        beats_left = Signal.like(self.i.p.len)
        first = self.i.p.addr[exact_log2(self.word_bytes) :]

        m.d.comb += self.i.ready.eq(~self.o.valid | (self.o.ready & beat.last))
        with m.If(self.i.ready):
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                beat.word.eq(first),
                beat.outside.eq(first >= self.words),
                beat.last.eq(self.i.p.len == 0),
                beats_left.eq(self.i.p.len),
            ]
        with m.Elif(self.o.ready):
            m.d.sync += [
                beat.word.eq(beat.word + 1),
                beat.outside.eq(beat.outside | (beat.word == self.words - 1)),
                beat.last.eq(beats_left == 1),
                beats_left.eq(beats_left - 1),
            ]
        return m


class AxiRam(wiring.Component):
    """``memory_bytes`` of block RAM from address 0; AXI beats beyond it get DECERR.

    ``bus``: in, the engine's AXI port.
    ``host``: in, a byte port.

    Latency: six clocks from a read address to its data, three from a host read to its byte.
    Throughput: one read and one write beat a clock. A host access takes its clock from ``bus``.
    """

    bus: Any
    host: Any

    def __init__(self, *, memory_bytes: int, address_width: int, data_width: int) -> None:
        self.word_bytes = data_width // 8
        self.words = memory_bytes // self.word_bytes
        super().__init__(
            {
                "bus": In(axi_signature(address_width=address_width, data_width=data_width)),
                "host": In(byte_port_signature(memory_bytes)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.cells = cells = Memory(shape=8 * self.word_bytes, depth=self.words, init=[])
        self._add_reads(m, cells.read_port())
        self._add_writes(m, cells.write_port(granularity=8))
        return m

    def _walk(self, m: Module, channel: str) -> Any:
        requests = wiring.flipped(getattr(self.bus, channel))
        walker = BurstUnroller(
            request=requests.signature, word_bytes=self.word_bytes, words=self.words
        )
        m.submodules[f"{channel}_walker"] = walker
        wiring.connect(m, requests, walker.i)
        return walker.o

    def _host_word_and_lane(self) -> tuple[Any, Any]:
        address, lane_bits = self.host.request.p.address, exact_log2(self.word_bytes)
        return address[lane_bits:], address[:lane_bits]

    def _add_reads(self, m: Module, port: Any) -> None:
        beats, r, host = self._walk(m, "ar"), self.bus.r, self.host
        host_word, host_lane = self._host_word_and_lane()
        host_reads = host.request.valid & ~host.request.p.write
        m.submodules.read_queue = queue = SyncFIFOBuffered(
            width=len(r.payload.as_value()), depth=READ_QUEUE_BEATS
        )
        has_room = queue.level < READ_QUEUE_BEATS - READ_PIPELINE_BEATS
        m.d.comb += beats.ready.eq(has_room & ~host_reads)

        def delayed(value: Any, clocks: int) -> Any:
            for _ in range(clocks):
                value, earlier = Signal(len(value)), value
                m.d.sync += value.eq(earlier)
            return value

        # Block RAM is slow and scattered over the chip, so only registers lead to it and from it.
        word = Signal.like(port.data, reset_less=True)
        m.d.sync += [port.addr.eq(Mux(host_reads, host_word, beats.p.word)), word.eq(port.data)]
        answer = Signal.like(r.payload)
        m.d.comb += [
            answer.data.eq(word),
            answer.resp.eq(Mux(delayed(beats.p.outside, READ_PIPELINE_BEATS), DECODE_ERROR, OKAY)),
            answer.last.eq(delayed(beats.p.last, READ_PIPELINE_BEATS)),
            queue.w_data.eq(answer),
            queue.w_en.eq(delayed(beats.valid & beats.ready, READ_PIPELINE_BEATS)),
            r.payload.eq(queue.r_data),
            r.valid.eq(queue.r_rdy),
            queue.r_en.eq(r.ready),
            host.response.valid.eq(delayed(host_reads, READ_PIPELINE_BEATS)),
            host.response.payload.eq(word.word_select(delayed(host_lane, READ_PIPELINE_BEATS), 8)),
        ]

    def _add_writes(self, m: Module, port: Any) -> None:
        beats, w, b, host = self._walk(m, "aw"), self.bus.w, self.bus.b, self.host.request
        host_word, host_lane = self._host_word_and_lane()
        host_writes = host.valid & host.p.write
        taken = w.valid & w.ready
        m.d.comb += [
            w.ready.eq(beats.valid & ~host_writes & ~(beats.p.last & b.valid)),
            beats.ready.eq(taken),
        ]

        with m.If(host_writes):
            m.d.sync += [
                port.addr.eq(host_word),
                port.data.eq(host.p.data.replicate(self.word_bytes)),
                port.en.eq(Cat(host_lane == lane for lane in range(self.word_bytes))),
            ]
        with m.Else():
            m.d.sync += [
                port.addr.eq(beats.p.word),
                port.data.eq(w.p.data),
                port.en.eq(Mux(taken & ~beats.p.outside, w.p.strb, 0)),
            ]

        with m.If(taken & beats.p.last):
            m.d.sync += [b.valid.eq(1), b.p.resp.eq(Mux(beats.p.outside, DECODE_ERROR, OKAY))]
        with m.Elif(b.ready):
            m.d.sync += b.valid.eq(0)
