"""What the adapters share: a unit's ports, under the unit's own names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..parts.layouts import STATUS


def input_ports(core: Any) -> list[Any]:
    """Return the tensor inputs of a unit or an adapter, in order."""
    if hasattr(core, "i"):
        return list(core.i) if isinstance(core.i, Sequence) else [core.i]
    return [getattr(core, name) for name in ("x", "y") if hasattr(core, name)]


def output_ports(core: Any) -> list[Any]:
    """Return the outputs of a unit or an adapter, in order."""
    return list(core.o) if isinstance(core.o, Sequence) else [core.o]


def element_widths(core: Any) -> list[int]:
    """Return the bits in a lane of each input, and then of each output."""
    return [len(port.payload.data[0]) for port in (*input_ports(core), *output_ports(core))]


def payloads(ports: Sequence[Any]) -> list[data.StructLayout]:
    return [port.payload.shape() for port in ports]


class Wrapper(wiring.Component):
    """Has ports for ``inputs`` and ``outputs``, one payload each, named as ``inner``'s are."""

    cmd: Any
    i: Any
    x: Any
    y: Any
    o: Any
    status: Any

    def __init__(
        self, inner: Any, *, inputs: Sequence[Any], outputs: Sequence[Any], cmd: bool = False
    ) -> None:
        self.lanes: int = inner.lanes
        self.element_bits: int = inner.element_bits
        members = {"cmd": inner.signature.members["cmd"]} if cmd else {}
        lists = {}
        for name, flow, layouts in ("i", In, inputs), ("o", Out, outputs):
            names = [name] if hasattr(inner, name) else ["x", "y"]
            if isinstance(getattr(inner, name, None), Sequence):
                # Amaranth's arrays hold one signature, so several ports are members i0, i1, ...
                names = lists[name] = [f"{name}{k}" for k in range(len(layouts))]
            members |= {port: flow(stream.Signature(each)) for port, each in zip(names, layouts)}
        super().__init__({**members, "status": Out(STATUS)})
        for name, names in lists.items():
            setattr(self, name, [getattr(self, port) for port in names])


def pass_through(m: Module, outer: Any, inner: Any) -> None:
    """Make a wrapper's port, in either direction, the same as a submodule's."""
    wiring.connect(m, wiring.flipped(outer), inner)
