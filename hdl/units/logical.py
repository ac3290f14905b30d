"""The Logical unit."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import COMPARE_COMMAND, LOGICAL_COMMAND, Operand
from ...abi.parameters import LANE_BYTES, LANES, require_choice
from ..parts.inlet import add_inlet
from ..parts.internals import expose
from ..parts.layouts import STATUS, any_status, beat, struct
from ..parts.logic import choose, lookup
from ..parts.stage import assign, carry, stage
from .predicate import Predicate, holds_byte
from .results import ResultPacker
from .schedule import Schedule


class Logical(wiring.Component):
    """Combine or compare ``x`` and ``y`` element by element, as ``abi.logical_command`` says.

    Elements have 1, 2, 4 or 8 bytes, and each result is fp16 1.0 or 0.0, or a byte. ``y`` gets
    no packet for ``not`` or a scalar. Comparisons are for fp16, or with ``compare`` for every type.

    Latency: ``LATENCY`` clocks from the command to the first fp16 results.
    Throughput: one input beat per clock, and two idle clocks between tensors. A held element of
    ``y`` costs a clock more unless it ends with a beat of ``x``. Bytes that give fp16 results
    are limited by the output.
    """

    cmd: stream.Interface
    x: stream.Interface
    y: stream.Interface
    o: stream.Interface
    status: data.View

    LATENCY = 15

    element_bits = 8 * LANE_BYTES

    def __init__(self, *, lanes: int = 4, compare: bool = False) -> None:
        require_choice("lanes", lanes, LANES)
        require_choice("compare", compare, (False, True))
        self.lanes, self.compare = lanes, compare
        beats = stream.Signature(beat(lanes, self.element_bits))
        super().__init__(
            {
                "cmd": In(
                    stream.Signature(struct(COMPARE_COMMAND if compare else LOGICAL_COMMAND))
                ),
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
        m.submodules.schedule = schedule = Schedule(lanes=lanes, command=command.shape())
        m.submodules.predicate = predicate = Predicate(lanes=lanes, compare=self.compare)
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

        passed_on = "first", "y_byte", "complete", "last"
        issued = stage(m, "issued", go, advance=1, **carry(plan, *passed_on, *schedule.settings))
        held = issued.mode.operand == Operand.HELD

        def y_lane(lane: int, holding: int, size: int, y_byte: int) -> int:
            element_lanes = max((1 << size) // LANE_BYTES, 1)
            return (y_byte // LANE_BYTES | lane % element_lanes) if holding else lane

        addressed = stage(
            m,
            "addressed",
            issued.valid,
            **carry(issued, *passed_on, *schedule.settings),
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
            **carry(addressed, *passed_on, *schedule.settings),
            x=x_queue.data,
            y=[choose(source, y_queue.data) for source in addressed.y_lanes],
            uses_scalar=addressed.mode.operand == Operand.SCALAR,
        )
        y = [Mux(loaded.uses_scalar, loaded.scalar, lane) for lane in loaded.y]
        paired = stage(
            m,
            "paired",
            loaded.valid,
            **carry(loaded, *passed_on, "mode", "x"),
            y=_whole_elements(m, loaded, addressed) if self.compare else y,
            signed=loaded.extension.signed if self.compare else Const(0),
        )
        m.d.comb += predicate.i.valid.eq(paired.valid)
        m.d.comb += assign(
            predicate.i.payload, **carry(paired, *passed_on, "mode", "x", "y", "signed")
        )
        expose(self, packer=packer)
        return m


def _whole_elements(m: Module, loaded: Any, addressed: Any) -> list[Value]:
    """Return the lanes of y, with a scalar or a held byte in full under every element of x."""
    scalar, spreads = addressed.mode.operand == Operand.SCALAR, holds_byte(addressed.mode)
    # The options are y's low byte, its high byte, the narrow scalar and the wide one.
    picks = [
        Cat(Mux(scalar, addressed.extension.wide, Mux(spreads, addressed.y_byte[0], byte)), scalar)
        for byte in range(LANE_BYTES)
    ]
    picked = stage(m, "picked", addressed.valid, options=picks)
    wide = Cat(loaded.scalar, loaded.extension.upper)
    lanes = []
    for n, y in enumerate(loaded.y):
        scalars = loaded.scalar, wide.word_select(n % (len(wide) // 16), 16)
        low = choose(picked.options[0], [y[:8], y[8:], *(each[:8] for each in scalars)])
        high = choose(picked.options[1], [y[:8], y[8:], *(each[8:] for each in scalars)])
        lanes.append(Cat(low, high))
    return lanes
