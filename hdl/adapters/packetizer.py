"""Mark where tensors end, in streams that have no ``last`` or ``keep``."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..parts.layouts import beat
from ..parts.stage import assign
from .wrapper import pass_through


def bare_beat(lanes: int, element_bits: int) -> data.StructLayout:
    return data.StructLayout({"data": data.ArrayLayout(element_bits, lanes)})


def bare_port(name: str, lanes: int, element_bits: int) -> Any:
    """Return a stream that a module drives itself, but which looks like one of its inputs."""
    return stream.Signature(bare_beat(lanes, element_bits)).flip().create(path=(name,))


class Packetizer(wiring.Component):
    """Make a packet of each run of beats.

    ``final``: in, for each packet the ``index`` and the ``keep`` of its last beat.
    ``i``: in, bare beats.
    ``o``: out, the same with ``keep`` and ``last``.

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


def fixed_packets(m: Module, name: str, port: Any, elements: int) -> stream.Interface:
    """Return ``m``'s input ``port`` as packets of ``elements``."""
    index, lane = divmod(elements - 1, len(port.payload.data))
    packetizer = Packetizer.after(m, name, port, index.bit_length())
    m.d.comb += packetizer.final.valid.eq(1)
    m.d.comb += assign(packetizer.final.payload, index=index, keep=(1 << (lane + 1)) - 1)
    return packetizer.o
