"""Feed SequenceExpand from a table in memory."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import CODE_AGAIN, CODE_BITS, EXPAND_COMMAND, EXPAND_ENTRY, EXPAND_STEP
from ...abi.parameters import COUNT_BITS
from ..parts.counters import Countdown
from ..parts.fifo import SkidBuffer
from ..parts.layouts import beat, struct
from ..parts.logic import choose
from ..parts.stage import assign, carry, stage

ENTRY = struct(EXPAND_ENTRY)


class TableReader(wiring.Component):
    """For each ``cmd``, turn the table on ``i`` into the command beats of a SequenceExpand.

    ``misframed`` pulses if the table's packet does not end with its last entry. The next ``cmd``
    must wait until ``o`` has sent the last beat.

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
        position = Signal(range(len(bits) // CODE_BITS), reset_less=True)
        ends_word = Signal(reset_less=True)
        code_bits = (ENTRY.size // CODE_BITS).bit_length() - 1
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
            m.d.comb += following.eq(Mux(held.coded, position, position | (1 << code_bits) - 1) + 1)
            m.d.sync += [
                running.eq(~entries.last),
                position.eq(following),
                ends_word.eq(following[code_bits:].all() & (~held.coded | following.all())),
            ]
        m.d.sync += self.misframed.eq(
            self.i.valid & self.i.ready & (self.i.payload.last != entries.last)
        )

        whole = choose(position[code_bits:], _split(bits, ENTRY.size))
        picked = stage(
            m,
            "picked",
            step,
            advance=skid.i.ready,
            entry=data.View(ENTRY, whole),
            position=position[:code_bits],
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
    return [bits[start : start + width] for start in range(0, len(bits), width)]
