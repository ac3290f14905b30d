"""The Logical unit."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.commands import LOGICAL_COMMAND, Operand
from ...abi.parameters import LANE_BYTES, LANES, require_choice
from ..parts.counters import Countdown
from ..parts.fifo import SkidBuffer
from ..parts.inlet import add_inlet
from ..parts.layouts import STATUS, any_status, beat, struct
from ..parts.logic import choose, lookup
from ..parts.stage import assign, carry, stage
from .predicate import MODE, Predicate
from .results import ResultPacker


class Logical(wiring.Component):
    """Combine or compare ``x`` and ``y`` element by element, as ``abi.logical_command`` says.

    Elements have 1, 2, 4 or 8 bytes, and each result is fp16 1.0 or 0.0, or a byte. ``y`` gets
    no packet for ``not`` or a scalar.

    Latency: ``LATENCY`` clocks from the command to the first fp16 results.
    Throughput: one input beat per clock, and two idle clocks between tensors. A held element of
    ``y`` costs a clock more unless it ends with a beat of ``x``. Bytes that give fp16 results
    are limited by the output.
    """

    cmd: Any
    x: Any
    y: Any
    o: Any
    status: Any

    LATENCY = 15

    element_bits = 8 * LANE_BYTES

    def __init__(self, *, lanes: int = 4) -> None:
        require_choice("lanes", lanes, LANES)
        self.lanes = lanes
        beats = stream.Signature(beat(lanes, self.element_bits))
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(LOGICAL_COMMAND))),
                "x": In(beats),
                "y": In(beats),
                "o": Out(beats),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, command = self.lanes, self.cmd.payload
        x_guard, x_queue = add_inlet(m, "x", self.x)
        y_guard, y_queue = add_inlet(m, "y", self.y)
        m.submodules.schedule = schedule = _Schedule(lanes=lanes)
        m.submodules.predicate = predicate = Predicate(lanes=lanes)
        m.submodules.packer = packer = ResultPacker(lanes=lanes)
        wiring.connect(m, predicate.o, packer.i)
        wiring.connect(m, packer.o, wiring.flipped(self.o))

        accepted = self.cmd.valid & self.cmd.ready
        m.d.comb += [
            self.status.eq(any_status(x_guard.status, y_guard.status)),
            self.cmd.ready.eq(schedule.cmd.ready),
            *assign(schedule.cmd, valid=self.cmd.valid, payload=command),
            schedule.inputs_idle.eq(x_guard.expect.ready & y_guard.expect.ready),
            *assign(x_guard.expect, valid=accepted, payload=command.x_lanes),
            *assign(y_guard.expect, valid=accepted, payload=command.y_lanes),
        ]

        plan, go = schedule.o.payload, Signal()
        supplied = (~plan.enters_x | x_queue.available) & (~plan.enters_y | y_queue.available)
        m.d.comb += [
            schedule.o.ready.eq(supplied & predicate.i.room),
            go.eq(schedule.o.valid & schedule.o.ready),
            x_queue.enters.eq(go & plan.enters_x),
            y_queue.enters.eq(go & plan.enters_y),
        ]

        passed_on = "mode", "first", "y_byte", "complete", "last"
        issued = stage(m, "issued", go, advance=1, **carry(plan, *passed_on, "scalar"))
        held = issued.mode.operand == Operand.HELD

        def y_lane(lane: int, holding: int, size: int, y_byte: int) -> int:
            element_lanes = max((1 << size) // LANE_BYTES, 1)
            return (y_byte // LANE_BYTES | lane % element_lanes) if holding else lane

        addressed = stage(
            m,
            "addressed",
            issued.valid,
            **carry(issued, *passed_on, "scalar"),
            y_lanes=[
                lookup(
                    lambda *key, lane=lane: y_lane(lane, *key),
                    held,
                    issued.mode.size,
                    issued.y_byte,
                )
                for lane in range(lanes)
            ],
        )
        loaded = stage(
            m,
            "loaded",
            addressed.valid,
            **carry(addressed, *passed_on, "scalar"),
            x=x_queue.data,
            y=[choose(source, y_queue.data) for source in addressed.y_lanes],
            uses_scalar=addressed.mode.operand == Operand.SCALAR,
        )
        paired = stage(
            m,
            "paired",
            loaded.valid,
            **carry(loaded, *passed_on, "x"),
            y=[Mux(loaded.uses_scalar, loaded.scalar, lane) for lane in loaded.y],
        )
        m.d.comb += predicate.i.valid.eq(paired.valid)
        m.d.comb += assign(predicate.i.payload, **carry(paired, *passed_on, "x", "y"))
        return m


class _Schedule(wiring.Component):
    """Plan one step for each word of x that each group touches.

    A step decides the results from byte ``first`` of the word to its end; a later group may
    overwrite some before the word is ``complete``. A command waits for ``inputs_idle``.

    Latency: four clocks. Throughput: one step per clock.
    """

    cmd: Any
    inputs_idle: Signal
    o: Any

    def __init__(self, *, lanes: int) -> None:
        self._word_bytes = lanes * LANE_BYTES
        byte = range(self._word_bytes)
        flags = dict.fromkeys(["enters_x", "enters_y", "complete", "last"], 1)
        plan = {"mode": MODE, "scalar": 16, "first": byte, "y_byte": byte, **flags}
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(LOGICAL_COMMAND))),
                "inputs_idle": In(1),
                "o": Out(stream.Signature(data.StructLayout(plan))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        command, word_bytes = self.cmd.payload, self._word_bytes
        byte_bits = exact_log2(word_bytes)
        m.submodules.groups = groups = Countdown(len(command.groups))
        m.submodules.words = words = Countdown(len(command.group_bytes) - byte_bits)
        m.submodules.skid = skid = SkidBuffer(self.o.payload.shape())
        wiring.connect(m, skid.o, wiring.flipped(self.o))

        idle, running, next_group = Signal(init=1), Signal(), Signal()
        held = stage(m, "held", 1, advance=idle, **carry(command, "mode", "scalar", "group_bytes"))
        first, y_byte = Signal(byte_bits, reset_less=True), Signal(byte_bits, reset_less=True)
        end = first + held.group_bytes[:byte_bits]
        with m.If(idle):
            m.d.sync += [
                idle.eq(~self.cmd.valid),
                running.eq(self.cmd.valid & command.groups.any()),
            ]
            m.d.sync += [first.eq(0), y_byte.eq(0)]
        with m.Else():
            with m.If(next_group):
                after = lookup(
                    lambda at, size: (at + (1 << size)) % word_bytes, y_byte, held.mode.size
                )
                m.d.sync += [first.eq(end), y_byte.eq(after)]
            with m.If(~running | next_group & groups.last):
                m.d.sync += [running.eq(0), idle.eq(self.inputs_idle)]

        group = stage(
            m,
            "group",
            running,
            advance=next_group,
            **carry(held, "mode", "scalar"),
            first=first,
            y_byte=y_byte,
            whole=held.group_bytes[byte_bits:],
            extra=lookup(
                lambda a, b: -(-(a + b) // word_bytes), first, held.group_bytes[:byte_bits]
            ),
            aligned=lookup(
                lambda a, b: (a + b) % word_bytes == 0, first, held.group_bytes[:byte_bits]
            ),
            last=groups.last,
        )
        step = stage(
            m,
            "step",
            group.valid,
            advance=next_group,
            **carry(group, "mode", "scalar", "first", "y_byte", "last"),
            completes=group.aligned | group.last,
            enters_y=(group.mode.operand != Operand.SCALAR) & (group.y_byte == 0),
        )
        with m.If(~next_group & skid.i.ready):
            m.d.sync += [step.first.eq(0), step.enters_y.eq(step.mode.operand == Operand.STREAM)]

        m.d.comb += [
            self.cmd.ready.eq(idle),
            next_group.eq(~step.valid | skid.i.ready & words.last),
            *assign(groups, load=idle, whole=command.groups, step=next_group),
            *assign(words, load=next_group, step=skid.i.ready, **carry(group, "whole", "extra")),
            skid.i.valid.eq(step.valid),
            *assign(
                skid.i.payload,
                **carry(step, "mode", "scalar", "first", "y_byte", "enters_y"),
                enters_x=step.first == 0,
                complete=~words.last | step.completes,
                last=words.last & step.last,
            ),
        ]
        return m
