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
from ..parts.layouts import Feed, feed
from ..parts.stage import assign, carry, stage
from .fetcher import FETCHED
from .shapes import FAULT_BITS, WORD, body

MAX_STEPS_IN_FLIGHT = 32
"""More than the command queues can hold. A power of two, so a count's top bit shows the limit."""


class Decoder(wiring.Component):
    """Check that each descriptor word is in its place, and send it to whoever acts on it.

    A concat of two inputs, where * marks a word with ``last``::

        i        STEP  READ RUN  READ RUN LOOP*  COMMAND*  WRITE RUN*  PAD
        reader         READ RUN  READ RUN LOOP*
        units    STEP                            COMMAND*
        writer                                             WRITE RUN*

    A fence, ``fault`` and ``finished`` all wait until every earlier step has retired, so the steps
    before a bad word are completed.

    ``i``: in, the words of the list.
    ``reader``, ``units``, ``writer``: out, a feed of words each.
    ``retired``: in, pulses when a step's last write has been answered.
    ``fault``: out, FETCH for a word that could not be read. DESCRIPTOR for one that is out of
        place, or for a list that ends within a step.
    ``finished``: out, the list has ended and all its steps have retired.

    Latency: one clock. Throughput: a word per clock.
    """

    i: stream.Interface
    reader: Feed
    units: Feed
    writer: Feed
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
        held, within_step = self._classify(m)
        drained = self._send(m, held)

        exhausted = Signal()  # The list's final word has been passed on.
        with m.If(held.valid & held.final & self.i.ready):
            m.d.sync += exhausted.eq(1)
        # A word with no destination stays in `held`, and blocks all that follow.
        refused = held.valid & ~(held.reader | held.writer | held.units | held.nowhere)
        with m.If(drained):
            with m.If(refused):
                m.d.sync += self.fault.eq(Mux(held.error, Fault.FETCH, Fault.DESCRIPTOR))
            with m.Elif(exhausted & within_step):
                m.d.sync += self.fault.eq(Fault.DESCRIPTOR)
        m.d.comb += self.finished.eq(drained & exhausted & ~within_step)
        return m

    def _classify(self, m: Module) -> tuple[Any, Signal]:
        """Return a stage with the word and its destination, and whether a step is incomplete."""
        word, step = self.i.payload.word, body(self.i.payload.word, Kind.STEP)
        # RUN and LOOP words belong to the pattern that it is `reading` or `writing`, if either.
        within_step, reading, writing = Signal(), Signal(), Signal()
        is_step, is_read, is_write = (word.kind == k for k in (Kind.STEP, Kind.READ, Kind.WRITE))
        continues = (word.kind == Kind.RUN) | (word.kind == Kind.LOOP)
        channel_exists = body(word, Kind.READ).channel.matches(*range(self._engine.channels))

        # Patterns that are walked together are all joined, or none is.
        joined, was_joined = Signal(), Signal()
        if "shuffle" in self._engine.operators:
            as_read, as_write = body(word, Kind.READ), body(word, Kind.WRITE)
            m.d.comb += joined.eq(Mux(is_read, as_read.joined, as_write.joined))
        agrees = ~(reading | writing) | (joined == was_joined)

        begins_step = is_step & ~within_step & step.operator.matches(*self._operators())
        begins_read = is_read & within_step & ~writing & channel_exists & agrees
        begins_write = is_write & within_step & ~reading & ~word.last & agrees
        is_command = (word.kind == Kind.COMMAND) & within_step
        ends_step = writing & continues & word.last
        destinations = {
            "reader": begins_read | (continues & reading),
            "writer": begins_write | (continues & writing),
            "units": begins_step | is_command,
            "nowhere": (word.kind == Kind.PAD) & ~within_step,
        }
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [
                within_step.eq(is_step | (within_step & ~ends_step)),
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
        return held, within_step

    def _operators(self) -> list[Operator]:
        """Return the operators that this engine can run."""
        names = ("copy", *self._engine.operators)
        operators = [operator for operator in Operator if operator.name.lower() in names]
        if self._engine.cores:
            operators.append(Operator.STREAM)
        return operators

    def _send(self, m: Module, held: Any) -> Signal:
        """Pass the ``held`` word on when there is room; return whether no step is in flight."""
        in_flight, issued, drained = Signal(range(MAX_STEPS_IN_FLIGHT + 1)), Signal(), Signal()
        issuing = self.writer.valid & held.ends_step
        m.d.sync += [
            issued.eq(issuing),
            in_flight.eq(nudged(in_flight, up=issued, down=self.retired)),
            drained.eq((in_flight == 0) & ~issued & ~issuing),
        ]
        at_limit = in_flight[-1]
        passes = {
            "reader": held.reader & self.reader.room,
            "writer": held.writer & self.writer.room,
            "units": held.units & self.units.room & Mux(held.fence, drained, ~at_limit),
        }
        for name, passing in passes.items():
            m.d.comb += assign(getattr(self, name), valid=held.valid & passing, payload=held.word)
        m.d.comb += self.i.ready.eq(~held.valid | held.nowhere | Cat(passes.values()).any())
        return drained
