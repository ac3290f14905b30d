"""The Logical unit: and, or, xor, not and the six comparisons.

    x, y -> queues -> pair x with y -> Predicate -> ResultPacker -> o
              ^
    cmd -> LogicalSchedule

``y`` is a scalar in the command, a stream as long as ``x``, or *held*: a stream of which each
element serves a whole group of ``x``, as in a broadcast. In fp16:

    x              0.0  2.5  -0.0  NaN
    y, held        1.0       0.0
    x or y         1.0  1.0   0.0  1.0
"""

from __future__ import annotations

from functools import partial
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import COMPARE_COMMAND, LOGICAL_COMMAND, SecondOperand
from ...abi.parameters import LANE_BYTES, LANES, require_choice
from ..parts.inlet import add_inlet
from ..parts.internals import expose
from ..parts.layouts import STATUS, any_status, beat, struct
from ..parts.logic import choose, lookup
from ..parts.stage import assign, carry, stage
from .predicate import Predicate, holds_byte
from .results import ResultPacker
from .schedule import LogicalSchedule


class Logical(wiring.Component):
    """Combine or compare ``x`` and ``y`` element by element, as ``abi.logical_command`` says.

    ``cmd``: in, one command for each output packet.
    ``x``, ``y``: in, elements of 1, 2, 4 or 8 bytes. ``y`` gets no packet for ``not`` or a scalar.
    ``o``: out, for each element of ``x`` an fp16 1.0 or 0.0, or a byte.
    ``status``: out, pulses if a packet was shorter or longer than its command said.

    Comparisons are for fp16, or with ``compare`` for every type.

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
        command = struct(COMPARE_COMMAND if compare else LOGICAL_COMMAND)
        super().__init__(
            {
                "cmd": In(stream.Signature(command)),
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
        m.submodules.schedule = schedule = LogicalSchedule(lanes=lanes, command=command.shape())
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

        # The only place where anything waits: from here on the pipeline never stalls.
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
        held = issued.mode.operand == SecondOperand.HELD
        addressed = stage(
            m,
            "addressed",
            issued.valid,
            **carry(issued, *passed_on, *schedule.settings),
            y_lanes=[
                lookup(partial(_y_lane, lane), held, issued.mode.size, issued.y_byte)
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
            uses_scalar=addressed.mode.operand == SecondOperand.SCALAR,
        )
        if self.compare:
            y, signed = _spread_y(m, loaded, addressed), loaded.extension.signed
        else:
            y = [Mux(loaded.uses_scalar, loaded.scalar, lane) for lane in loaded.y]
            signed = Const(0)
        paired = stage(
            m,
            "paired",
            loaded.valid,
            **carry(loaded, *passed_on, "mode", "x"),
            y=y,
            signed=signed,
        )
        m.d.comb += predicate.i.valid.eq(paired.valid)
        m.d.comb += assign(
            predicate.i.payload, **carry(paired, *passed_on, "mode", "x", "y", "signed")
        )
        expose(self, packer=packer)
        return m


def _y_lane(lane: int, held: int, size: int, y_byte: int) -> int:
    """Return the lane of y's word that meets ``lane`` of x, for elements of 2^size bytes."""
    if not held:
        return lane
    element_lanes = max(2**size // LANE_BYTES, 1)
    # An element is aligned, so its first lane and the place within it share no bit.
    return (y_byte // LANE_BYTES) | (lane % element_lanes)


def _spread_y(m: Module, loaded: Any, addressed: Any) -> list[Value]:
    """Return the lanes of y, with a scalar or a held byte in full under every element of x.

    Each byte has four sources: its lane's low byte, the high one, the 16-bit scalar and the 64-bit
    one. The choice is made a stage early, from ``addressed``, to keep it off the data's path.
    """
    is_scalar = addressed.mode.operand == SecondOperand.SCALAR
    picks = []
    for byte in range(LANE_BYTES):
        from_lane = Mux(holds_byte(addressed.mode), addressed.y_byte[0], byte)
        picks.append(Cat(Mux(is_scalar, addressed.extension.wide, from_lane), is_scalar))
    low_source, high_source = stage(m, "picked", addressed.valid, sources=picks).sources
    wide = Cat(loaded.scalar, loaded.extension.upper)
    lanes = []
    for n, y in enumerate(loaded.y):
        narrow, wide_part = loaded.scalar, wide.word_select(n % (len(wide) // 16), 16)
        low = choose(low_source, [y[:8], y[8:], narrow[:8], wide_part[:8]])
        high = choose(high_source, [y[:8], y[8:], narrow[8:], wide_part[8:]])
        lanes.append(Cat(low, high))
    return lanes
