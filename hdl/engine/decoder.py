"""Route descriptor words to the components that act on them."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.descriptors import Kind, Operator
from ...abi.parameters import EngineParameters
from ...abi.registers import Fault
from ..parts.counters import nudged
from ..parts.layouts import feed
from ..parts.stage import assign, carry, stage
from .fetcher import FETCHED
from .shapes import FAULT_BITS, WORD, body

MAX_STEPS_IN_FLIGHT = 32
"""More than the command queues can hold."""


class Decoder(wiring.Component):
    """Send each word to the ``reader``, the ``units`` or the ``writer``.

    A fence, a ``fault`` and ``finished`` all wait until every earlier step has been ``retired``,
    so the steps before a bad word are completed.

    Latency: one clock. Throughput: a word per clock.
    """

    i: stream.Interface
    reader: Any
    units: Any
    writer: Any
    retired: Signal
    fault: Signal
    finished: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "i": In(stream.Signature(FETCHED)),
                "reader": Out(feed(WORD)),
                "units": Out(feed(WORD)),
                "writer": Out(feed(WORD)),
                "retired": In(1),
                "fault": Out(FAULT_BITS),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, step = self.i.payload.word, body(self.i.payload.word, Kind.STEP)
        operators = [o for o in Operator if o.name.lower() in ("copy", *self._engine.operators)]
        if self._engine.cores:
            operators.append(Operator.STREAM)

        # The pattern that RUN and LOOP words belong to; neither, between patterns.
        within_step, reading, writing = Signal(), Signal(), Signal()
        is_step, is_read, is_write = (word.kind == k for k in (Kind.STEP, Kind.READ, Kind.WRITE))
        continues = (word.kind == Kind.RUN) | (word.kind == Kind.LOOP)
        channel_exists = body(word, Kind.READ).channel.matches(*range(self._engine.channels))
        # Patterns that are walked together are all joined, or none is.
        joined, was_joined = Signal(), Signal()
        if "shuffle" in self._engine.operators:
            flags = (body(word, kind).joined for kind in (Kind.READ, Kind.WRITE))
            m.d.comb += joined.eq(Mux(is_read, *flags))
        agrees = ~(reading | writing) | (joined == was_joined)
        ends_step = writing & continues & word.last
        destinations = {
            "reader": is_read & within_step & ~writing & channel_exists & agrees
            | continues & reading,
            "writer": is_write & within_step & ~reading & ~word.last & agrees | continues & writing,
            "units": is_step & ~within_step & step.operator.matches(*operators)
            | (word.kind == Kind.COMMAND) & within_step,
            "nowhere": (word.kind == Kind.PAD) & ~within_step,
        }
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [
                within_step.eq(is_step | within_step & ~ends_step),
                reading.eq((is_read | reading) & ~word.last),
                writing.eq((is_write | writing) & ~word.last),
                was_joined.eq(Mux(continues, was_joined, joined)),
            ]
        held = stage(
            m,
            "held",
            self.i.valid,
            advance=self.i.ready,
            **carry(self.i.payload, "word", "error", "final"),
            **{name: takes & ~self.i.payload.error for name, takes in destinations.items()},
            ends_step=ends_step,
            fence=is_step & step.fence,
        )

        in_flight, issued, drained = Signal(range(MAX_STEPS_IN_FLIGHT + 1)), Signal(), Signal()
        issuing = self.writer.valid & held.ends_step
        m.d.sync += [
            issued.eq(issuing),
            in_flight.eq(nudged(in_flight, up=issued, down=self.retired)),
            drained.eq((in_flight == 0) & ~issued & ~issuing),
        ]
        passes = {
            "reader": held.reader & self.reader.room,
            "writer": held.writer & self.writer.room,
            "units": held.units & self.units.room & Mux(held.fence, drained, ~in_flight[-1]),
        }
        for name, passing in passes.items():
            m.d.comb += assign(getattr(self, name), valid=held.valid & passing, payload=held.word)
        m.d.comb += self.i.ready.eq(~held.valid | held.nowhere | Cat(passes.values()).any())

        exhausted = Signal()
        with m.If(held.valid & held.final & self.i.ready):
            m.d.sync += exhausted.eq(1)
        refused = held.valid & ~(held.reader | held.writer | held.units | held.nowhere)
        with m.If(drained):
            with m.If(refused):
                m.d.sync += self.fault.eq(Mux(held.error, Fault.FETCH, Fault.DESCRIPTOR))
            with m.Elif(exhausted & within_step):
                m.d.sync += self.fault.eq(Fault.DESCRIPTOR)
        m.d.comb += self.finished.eq(drained & exhausted & ~within_step)
        return m
