"""The ports of a user's core."""

from __future__ import annotations

from typing import Protocol

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.cores import CORE_OFFSET_BITS, CoreParameters, CoreStream
from ..axi import axi_lite_signature

__all__ = ["CoreLike", "core_signature"]


def taken_stream(kind: CoreStream) -> stream.Signature:
    """Return the stream that a core takes."""
    return stream.Signature(data.StructLayout({"data": kind.tdata_bits, "last": 1}))


def given_stream(kind: CoreStream) -> stream.Signature:
    """Return the stream that a core gives. It ends by count, so it needs no ``last``."""
    return stream.Signature(data.StructLayout({"data": kind.tdata_bits}))


def core_signature(core: CoreParameters) -> wiring.Signature:
    """Return the signature of a core's component. Its clock is the ``sync`` domain's.

    ``reset``: in, active high for 16 clocks: at power-up, and after a fault.
    ``i``: in, a stream of ``data`` and ``last``.
    ``o``: out, a stream of ``data``.
    ``control``: the AXI4-Lite slave port, if the core has one.

    With a ``latency``, ``i`` and ``o`` are the data alone. Data is padded to whole bytes.
    """
    members = {"reset": In(1)}
    if core.latency is None:
        members |= {"i": In(taken_stream(core.input)), "o": Out(given_stream(core.output))}
    else:
        members |= {"i": In(core.input.tdata_bits), "o": Out(core.output.tdata_bits)}
    if core.control:
        members["control"] = In(axi_lite_signature(address_width=CORE_OFFSET_BITS))
    return wiring.Signature(members)


class CoreLike(Protocol):
    """A core with its logic, as the simulator and the tops take it."""

    @property
    def parameters(self) -> CoreParameters: ...

    def component(self) -> wiring.Component:
        """Return new logic, with the signature :func:`core_signature` of ``parameters``."""
        ...
