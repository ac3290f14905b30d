"""Hold the patterns of the step that is being walked."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...abi.descriptors import BODIES, MAX_LOOPS, Kind
from ...abi.parameters import EngineParameters
from ..parts.layouts import struct
from ..parts.logic import choose
from ..parts.ram import Ram
from ..parts.stage import assign, carry
from .shapes import WORD, body

LEVEL_BITS = ceil_log2(MAX_LOOPS)


class PatternStore(wiring.Component):
    """Store each ``valid`` ``word``; show the pattern of ``channel``, and its loop ``level``.

    ``arrived`` pulses for a channel when it gets a pattern. ``options.absent`` marks the loops
    that the pattern lacks.

    Latency: one clock to store, none to read. Throughput: a word per clock.
    """

    valid: Signal
    word: Any
    arrived: Signal
    channel: Signal
    level: Signal
    options: Any
    run: Any
    loop: Any

    def __init__(self, engine: EngineParameters, *, writing: bool) -> None:
        self._head = Kind.WRITE if writing else Kind.READ
        self.channels = 1 if writing else engine.channels
        options = {"address_high": engine.address_width - 32, "absent": MAX_LOOPS}
        # Each direction has the other's options as constant zeros.
        options |= {"widen": int(not writing), "fill": 7 * writing, "fill_rows": int(writing)}
        super().__init__(
            {
                "valid": In(1),
                "word": In(WORD),
                "arrived": Out(self.channels),
                "channel": In(range(self.channels)),
                "level": In(LEVEL_BITS),
                "options": Out(data.StructLayout(options)),
                "run": Out(struct(BODIES[Kind.RUN])),
                "loop": Out(struct(BODIES[Kind.LOOP])),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.runs = runs = Ram(self.run.shape(), self.channels)
        m.submodules.loops = loops = Ram(self.loop.shape(), self.channels << LEVEL_BITS)
        is_head, is_run, is_loop = (
            self.valid & (self.word.kind == kind) for kind in (self._head, Kind.RUN, Kind.LOOP)
        )

        head = body(self.word, self._head)
        named = head.channel[: len(self.channel)] if self._head is Kind.READ else 0
        channel = Signal.like(self.channel)
        level = Signal.like(self.level, reset_less=True)
        with m.If(is_head):
            m.d.sync += [channel.eq(named), level.eq(0)]
        with m.If(is_loop):
            m.d.sync += level.eq(level + 1)

        options = Signal(data.ArrayLayout(self.options.shape(), self.channels), reset_less=True)
        given = self.options.shape().members.keys() & head.shape().members.keys()
        for k, slot in enumerate(options):
            with m.If(is_head & (named == k)):
                m.d.sync += assign(slot, absent=-1, **carry(head, *sorted(given)))
            with m.If(is_loop & (channel == k)):
                m.d.sync += slot.absent.eq(slot.absent << 1)

        m.d.comb += [
            *assign(runs, write=is_run, write_address=channel, write_data=self.word.body),
            *assign(loops, write=is_loop, write_address=Cat(level, channel)),
            loops.write_data.eq(self.word.body),
            runs.read_address.eq(self.channel),
            loops.read_address.eq(Cat(self.level, self.channel)),
            *assign(self, run=runs.read_data, loop=loops.read_data),
            self.options.eq(choose(self.channel, options)),
            self.arrived.eq(Cat(is_run & (channel == k) for k in range(self.channels))),
        ]
        return m
