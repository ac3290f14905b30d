"""Feed SequenceExpand from a table in memory."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.commands import CODE_AGAIN, CODE_BITS, EXPAND_COMMAND, EXPAND_ENTRY, EXPAND_STEP
from ...abi.parameters import COUNT_BITS
from ..parts.counters import Countdown
from ..parts.fifo import SkidBuffer
from ..parts.layouts import beat, struct
from ..parts.logic import choose
from ..parts.stage import assign, carry, stage

ENTRY = struct(EXPAND_ENTRY)


class TableReader(wiring.Component):
    """Turn a table from memory into the command beats of a SequenceExpand.

    A table holds 32-bit entries or, if it is ``coded``, 2-bit codes for sequences that all have the
    command's ``length``. The byte 0x36 holds four codes, lowest first::

        code       2   1   3   0
        repeats    2   1   2   0
        again      0   0   1   0

    ``cmd``: in, one for each table. The next must wait until ``o`` has sent the last beat.
    ``i``: in, the table, as one packet.
    ``o``: out, a beat for each entry or code.
    ``misframed``: out, pulses if the packet does not end with the table's last entry.

    Latency: three clocks. Throughput: one entry per clock.
    """

    cmd: stream.Interface
    i: stream.Interface
    o: stream.Interface
    misframed: Signal

    def __init__(self, *, lanes: int) -> None:
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(EXPAND_STEP))),
                "i": In(stream.Signature(beat(lanes, 16))),
                "o": Out(stream.Signature(struct(EXPAND_COMMAND))),
                "misframed": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits = self.i.payload.data.as_value()
        m.submodules.entries = entries = Countdown(COUNT_BITS)
        m.submodules.skid = skid = SkidBuffer(data.StructLayout({"entry": ENTRY, "last": 1}))

        running, step = Signal(), Signal()
        # `position` counts codes within the word on `i`. Its upper bits name an entry, and its
        # lower bits a code within that. `ends_word` says that no other follows in this word.
        position = Signal(range(len(bits) // CODE_BITS), reset_less=True)
        ends_word = Signal(reset_less=True)
        codes_per_entry = ENTRY.size // CODE_BITS
        lower_bits = exact_log2(codes_per_entry)
        held = stage(
            m,
            "held",
            self.cmd.valid & ~running,
            **carry(self.cmd.payload, "elements", "length", "coded"),
        )
        m.d.comb += [
            self.cmd.ready.eq(~running),
            step.eq(running & self.i.valid & skid.i.ready),
            self.i.ready.eq(running & skid.i.ready & (ends_word | entries.last)),
            *assign(entries, load=~running, whole=self.cmd.payload.entries, step=step),
        ]
        with m.If(~running):
            m.d.sync += [running.eq(self.cmd.valid), position.eq(0), ends_word.eq(0)]
        with m.Elif(step):
            # Whole entries skip the positions of the codes within them.
            following = Signal.like(position)
            entry_end = position | (codes_per_entry - 1)
            m.d.comb += following.eq(Mux(held.coded, position, entry_end) + 1)
            in_last_entry = following[lower_bits:].all()
            m.d.sync += [
                running.eq(~entries.last),
                position.eq(following),
                ends_word.eq(in_last_entry & (~held.coded | following.all())),
            ]
        m.d.sync += self.misframed.eq(
            self.i.valid & self.i.ready & (self.i.payload.last != entries.last)
        )

        # Pick the entry in one clock, and the code within it in the next.
        whole = choose(position[lower_bits:], _split(bits, ENTRY.size))
        picked = stage(
            m,
            "picked",
            step,
            advance=skid.i.ready,
            entry=data.View(ENTRY, whole),
            position=position[:lower_bits],
            last=entries.last,
        )
        code = choose(picked.position, _split(picked.entry.as_value(), CODE_BITS))
        m.d.comb += [
            skid.i.valid.eq(picked.valid),
            *assign(skid.i.payload, **carry(picked, "entry", "last")),
        ]
        with m.If(held.coded):
            again = code == CODE_AGAIN
            m.d.comb += assign(
                skid.i.payload.entry,
                length=held.length,
                repeats=Mux(again, CODE_AGAIN - 1, code),
                again=again,
            )
        m.d.comb += [
            self.o.valid.eq(skid.o.valid),
            skid.o.ready.eq(self.o.ready),
            *assign(self.o.payload, **carry(skid.o.payload.entry, "length", "repeats", "again")),
            *assign(self.o.payload, elements=held.elements, last=skid.o.payload.last),
        ]
        return m


def _split(bits: Any, width: int) -> list[Any]:
    """Return ``bits`` in pieces of ``width``, lowest first."""
    return [bits[start : start + width] for start in range(0, len(bits), width)]
