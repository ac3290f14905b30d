"""The SequenceExpand unit: repeat each sequence of a packet its own number of times.

    cmd   length 3, twice    length 1, dropped    length 2, once
    i     abcd ef..
    o     abca bcef

The input goes into a ring. A copy is a pass over its sequence there, after which the read pointer
either rewinds to the sequence's start or marks the start of the next.
"""

from __future__ import annotations

from math import ceil
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...abi.commands import EXPAND_COMMAND, MAX_ENTRY_LENGTH
from ...abi.parameters import LANES, RING_SLACK_BEATS, require_choice
from ..parts.banks import LaneBanks
from ..parts.counters import Countdown, Tally, nudged
from ..parts.fifo import SkidBuffer
from ..parts.guard import PacketGuard
from ..parts.internals import expose
from ..parts.layouts import ELEMENT_WIDTHS, STATUS, beat, struct
from ..parts.logic import enters_word, lookup
from ..parts.packer import Packer
from ..parts.stage import assign, carry, stage


class SequenceExpand(wiring.Component):
    """Repeat or drop each sequence of a packet, as ``abi.sequence_expand_commands`` says.

    ``cmd``: in, one beat for each sequence, taken while the data flows.
    ``i``, ``o``: in and out, the sequences and their copies, without gaps.
    ``status``: out, pulses if a packet was shorter or longer than its command said.

    A sequence that is repeated must fit ``depth`` elements; a longer one is sent once and pulses
    ``status.overflow``.

    Latency: ``LATENCY`` clocks from the first command beat, if the data is waiting.
    Throughput: ``ceil(length / lanes)`` clocks per copy or dropped sequence, and at most four
    idle clocks between tensors.
    """

    cmd: stream.Interface
    i: stream.Interface
    o: stream.Interface
    status: data.View

    LATENCY = 13

    def __init__(self, *, lanes: int = 4, depth: int = 2048, element_bits: int = 16) -> None:
        require_choice("lanes", lanes, LANES)
        require_choice("depth", depth, range(1, MAX_ENTRY_LENGTH))
        require_choice("element_bits", element_bits, ELEMENT_WIDTHS)
        self.lanes, self.depth, self.element_bits = lanes, depth, element_bits
        beats = stream.Signature(beat(lanes, element_bits))
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(EXPAND_COMMAND))),
                "i": In(beats),
                "o": Out(beats),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, element_bits = self.lanes, self.element_bits
        words = 1 << ceil_log2(ceil(self.depth / lanes) + RING_SLACK_BEATS)
        m.submodules.guard = guard = PacketGuard(lanes=lanes, element_bits=element_bits)
        m.submodules.schedule = schedule = ExpandSchedule(lanes=lanes, depth=self.depth)
        m.submodules.ring = ring = LaneBanks(
            lanes=lanes, element_bits=element_bits, depth=words, block=True
        )
        m.submodules.unread = unread = Tally(words)
        m.submodules.packer = packer = Packer(lanes=lanes, element_bits=element_bits)
        wiring.connect(m, wiring.flipped(self.i), guard.i)
        wiring.connect(m, packer.o, wiring.flipped(self.o))
        m.d.comb += [self.status.eq(guard.status), self.status.overflow.eq(schedule.overflow)]

        # A tensor's first command beat goes to the guard, and only then to the schedule.
        announced = Signal()
        m.d.comb += [
            *assign(
                guard.expect, valid=self.cmd.valid & ~announced, payload=self.cmd.payload.elements
            ),
            *assign(schedule.cmd, valid=self.cmd.valid & announced, payload=self.cmd.payload),
            self.cmd.ready.eq(schedule.cmd.ready & announced),
        ]
        with m.If(guard.expect.valid & guard.expect.ready):
            m.d.sync += announced.eq(1)
        with m.If(self.cmd.valid & self.cmd.ready & self.cmd.payload.last):
            m.d.sync += announced.eq(0)

        read, go, permitted = schedule.o.payload, Signal(), Signal()
        m.d.sync += permitted.eq(packer.i.room & ~(go & read.last))
        m.d.comb += [
            schedule.o.ready.eq(permitted & (~read.claims | unread.some)),
            go.eq(schedule.o.valid & schedule.o.ready),
            *assign(unread, give=guard.o.valid, take=go & read.claims),
            *assign(ring, write=guard.o.valid, write_data=guard.o.payload.data, offset=read.offset),
            *assign(ring, enters=go & read.enters, mark=go & read.mark, rewind=go & read.rewind),
        ]

        # ``level`` counts the words in the ring that a later copy may still need.
        level, freed = Signal(range(words)), Signal()
        m.d.sync += [
            freed.eq(go & read.frees),
            level.eq(nudged(level, up=guard.o.valid, down=freed)),
        ]
        m.d.comb += guard.o.room.eq(level < words - RING_SLACK_BEATS)

        issued = stage(m, "issued", go, advance=1, **carry(read, "offset", "count", "last"))
        addressed = stage(m, "addressed", issued.valid, **carry(issued, "offset", "count", "last"))
        loaded = stage(
            m,
            "loaded",
            addressed.valid,
            **carry(addressed, "count", "last"),
            data=ring.data,
            order=[(addressed.offset + rank)[: len(read.offset)] for rank in range(lanes)],
        )
        m.d.comb += packer.i.valid.eq(loaded.valid)
        m.d.comb += assign(packer.i.payload, **carry(loaded, "data", "order", "count", "last"))
        expose(self, packer=packer)
        return m


class ExpandSchedule(wiring.Component):
    """Turn entries into copies, and copies into reads of the ring of up to ``lanes`` elements.

    ``cmd``: in, SequenceExpand's command beats.
    ``o``: out, the reads. ``offset``, ``enters``, ``mark`` and ``rewind`` are ``LaneBanks``'s. The
    first copy of a sequence ``claims`` the words that it enters, and the last ``frees`` them.
    ``overflow``: out, pulses once for a sequence that is too long to repeat.

    Latency: four clocks. Throughput: one read per clock.
    """

    cmd: stream.Interface
    o: stream.Interface
    overflow: Signal

    def __init__(self, *, lanes: int, depth: int) -> None:
        self._lanes, self._depth = lanes, depth
        flags = {"enters": 1, "claims": 1, "frees": 1, "mark": 1, "rewind": 1, "last": 1}
        read = data.StructLayout({"offset": range(lanes), "count": range(lanes + 1), **flags})
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(EXPAND_COMMAND))),
                "o": Out(stream.Signature(read)),
                "overflow": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, command = self._lanes, self.cmd.payload
        lane_bits = ceil_log2(lanes)
        m.submodules.copies = copies = Countdown(len(command.repeats))
        m.submodules.chunks = chunks = Countdown(len(command.length) - lane_bits)
        m.submodules.skid = skid = SkidBuffer(self.o.payload.shape())
        wiring.connect(m, skid.o, wiring.flipped(self.o))
        advance, next_copy = skid.i.ready, Signal()

        entry = stage(
            m,
            "entry",
            self.cmd.valid,
            advance=self.cmd.ready,
            **carry(command, "length", "again", "last"),
            sent=command.repeats.any(),
            too_long=command.length > self._depth,
        )
        final = copies.last & ~entry.again
        skipped = entry.valid & entry.too_long & ~final
        copy = stage(
            m,
            "copy",
            entry.valid & ~skipped,
            advance=next_copy,
            sent=entry.sent,
            final=final,
            last=entry.last & copies.last,
            tail=Mux(entry.length[:lane_bits].any(), entry.length[:lane_bits], lanes),
            empty=entry.length == 0,
        )
        m.d.comb += [
            self.cmd.ready.eq(~entry.valid | (next_copy & copies.last)),
            next_copy.eq(~copy.valid | (advance & chunks.last)),
            *assign(copies, load=self.cmd.ready, whole=command.repeats, step=next_copy),
            *assign(chunks, load=next_copy, step=advance),
            *chunks.cover(entry.length, lanes),
        ]
        reported = Signal()
        with m.If(entry.valid & next_copy):
            m.d.sync += reported.eq(skipped)
        m.d.sync += self.overflow.eq(skipped & next_copy & ~reported)

        chunk = stage(
            m,
            "chunk",
            copy.valid,
            advance=advance,
            **carry(copy, "sent", "final"),
            count=Mux(copy.empty, 0, Mux(chunks.last, copy.tail, lanes)),
            ends_copy=chunks.last,
            last=copy.last & chunks.last,
        )

        offset, start, first_copy = Signal(lane_bits), Signal(lane_bits), Signal(init=1)
        enters = enters_word(offset, chunk.count, lanes)
        reached = Mux(chunk.last, 0, lookup(lambda at, n: (at + n) % lanes, offset, chunk.count))
        m.d.comb += skid.i.valid.eq(chunk.valid)
        m.d.comb += assign(
            skid.i.payload,
            offset=offset,
            count=Mux(chunk.sent, chunk.count, 0),
            enters=enters,
            claims=enters & first_copy,
            frees=enters & chunk.final,
            mark=chunk.ends_copy & chunk.final,
            rewind=chunk.ends_copy & ~chunk.final,
            last=chunk.last,
        )
        with m.If(chunk.valid & advance):
            m.d.sync += offset.eq(Mux(skid.i.payload.rewind, start, reached))
            with m.If(skid.i.payload.mark):
                m.d.sync += start.eq(reached)
            with m.If(chunk.ends_copy):
                m.d.sync += first_copy.eq(chunk.final)
        return m
