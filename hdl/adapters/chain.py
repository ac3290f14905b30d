"""Fixed cores, one after another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import stream

from ..parts.counters import nudged
from ..parts.layouts import any_status
from .lines import LineBuffer
from .link import link
from .packetizer import bare_port, fixed_packets
from .rewire import Rewire
from .wrapper import Wrapper, input_ports, output_ports


class ChainStage(NamedTuple):
    """A core, and the bits in a tensor on each of its inputs.

    The inputs that ``constants`` numbers get that element throughout, and no stream.
    """

    core: Wrapper | Rewire | LineBuffer
    input_bits: list[int]
    constants: Mapping[int, Const] = {}


def add_chain(
    m: Module,
    sources: Sequence[Any],
    stages: Sequence[ChainStage],
    sinks: Sequence[Any],
    output_bits: Sequence[int],
) -> Value:
    """Pass packets from ``sources`` through ``stages`` to ``sinks``; return their status."""
    for n, (core, input_bits, constants) in enumerate(stages):
        m.submodules[f"stage{n}"] = core
        given = iter(sources)
        for k, (sink, bits) in enumerate(zip(input_ports(core), input_bits)):
            name, width = f"into{n}_{k}", len(Value.cast(sink.payload.data))
            if k in constants:
                source = _constant(m, name, constants[k], width, bits, beside=sources[0])
            else:
                source = next(given)
            link(m, name, source, sink, bits=bits)
        sources = output_ports(core)
    for k, (source, sink) in enumerate(zip(sources, sinks)):
        link(m, f"out{k}", source, sink, bits=output_bits[k])
    return any_status(*(stage.core.status for stage in stages))


def _constant(
    m: Module, name: str, element: Const, width: int, bits: int, *, beside: stream.Interface
) -> stream.Interface:
    """Return a packet of ``bits``, all ``element``, for each that is offered on ``beside``.

    Without that wait, a border would leave before its tensor had begun to come.
    """
    lanes = width // len(element)
    port = bare_port(name, lanes, len(element))
    packets = fixed_packets(m, f"{name}_packetizer", port, bits // len(element))
    # A Concat and its gearbox take in three packets at most before the constant's is due.
    owed, between = Signal(range(8), name=f"{name}_owed"), Signal(init=1, name=f"{name}_between")
    begins = beside.valid & between
    with m.If(beside.valid):
        m.d.sync += between.eq(beside.ready & beside.payload.last)
    ends = packets.valid & packets.ready & packets.payload.last
    m.d.sync += owed.eq(nudged(owed, up=begins, down=ends))
    m.d.comb += [port.valid.eq(owed.any() | begins), port.payload.eq(Cat([element] * lanes))]
    return packets
