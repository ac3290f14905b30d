"""Framing by count, for streams that have no ``last`` or ``keep``."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.utils import exact_log2

from ...abi.parameters import COUNT_BITS
from ..parts.fifo import SkidBuffer
from ..parts.logic import final_keep
from ..parts.stage import assign
from ..units.concat import Concat
from ..units.convert import Convert
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from .fixed import JOBS, FixedShape
from .jobs import Shape
from .moves import FixedMove
from .packetizer import Packetizer, bare_beat, fixed_packets
from .wrapper import Wrapper, input_ports, output_ports, pass_through, payloads


def counted_inputs(m: Module, core: Wrapper, shapes: Sequence[Shape]) -> list[stream.Interface]:
    """Return the inputs of ``core``, whose module is ``m``, as packets of ``shapes``."""
    return [
        fixed_packets(m, f"packetizer{k}", port, prod(shape))
        for k, (port, shape) in enumerate(zip(input_ports(core), shapes))
    ]


class CountFraming(Wrapper):
    """A unit, ``FixedShape`` or ``FixedMove`` whose inputs carry only ``data``.

    A tensor of n elements is the next ``ceil(n / lanes)`` beats; lanes past its end are ignored.
    The counts come from the fixed shape or from ``cmd``. ``o`` keeps its ``keep`` and ``last``.

    Latency: one clock more than the unit's. Throughput: the unit's.
    """

    def __init__(self, core: Any, /) -> None:
        self.core: Any = core
        if not isinstance(core, (FixedShape, FixedMove, *JOBS)):
            raise TypeError(f"core must be a stream unit or FixedShape, not {type(core).__name__}")
        lanes = [port.payload.data for port in input_ports(core)]
        super().__init__(
            core,
            inputs=[bare_beat(len(each), len(each[0])) for each in lanes],
            outputs=payloads(output_ports(core)),
            cmd=not isinstance(core, FixedShape | FixedMove),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        for outer, inner in zip(output_ports(self), output_ports(core)):
            pass_through(m, outer, inner)
        m.d.comb += self.status.eq(core.status)

        if isinstance(core, FixedShape | FixedMove):
            packets = counted_inputs(m, self, core.input_shapes)
        else:
            packets = self._commanded_packets(m)
        for k, (source, inner) in enumerate(zip(packets, input_ports(core))):
            m.submodules[f"buffer{k}"] = buffer = SkidBuffer(inner.payload.shape())
            wiring.connect(m, source, buffer.i)
            wiring.connect(m, buffer.o, inner)
        return m

    def _commanded_packets(self, m: Module) -> list[stream.Interface]:
        """Offer each command to the unit and to a queue per input; take it once all have it."""
        command, unit = self.cmd, self.core
        m.d.comb += unit.cmd.payload.eq(command.payload)
        branches, packets = [(unit.cmd, 1)], []
        for k, (port, elements) in enumerate(zip(input_ports(self), self._counts(m))):
            lanes = len(port.payload.data)
            lane_bits = exact_log2(lanes)
            packetizer = Packetizer.after(m, f"packetizer{k}", port, COUNT_BITS - lane_bits)
            m.submodules[f"final{k}"] = queue = SkidBuffer(packetizer.final.payload.shape())
            wiring.connect(m, queue.o, packetizer.final)
            m.d.comb += assign(
                queue.i.payload, index=(elements - 1)[lane_bits:], keep=final_keep(elements, lanes)
            )
            branches.append((queue.i, elements.any()))
            packets.append(packetizer.o)

        # A branch is satisfied once it has taken the command, or if it gets no packet from it.
        served = [Signal(name=f"served{k}") for k in range(len(branches))]
        satisfied = Cat(
            done | port.ready | (wanted == 0) for done, (port, wanted) in zip(served, branches)
        )
        for done, (port, wanted) in zip(served, branches):
            m.d.comb += port.valid.eq(command.valid & wanted & ~done)
        m.d.comb += command.ready.eq(satisfied.all())
        with m.If(command.valid):
            m.d.sync += Cat(served).eq(Mux(command.ready, 0, satisfied))
        return packets

    def _counts(self, m: Module) -> list[Value]:
        """Return how many elements the beat now on ``cmd`` asks of each input."""
        command = self.cmd.payload
        if isinstance(self.core, Concat):
            return list(command.input_elements)
        if isinstance(self.core, Logical):
            return [command.x_lanes, command.y_lanes]
        if isinstance(self.core, Convert):
            return [command.lanes]
        if isinstance(self.core, SequenceExpand):
            first = Signal(init=1)
            with m.If(self.cmd.valid & self.cmd.ready):
                m.d.sync += first.eq(command.last)
            return [Mux(first, command.elements, 0)]
        return [command.elements]
