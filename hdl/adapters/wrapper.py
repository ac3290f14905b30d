"""What the adapters share: a unit's ports, under the unit's own names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..parts.layouts import STATUS


def input_ports(core: Any) -> list[Any]:
    """Return the tensor inputs of a unit or an adapter, in order."""
    if hasattr(core, "i"):
        return list(core.i) if isinstance(core.i, Sequence) else [core.i]
    return [getattr(core, name) for name in ("x", "y") if hasattr(core, name)]


class Wrapper(wiring.Component):
    """Has those of ``cmd``, ``i``, ``x``, ``y``, ``o`` and ``status`` that a subclass asks for.

    The inputs carry ``inputs``, one payload each.
    """

    cmd: Any
    i: Any
    x: Any
    y: Any
    o: Any
    status: Any

    def __init__(self, inner: Any, *, inputs: Sequence[Any], output: Any, cmd: bool) -> None:
        self.lanes: int = inner.lanes
        self.element_bits: int = inner.element_bits
        several = isinstance(getattr(inner, "i", None), Sequence)
        # Amaranth's arrays hold one signature, so several inputs are members i0, i1, ...
        numbered = [f"i{k}" for k in range(len(inputs))]
        names = numbered if several else ["i"] if hasattr(inner, "i") else ["x", "y"]
        super().__init__(
            {
                **({"cmd": inner.signature.members["cmd"]} if cmd else {}),
                **{name: In(stream.Signature(payload)) for name, payload in zip(names, inputs)},
                "o": Out(stream.Signature(output)),
                "status": Out(STATUS),
            }
        )
        if several:
            self.i = [getattr(self, name) for name in names]


def pass_through(m: Module, outer: Any, inner: Any) -> None:
    """Make a wrapper's port, in either direction, the same as a submodule's."""
    wiring.connect(m, wiring.flipped(outer), inner)
