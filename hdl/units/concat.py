"""The Concat unit: join tensors along any axis.

Seen in the flat streams, an output row is a segment of each input in turn. The command alone
decides which input feeds each lane of each output beat, so a schedule works that out ahead of the
data. Shapes (2, 3) and (2, 1), on four lanes:

    i[0]      abcd ef..
    i[1]      XY..
    sources   0001 0001
    o         abcX defY

Each input waits in a queue with one memory bank for each lane, so a beat can take ``def`` from
two of its words at once.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.commands import concat_layout
from ...abi.parameters import CONCAT_INPUTS, COUNT_BITS, LANES, require_choice
from ..parts.counters import Countdown
from ..parts.fifo import Fifo, SkidBuffer
from ..parts.inlet import add_inlet
from ..parts.internals import expose
from ..parts.layouts import ELEMENT_WIDTHS, STATUS, any_status, beat, struct
from ..parts.logic import choose, count_ones, enters_word, final_keep, lookup
from ..parts.segments import SegmentSequencer
from ..parts.stage import assign, carry, stage


class Concat(wiring.Component):
    """Join one packet from each of ``i[k]`` into one on ``o``, as ``abi.concat_command`` says.

    ``cmd``: in, one command for each output packet.
    ``i[k]``: in, the tensors. An input that the command leaves empty gets no packet.
    ``o``: out, the joined tensor.
    ``status``: out, pulses if a packet was shorter or longer than its command said.

    Latency: ``LATENCY`` clocks from the command.
    Throughput: one output beat per clock for any shape, and three idle clocks between tensors.
    """

    cmd: stream.Interface
    i: list[stream.Interface]
    o: stream.Interface
    status: data.View

    LATENCY = 12

    def __init__(self, *, inputs: int = 4, lanes: int = 4, element_bits: int = 16) -> None:
        require_choice("inputs", inputs, CONCAT_INPUTS)
        require_choice("lanes", lanes, LANES)
        require_choice("element_bits", element_bits, ELEMENT_WIDTHS)
        self.inputs, self.lanes, self.element_bits = inputs, lanes, element_bits
        beats = stream.Signature(beat(lanes, element_bits))
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(concat_layout(inputs)))),
                "i": In(beats).array(inputs),
                "o": Out(beats),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        guards, queues = zip(*(add_inlet(m, f"i{k}", port) for k, port in enumerate(self.i)))
        m.submodules.schedule = schedule = ConcatSchedule(inputs=self.inputs, lanes=self.lanes)
        m.submodules.fifo = fifo = Fifo(self.o.payload.shape())
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        m.d.sync += self.status.eq(any_status(*(guard.status for guard in guards)))

        m.d.comb += [
            self.cmd.ready.eq(schedule.cmd.ready),
            *assign(schedule.cmd, valid=self.cmd.valid, payload=self.cmd.payload),
            schedule.inputs_idle.eq(Cat(guard.expect.ready for guard in guards).all()),
        ]
        for guard, elements in zip(guards, self.cmd.payload.input_elements):
            m.d.comb += assign(
                guard.expect, valid=self.cmd.valid & self.cmd.ready, payload=elements
            )

        # The only place where anything waits: from here on the pipeline never stalls.
        plan, go = schedule.o.payload, Signal()
        available = Cat(queue.available for queue in queues)
        supplied = (~plan.enters | available).all()
        m.d.comb += [
            schedule.o.ready.eq(supplied & fifo.i.room),
            go.eq(schedule.o.valid & schedule.o.ready),
        ]
        for queue, enters, offset in zip(queues, plan.enters, plan.offsets):
            m.d.comb += assign(queue, enters=go & enters, offset=offset)

        # A lane's rank is the number of lanes before it that take from the same input. Its element
        # lies that many banks after the input's offset.
        sources = list(plan.sources)
        ranked = stage(
            m,
            "ranked",
            go,
            advance=1,
            **carry(plan, "sources", "keep", "last"),
            offsets=[choose(source, plan.offsets) for source in sources],
            ranks=[
                count_ones(Cat(earlier == source for earlier in sources[:lane]))
                for lane, source in enumerate(sources)
            ],
        )
        addressed = stage(
            m,
            "addressed",
            ranked.valid,
            **carry(ranked, "sources", "keep", "last"),
            banks=[
                lookup(lambda offset, rank: (offset + rank) % self.lanes, offset, rank)
                for offset, rank in zip(ranked.offsets, ranked.ranks)
            ],
        )
        # Two multiplexers for each lane, a clock apart: the bank of every input, then the input.
        offered = stage(
            m,
            "offered",
            addressed.valid,
            **carry(addressed, "sources", "keep", "last"),
            data=[choose(bank, queue.data) for bank in addressed.banks for queue in queues],
        )
        offers, inputs = list(offered.data), self.inputs
        chosen = stage(
            m,
            "chosen",
            offered.valid,
            **carry(offered, "keep", "last"),
            data=[
                choose(source, offers[lane * inputs : (lane + 1) * inputs])
                for lane, source in enumerate(offered.sources)
            ],
        )
        m.d.comb += fifo.i.valid.eq(chosen.valid)
        m.d.comb += assign(fifo.i.payload, **carry(chosen, "data", "keep", "last"))
        expose(self, queues=[fifo])
        return m


class ConcatSchedule(wiring.Component):
    """Plan each output beat from the command alone.

    ``cmd``: in, Concat's command.
    ``inputs_idle``: in, the last command's packets have all arrived; the next waits for this.
    ``o``: out, a plan for each output beat, with the beat's ``keep`` and ``last``, and

        sources   for each lane, the input that feeds it
        offsets   for each input, the lane in which its next element lies
        enters    for each input, whether the beat needs a new word of it

    Latency: six clocks. Throughput: one plan per clock, and three idle clocks per command.
    """

    cmd: stream.Interface
    inputs_idle: Signal
    o: stream.Interface

    def __init__(self, *, inputs: int, lanes: int) -> None:
        self._inputs, self._lanes = inputs, lanes
        plan = {
            "sources": data.ArrayLayout(range(inputs), lanes),
            "offsets": data.ArrayLayout(range(lanes), inputs),
            "enters": inputs,
            "keep": lanes,
            "last": 1,
        }
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(concat_layout(inputs)))),
                "inputs_idle": In(1),
                "o": Out(stream.Signature(data.StructLayout(plan))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, command = self._lanes, self.cmd.payload
        m.submodules.sequencer = sequencer = SegmentSequencer(segments=self._inputs, lanes=lanes)
        m.submodules.beats = beats = Countdown(COUNT_BITS - exact_log2(lanes))
        m.submodules.skid = skid = SkidBuffer(self.o.payload.shape())
        wiring.connect(m, skid.o, wiring.flipped(self.o))
        advance = skid.i.ready

        idle, running, step = Signal(init=1), Signal(), Signal()
        last_keep = Signal(lanes, reset_less=True)
        m.d.comb += [
            self.cmd.ready.eq(idle),
            step.eq(sequencer.valid & advance),
            *assign(sequencer, load=idle, segments=command.segments, step=advance),
            *assign(beats, load=idle, step=step),
            *beats.cover(command.elements, lanes),
        ]
        with m.If(idle):
            m.d.sync += [
                idle.eq(~self.cmd.valid),
                running.eq(self.cmd.valid & command.elements.any()),
                last_keep.eq(final_keep(command.elements, lanes)),
            ]
        with m.Elif(~running | (step & beats.last)):
            m.d.sync += [running.eq(0), idle.eq(self.inputs_idle)]

        named = stage(
            m,
            "named",
            running & sequencer.valid,
            advance=advance,
            sources=sequencer.sources,
            keep=last_keep | (~beats.last).replicate(lanes),
            last=beats.last,
        )
        counted = stage(
            m,
            "counted",
            named.valid,
            advance=advance,
            **carry(named, "sources", "keep", "last"),
            counts=[
                count_ones(Cat(source == k for source in named.sources) & named.keep)
                for k in range(self._inputs)
            ],
        )

        plan = skid.i.payload
        offsets = Signal.like(plan.offsets)
        m.d.comb += skid.i.valid.eq(counted.valid)
        m.d.comb += assign(plan, offsets=offsets, **carry(counted, "sources", "keep", "last"))
        for offset, count, enters in zip(offsets, counted.counts, plan.enters):
            m.d.comb += enters.eq(enters_word(offset, count, lanes))
            with m.If(counted.valid & advance):
                reached = lookup(lambda at, n: (at + n) % lanes, offset, count)
                m.d.sync += offset.eq(Mux(counted.last, 0, reached))
        return m
