"""Between Amaranth components and modules with Verilog's plain ports, in both directions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, Const, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from . import reading
from .imported import rebuild
from .netlist import Netlist, to_netlist
from .ports import PortNames
from .sources import Copies, Setting, Sources


def import_verilog(
    top: str,
    sources: Iterable[str | os.PathLike[str]],
    *,
    clock: str | None = "clk",
    parameters: Mapping[str, Setting] | None = None,
    defines: Mapping[str, Setting] | None = None,
) -> wiring.Component:
    """Return module ``top`` as plain Amaranth, which any simulator runs, unlike an ``Instance``.

    Each port is a member of the same name, but for ``clock``, which becomes the ``sync`` domain's.
    The files that the sources read are relative to the first of them.
    """
    if isinstance(sources, str | os.PathLike):
        raise TypeError(f"sources must be a list of files, not {sources!r}")
    files = tuple(map(Path, sources))
    folder = files[0].parent if files else Path()
    design = Sources(top, files, folder, defines=defines or {}, parameters=parameters or {})
    copies = Copies(design)
    module = reading.read_verilog(design, copies)
    clocks = [] if clock is None else [clock]
    return _Imported(to_netlist(module, clocks, with_real_paths=copies.with_real_paths))


class _Imported(wiring.Component):
    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        inputs = {name: In(len(bits)) for name, bits in netlist["inputs"].items()}
        outputs = {name: Out(len(bits)) for name, bits in netlist["outputs"].items()}
        super().__init__(inputs | outputs)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        inputs = {name: getattr(self, name) for name in self._netlist["inputs"]}
        outputs = rebuild(m, self._netlist, inputs)
        m.d.comb += [getattr(self, name).eq(value) for name, value in outputs.items()]
        return m


def with_verilog_ports(component: Any, *, handshake: bool) -> tuple[str, PortNames]:
    """Return RTLIL for ``component`` with the ports that a Verilog core has, and their names."""
    m = Module()
    m.domains.sync = domain = ClockDomain()
    m.submodules.core = component
    ports = [domain.clk, domain.rst]
    for name, is_input, value in _pins(component, handshake):
        pin = Signal(len(value), name=name)
        ports.append(pin)
        if not is_input:
            m.d.comb += pin.eq(value)
        elif isinstance(value, Const):
            raise TypeError(f"a core's streams need both valid and ready, but {name} is constant")
        else:
            m.d.comb += value.eq(pin)
    control = "control" if "control" in component.signature.members else ""
    names = PortNames("i", "o", control, clock=("clk",), reset=("rst",))
    return rtlil.convert(m, name="top", ports=ports, emit_src=False), names


def _pins(component: Any, handshake: bool) -> Iterator[tuple[str, bool, Value]]:
    """Yield each pin's name, whether it is an input, and the signal behind it."""
    members = getattr(getattr(component, "signature", None), "members", {})
    for name, is_input in ("i", True), ("o", False):
        if name not in members or _is_stream(members[name]) != handshake:
            kind = "a stream" if handshake else "a plain signal"
            raise TypeError(f"{type(component).__name__} needs {kind} {name!r} to be this core")
        port = getattr(component, name)
        if handshake:
            yield from _channel(f"{name}_t", is_input, port)
        else:
            yield name, is_input, Value.cast(port)
    if "control" in members:
        for name in "aw", "w", "b", "ar", "r":
            channel = getattr(component.control, name)
            is_request = name not in ("b", "r")
            yield from _channel(f"control_{name}", is_request, channel)


def _is_stream(member: Any) -> bool:
    return member.is_signature and isinstance(member.signature, stream.Signature)


def _channel(prefix: str, is_input: bool, channel: Any) -> Iterator[tuple[str, bool, Value]]:
    """A payload is all data, unless it has fields with AXI's names."""
    yield f"{prefix}valid", is_input, channel.valid
    yield f"{prefix}ready", not is_input, channel.ready
    layout = channel.payload.shape()
    if isinstance(layout, data.StructLayout) and {"data", "addr", "resp"} & {*layout.members}:
        for field in layout.members:
            yield prefix + field, is_input, Value.cast(channel.payload[field])
    else:
        yield f"{prefix}data", is_input, Value.cast(channel.payload)
