"""Framing by count, for streams that have no ``last`` or ``keep``."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import COUNT_BITS
from ..parts.fifo import SkidBuffer
from ..parts.layouts import beat
from ..parts.logic import final_keep
from ..parts.stage import assign
from ..units.concat import Concat
from ..units.convert import Convert
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from .fixed import JOBS, FixedShape
from .jobs import Shape
from .wrapper import Wrapper, input_ports, output_ports, pass_through, payloads


def bare_beat(lanes: int, element_bits: int) -> data.StructLayout:
    return data.StructLayout({"data": data.ArrayLayout(element_bits, lanes)})


class Packetizer(wiring.Component):
    """Make a packet of each run of beats; ``final`` has its last beat's ``index`` and ``keep``.

    Latency: none. Throughput: one beat per clock, with no gap between packets.
    """

    final: stream.Interface
    i: stream.Interface
    o: stream.Interface

    def __init__(self, *, lanes: int, element_bits: int, index_bits: int) -> None:
        super().__init__(
            {
                "final": In(
                    stream.Signature(data.StructLayout({"index": index_bits, "keep": lanes}))
                ),
                "i": In(stream.Signature(bare_beat(lanes, element_bits))),
                "o": Out(stream.Signature(beat(lanes, element_bits))),
            }
        )

    @classmethod
    def after(cls, m: Module, name: str, port: Any, index_bits: int) -> Packetizer:
        """Add one to ``m``, behind ``m``'s own input ``port``."""
        lanes = port.payload.data
        m.submodules[name] = packetizer = cls(
            lanes=len(lanes), element_bits=len(lanes[0]), index_bits=index_bits
        )
        pass_through(m, port, packetizer.i)
        return packetizer

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        final, packed = self.final.payload, self.o.payload
        position = Signal(len(final.index))
        m.d.comb += [
            packed.data.eq(self.i.payload.data),
            packed.last.eq(position == final.index),
            packed.keep.eq(Mux(packed.last, final.keep, -1)),
            self.o.valid.eq(self.i.valid & self.final.valid),
            self.i.ready.eq(self.o.ready & self.final.valid),
            self.final.ready.eq(self.o.ready & self.i.valid & packed.last),
        ]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += position.eq(Mux(packed.last, 0, position + 1))
        return m


def fixed_packets(m: Module, core: Wrapper, shapes: Sequence[Shape]) -> list[stream.Interface]:
    """Return the inputs of ``core``, whose module is ``m``, as packets of ``shapes``."""
    packets = []
    for k, (port, shape) in enumerate(zip(input_ports(core), shapes)):
        index, lane = divmod(prod(shape) - 1, len(port.payload.data))
        packetizer = Packetizer.after(m, f"packetizer{k}", port, index.bit_length())
        m.d.comb += packetizer.final.valid.eq(1)
        m.d.comb += assign(packetizer.final.payload, index=index, keep=(2 << lane) - 1)
        packets.append(packetizer.o)
    return packets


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
        lanes = [port.payload.data for port in input_ports(core)]
        super().__init__(
            core,
            inputs=[bare_beat(len(each), len(each[0])) for each in lanes],
            outputs=payloads(output_ports(core)),
            cmd=not isinstance(core, FixedShape),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        for outer, inner in zip(output_ports(self), output_ports(core)):
            pass_through(m, outer, inner)
        m.d.comb += self.status.eq(core.status)

        if isinstance(core, FixedShape):
            packets = fixed_packets(m, self, core.input_shapes)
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
            lane_bits = lanes.bit_length() - 1
            packetizer = Packetizer.after(m, f"packetizer{k}", port, COUNT_BITS - lane_bits)
            m.submodules[f"final{k}"] = queue = SkidBuffer(packetizer.final.payload.shape())
            wiring.connect(m, queue.o, packetizer.final)
            m.d.comb += assign(
                queue.i.payload, index=(elements - 1)[lane_bits:], keep=final_keep(elements, lanes)
            )
            branches.append((queue.i, elements.any()))
            packets.append(packetizer.o)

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
