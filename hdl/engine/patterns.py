"""Hold the patterns of the step that is being walked."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...abi.descriptors import BODIES, MAX_JOINED, MAX_LOOPS, Kind
from ...abi.parameters import COUNT_BITS, EngineParameters
from ..parts.layouts import struct
from ..parts.ram import Ram
from ..parts.stage import assign, carry
from .shapes import WORD, body

LEVEL_BITS = ceil_log2(MAX_LOOPS)


class PatternStore(wiring.Component):
    """Store each ``valid`` ``word``; show the pattern in ``slot``, and its loop ``level``.

    A pattern's slot is its channel. ``joined`` patterns fill the slots from 0 to ``top`` instead.
    ``arrived`` pulses for a slot when it gets a pattern. ``options.absent`` marks the loops that
    the pattern lacks, and a write's ``run.filled`` is ``extra`` with the zero fill. ``joined`` and
    ``header`` are those of the last READ or WRITE word.

    Latency: two clocks to store, none to read. Throughput: a word per clock.
    """

    valid: Signal
    word: data.View
    arrived: Signal
    joined: Signal
    header: Signal
    top: Signal
    slot: Signal
    level: Signal
    options: data.View
    run: data.View
    loop: data.View

    def __init__(self, engine: EngineParameters, *, writing: bool) -> None:
        self._head = Kind.WRITE if writing else Kind.READ
        self.joins = "shuffle" in engine.operators
        self.channels = 1 if writing else engine.channels
        self.slots = MAX_JOINED if self.joins else self.channels
        options = {"address_high": engine.address_width - 32, "absent": MAX_LOOPS}
        # What a direction or an engine lacks is a constant zero.
        options |= {"widen": int(not writing), "fill": 7 * writing, "fill_rows": int(writing)}
        options |= {"turn": LEVEL_BITS * self.joins}
        super().__init__(
            {
                "valid": In(1),
                "word": In(WORD),
                "arrived": Out(self.slots),
                "joined": Out(1),
                "header": Out(1),
                "top": Out(range(self.slots)),
                "slot": In(range(self.slots)),
                "level": In(LEVEL_BITS),
                "options": Out(data.StructLayout(options)),
                "run": Out(
                    data.StructLayout(
                        {**struct(BODIES[Kind.RUN]).members, "filled": COUNT_BITS * writing}
                    )
                ),
                "loop": Out(struct(BODIES[Kind.LOOP])),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.runs = runs = Ram(self.run.shape(), self.slots)
        m.submodules.loops = loops = Ram(self.loop.shape(), self.slots << LEVEL_BITS)
        is_head, is_run, is_loop = (
            self.valid & (self.word.kind == kind) for kind in (self._head, Kind.RUN, Kind.LOOP)
        )

        head, reading = body(self.word, self._head), self._head is Kind.READ
        run = body(self.word, Kind.RUN)
        slot, first = self.top, Signal(init=1)
        named = head.channel[: ceil_log2(self.channels)] if reading else 0
        level = Signal.like(self.level, reset_less=True)
        options = Signal(self.options.shape(), reset_less=True)
        given = self.options.shape().members.keys() & head.shape().members.keys()
        with m.If(self.valid):
            m.d.sync += first.eq(self.word.last)
        with m.If(is_head):
            m.d.sync += [slot.eq(named), level.eq(0)]
            m.d.sync += assign(options, absent=-1, **carry(head, *sorted(given)))
            if self.joins:
                m.d.sync += [self.joined.eq(head.joined), self.header.eq(reading and head.header)]
                with m.If(head.joined):
                    m.d.sync += slot.eq(Mux(first, 0, slot + 1))
        with m.If(is_loop):
            m.d.sync += [level.eq(level + 1), options.absent.eq(options.absent << 1)]

        if self.slots == 1:
            m.d.comb += self.options.eq(options)
        else:
            m.submodules.options = stored = Ram(options.shape(), self.slots)
            m.d.comb += assign(stored, write=1, write_address=slot, write_data=options)
            m.d.comb += [stored.read_address.eq(self.slot), self.options.eq(stored.read_data)]

        m.d.comb += [
            *assign(runs, write=is_run, write_address=slot),
            *assign(
                runs.write_data, **carry(run, "extra", "address"), filled=run.extra + options.fill
            ),
            *assign(loops, write=is_loop, write_address=Cat(level, slot)),
            loops.write_data.eq(self.word.body),
            runs.read_address.eq(self.slot),
            loops.read_address.eq(Cat(self.level, self.slot)),
            *assign(self, run=runs.read_data, loop=loops.read_data),
            self.arrived.eq(Cat(is_run & (slot == k) for k in range(self.slots))),
        ]
        return m
