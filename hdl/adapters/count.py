"""Framing by count, for streams that have no ``last`` or ``keep``."""

from __future__ import annotations

from math import prod
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import COUNT_BITS
from ..parts.fifo import SkidBuffer
from ..parts.layouts import beat
from ..parts.logic import mask_through
from ..units.concat import Concat
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from .fixed import JOBS, FixedShape
from .repeater import Repeater
from .wrapper import Wrapper, input_ports, pass_through


def bare_beat(lanes: int, element_bits: int) -> data.StructLayout:
    return data.StructLayout({"data": data.ArrayLayout(element_bits, lanes)})


class Packetizer(wiring.Component):
    """Make a packet of each run of beats; ``final`` gives the index of its last element.

    Latency: one clock. Throughput: one beat per clock, with no gap between packets.
    """

    final: Any
    i: Any
    o: Any

    def __init__(self, *, lanes: int, element_bits: int, index_bits: int) -> None:
        self._lanes = lanes
        super().__init__(
            {
                "final": In(stream.Signature(index_bits)),
                "i": In(stream.Signature(bare_beat(lanes, element_bits))),
                "o": Out(stream.Signature(beat(lanes, element_bits))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.out = out = SkidBuffer(self.o.payload.shape())
        pass_through(m, self.o, out.o)
        lane_bits = min(self._lanes.bit_length() - 1, len(self.final.payload))
        final_lane, final_beat = self.final.payload[:lane_bits], self.final.payload[lane_bits:]
        position, packed = Signal(len(final_beat)), out.i.payload
        m.d.comb += [
            packed.data.eq(self.i.payload.data),
            packed.last.eq(position == final_beat),
            packed.keep.eq(Mux(packed.last, mask_through(final_lane, self._lanes), -1)),
            out.i.valid.eq(self.i.valid & self.final.valid),
            self.i.ready.eq(out.i.ready & self.final.valid),
            self.final.ready.eq(out.i.ready & self.i.valid & packed.last),
        ]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += position.eq(Mux(packed.last, 0, position + 1))
        return m


class CountFraming(Wrapper):
    """A unit or a ``FixedShape`` whose inputs carry only ``data``, as FINN's and hls4ml's do.

    A tensor of n elements is the next ``ceil(n / lanes)`` beats; lanes past its end are ignored.
    The counts come from the fixed shape or from ``cmd``. ``o`` keeps its ``keep`` and ``last``.

    Latency: one clock more than the unit's. Throughput: the unit's.
    """

    def __init__(self, core: Any, /) -> None:
        self.core: Any = core
        if not isinstance(core, (FixedShape, *JOBS)):
            raise TypeError(f"core must be a stream unit or FixedShape, not {type(core).__name__}")
        super().__init__(
            core,
            inputs=[bare_beat(self.core.lanes, self.core.element_bits)] * len(input_ports(core)),
            output=self.core.o.payload.shape(),
            cmd=not isinstance(core, FixedShape),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        pass_through(m, self.o, core.o)
        m.d.comb += self.status.eq(core.status)

        finals = self._fixed_finals(m) if isinstance(core, FixedShape) else self._read_finals(m)
        for k, (outer, inner) in enumerate(zip(input_ports(self), input_ports(core))):
            m.submodules[f"packetizer{k}"] = packetizer = Packetizer(
                lanes=self.lanes, element_bits=self.element_bits, index_bits=len(finals[k].payload)
            )
            wiring.connect(m, finals[k], packetizer.final)
            pass_through(m, outer, packetizer.i)
            wiring.connect(m, packetizer.o, inner)
        return m

    def _fixed_finals(self, m: Module) -> list[Any]:
        finals = []
        for k, elements in enumerate(map(prod, self.core.input_shapes)):
            m.submodules[f"final{k}"] = final = Repeater(elements.bit_length(), [elements - 1])
            finals.append(final.o)
        return finals

    def _read_finals(self, m: Module) -> list[Any]:
        """Offer each command to the unit and to a queue per input; take it once all have it."""
        command, unit = self.cmd, self.core
        m.d.comb += unit.cmd.payload.eq(command.payload)
        branches, finals = [(unit.cmd, 1)], []
        for k, elements in enumerate(self._counts(m)):
            m.submodules[f"final{k}"] = queue = SkidBuffer(COUNT_BITS)
            m.d.comb += queue.i.payload.eq(elements - 1)
            branches.append((queue.i, elements.any()))
            finals.append(queue.o)

        served = [Signal(name=f"served{k}") for k in range(len(branches))]
        satisfied = Cat(
            done | port.ready | (wanted == 0) for done, (port, wanted) in zip(served, branches)
        )
        for done, (port, wanted) in zip(served, branches):
            m.d.comb += port.valid.eq(command.valid & wanted & ~done)
        m.d.comb += command.ready.eq(satisfied.all())
        with m.If(command.valid):
            m.d.sync += Cat(served).eq(Mux(command.ready, 0, satisfied))
        return finals

    def _counts(self, m: Module) -> list[Value]:
        """Return how many elements the beat now on ``cmd`` asks of each input."""
        command = self.cmd.payload
        if isinstance(self.core, Concat):
            return list(command.input_elements)
        if isinstance(self.core, Logical):
            return [command.x_lanes, command.y_lanes]
        if isinstance(self.core, SequenceExpand):
            first = Signal(init=1)
            with m.If(self.cmd.valid & self.cmd.ready):
                m.d.sync += first.eq(command.last)
            return [Mux(first, command.elements, 0)]
        return [command.elements]
