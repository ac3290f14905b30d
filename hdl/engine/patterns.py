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
from .shapes import REGION_BITS, WORD, body

LEVEL_BITS = ceil_log2(MAX_LOOPS)
FILL_BITS = struct(BODIES[Kind.WRITE])["fill"].width


class PatternStore(wiring.Component):
    """Store a step's patterns as their words arrive, and show any one of them to the Walker.

    A pattern's slot is its channel. Joined patterns fill the slots from 0 up instead.

    ``valid``, ``word``: in, a READ or WRITE, RUN or LOOP word to store.
    ``arrived``: out, pulses in a slot's bit when it gets a pattern.
    ``joined``, ``header``: out, those flags of the latest READ or WRITE word.
    ``top``: out, the slot of the latest pattern.
    ``slot``, ``level``: in, which pattern to show, and which of its loops.
    ``options``: out, fields of its READ or WRITE word. ``absent`` marks the loops that it lacks.
    ``run``: out, its RUN word. A write also has ``filled``, which is ``extra`` plus the zero fill.
    ``loop``: out, the LOOP word at ``level``.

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
        # What a direction or an engine lacks has no bits, and so reads as zero.
        options = {
            "address_high": engine.address_width - REGION_BITS,
            "absent": MAX_LOOPS,
            "widen": 0 if writing else 1,
            "fill": FILL_BITS if writing else 0,
            "fill_rows": 1 if writing else 0,
            "turn": LEVEL_BITS if self.joins else 0,
        }
        run = {**struct(BODIES[Kind.RUN]).members, "filled": COUNT_BITS if writing else 0}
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
                "run": Out(data.StructLayout(run)),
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
        # `first` says that the next word begins a new set of patterns.
        slot, first = self.top, Signal(init=1)
        channel = head.channel[: ceil_log2(self.channels)] if reading else 0
        level = Signal.like(self.level, reset_less=True)
        options = Signal(self.options.shape(), reset_less=True)
        in_head = self.options.shape().members.keys() & head.shape().members.keys()
        with m.If(self.valid):
            m.d.sync += first.eq(self.word.last)
        with m.If(is_head):
            m.d.sync += [slot.eq(channel), level.eq(0)]
            # Every loop is absent until its word comes.
            m.d.sync += assign(options, absent=-1, **carry(head, *sorted(in_head)))
            if self.joins:
                header = head.header if reading else 0
                m.d.sync += [self.joined.eq(head.joined), self.header.eq(header)]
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
