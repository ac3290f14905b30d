# amaranth: UnusedElaboratable=no
"""A component's ports, under the names and in the order that AXI users expect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any, NamedTuple

from amaranth import Cat, ClockDomain, Const, Elaboratable, Module, ResetSignal, Signal, Value
from amaranth.hdl._ir import PortDirection
from amaranth.lib import stream, wiring
from amaranth.lib.data import ArrayLayout, StructLayout

from ...abi.parameters import MAX_BURST_BEATS
from ...hdl import Engine
from ...hdl.adapters.fixed import JOBS
from ...hdl.adapters.link import regrouped
from ...hdl.adapters.moves import FixedMove
from ...hdl.adapters.wrapper import Wrapper, input_ports, output_ports

COMMAND_WORD_BITS = 32

STREAM_CORES = (*JOBS, FixedMove, Wrapper)
"""Our own units and adapters, whose buses have the names that AMD's cores give theirs."""


@dataclass(frozen=True)
class ShellPin:
    """A Verilog port. ``role`` is its name in the bus's standard, ``inner`` what it is wired to."""

    name: str
    role: str
    is_input: bool
    inner: Value

    @property
    def width(self) -> int:
        return len(self.inner)


@dataclass
class Bus:
    """Pins that Vivado shows as one interface of ``kind``; a plain port has no kind."""

    name: str
    kind: str | None
    parameters: dict[str, object] = field(default_factory=dict)
    pins: list[ShellPin] = field(default_factory=list)

    def add(self, is_input: bool, **inner: Any) -> None:
        for role, value in inner.items():
            self.pins.append(
                ShellPin(f"{self.name}_{role}", role.upper(), is_input, Value.cast(value))
            )


class Shell(Elaboratable):
    """``core`` behind flat ports. ``buses`` lists them; ``ports`` is for Amaranth's back ends."""

    def __init__(self, core: Any) -> None:
        self.core = core
        self._domain, self._resetn = ClockDomain("sync"), Signal()
        if isinstance(core, Engine):
            buses = _engine_buses(core)
        elif isinstance(core, STREAM_CORES):
            buses = _unit_buses(core)
        else:
            buses = _component_buses(core)
        clocked = ":".join(bus.name for bus in buses if str(bus.kind).startswith("interface"))
        associations = {"ASSOCIATED_BUSIF": clocked, "ASSOCIATED_RESET": "aresetn"}
        self.buses = [
            _signal_bus("aclk", "clock", "CLK", True, self._domain.clk, **associations),
            _signal_bus("aresetn", "reset", "RST", True, self._resetn, POLARITY="ACTIVE_LOW"),
            *buses,
        ]
        self.pins = [pin for bus in self.buses for pin in bus.pins]
        self._signals = {pin.name: Signal(pin.width, name=pin.name) for pin in self.pins}

    @property
    def ports(self) -> list[tuple[str, Signal, Any]]:
        directions = {True: PortDirection.Input, False: PortDirection.Output}
        return [(pin.name, self._signals[pin.name], directions[pin.is_input]) for pin in self.pins]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = self._domain
        m.submodules.core = self.core
        m.d.comb += ResetSignal().eq(~self._resetn)
        for pin in self.pins:
            outer = self._signals[pin.name]
            if pin.is_input:
                m.d.comb += pin.inner.eq(outer)
            elif pin.role.endswith("READY"):
                # A sender may leave reset first, and what it sent before we did would be lost.
                m.d.comb += outer.eq(pin.inner & self._resetn)
            else:
                m.d.comb += outer.eq(pin.inner)
        return m


def _signal_bus(
    name: str, kind: str, role: str, is_input: bool, inner: Value, **parameters: str
) -> Bus:
    return Bus(name, f"signal:{kind}", dict(parameters), [ShellPin(name, role, is_input, inner)])


def _plain_port(name: str, inner: Value, *, is_input: bool) -> Bus:
    return Bus(name, None, pins=[ShellPin(name, "", is_input, inner)])


def _unit_buses(core: Any) -> list[Bus]:
    buses = []
    if hasattr(core, "cmd"):
        command = _padded(core.cmd.payload, COMMAND_WORD_BITS, is_input=True)
        buses.append(_stream("s_axis_cmd", core.cmd, True, tdata=command))
    for is_input, ports in (True, input_ports(core)), (False, output_ports(core)):
        side = "s" if is_input else "m"
        for k, port in enumerate(ports):
            name = f"{side}_axis" if len(ports) == 1 else f"{side}{k:02}_axis"
            buses.append(_stream(name, port, is_input, **_tensor_pins(port.payload, is_input)))
    buses.append(_plain_port("status", Value.cast(core.status), is_input=False))
    return buses


def _component_buses(core: wiring.Component) -> list[Bus]:
    """Make a bus of each stream, named after its port, and a plain port of each other signal."""
    buses = []
    for name, port in _ports_of(core):
        if isinstance(getattr(port, "signature", None), stream.Signature):
            if port.signature.always_valid or port.signature.always_ready:
                raise ValueError(f"the stream {name} needs both valid and ready to be AXI4-Stream")
            is_input = port.signature.members["valid"].flow == wiring.In
            if _is_tensor(port.payload.shape()):
                pins = _tensor_pins(port.payload, is_input)
            else:
                pins = {"tdata": _padded(port.payload, 8, is_input=is_input)}
            buses.append(_stream(f"{'s' if is_input else 'm'}_axis_{name}", port, is_input, **pins))
        elif len(Value.cast(port.signal)):
            buses.append(_plain_port(name, Value.cast(port.signal), is_input=port.is_input))
    return buses


class _Wire(NamedTuple):
    signal: Any
    is_input: bool


def _ports_of(interface: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each stream, and each wire outside one, with the parts of its path joined by _."""
    for name, member in interface.signature.members.items():
        for place in product(*map(range, member.dimensions)):
            port = getattr(interface, name)
            for index in place:
                port = port[index]
            path = "_".join([prefix + name, *map(str, place)])
            if member.is_port:
                yield path, _Wire(port, member.flow == wiring.In)
            elif isinstance(member.signature, stream.Signature):
                yield path, port
            else:
                yield from _ports_of(port, f"{path}_")


def _is_tensor(shape: Any) -> bool:
    """Tell whether a payload is ``data`` and AXI4-Stream's sideband; ``keep`` needs lanes."""
    if not isinstance(shape, StructLayout) or "data" not in shape.members:
        return False
    sideband = {"last", "user"}
    if isinstance(shape.members["data"], ArrayLayout):
        sideband.add("keep")
    return shape.members.keys() - {"data"} <= sideband


def _padded(value: Any, multiple: int, *, is_input: bool) -> Value:
    """Return ``value`` with bits on top, ignored or zero, that make it up to a ``multiple``."""
    spare = -len(Value.cast(value)) % multiple
    return Cat(value, Signal(spare) if is_input else Const(0, spare))


def _tensor_pins(payload: Any, is_input: bool) -> dict[str, Any]:
    pins = {f"t{name}": payload[name] for name, _ in payload.shape()}
    # TDATA is whole bytes, padded at the top, and TKEEP counts them.
    pins["tdata"] = _padded(payload.data, 8, is_input=is_input)
    if "tkeep" not in pins:
        return pins
    bits = len(Value.cast(payload.data[0]))
    if not is_input:
        pins["tkeep"] = regrouped(payload.keep, bits, 8)
    else:
        if bits % 8:
            raise ValueError(f"TKEEP cannot count {bits}-bit elements: use count or video framing")
        # A lane is there if its first byte is.
        pins["tkeep"] = Cat(Cat(keep, Signal(bits // 8 - 1)) for keep in payload.keep)
    return pins


def _stream(name: str, port: Any, is_input: bool, **payload: Any) -> Bus:
    bus = Bus(name, "interface:axis")
    bus.add(is_input, **payload, tvalid=port.valid)
    bus.add(not is_input, tready=port.ready)
    return bus


def _engine_buses(engine: Any) -> list[Bus]:
    control = Bus("s_axi", "interface:aximm", {"PROTOCOL": "AXI4LITE"})
    _add_channels(control, engine.control, is_slave=True, aw={"prot": 3}, ar={"prot": 3})

    bursts = {"MAX_BURST_LENGTH": MAX_BURST_BEATS, "SUPPORTS_NARROW_BURST": 0}
    # An interconnect sizes its queues from these; its default of 2 would throttle the engine.
    queues = {"NUM_READ_OUTSTANDING": 8, "NUM_WRITE_OUTSTANDING": 8}
    memory = Bus("m_axi", "interface:aximm", {"PROTOCOL": "AXI4", **bursts, **queues})
    request, reply = {"id": 1, "lock": 1, "qos": 4}, {"id": 1}
    _add_channels(memory, engine.memory, is_slave=False, aw=request, ar=request, b=reply, r=reply)

    irq = _signal_bus(
        "irq", "interrupt", "INTERRUPT", False, engine.interrupt, SENSITIVITY="LEVEL_HIGH"
    )
    cores = (_core_buses(f"core{number}", port) for number, port in enumerate(engine.cores))
    return [control, memory, irq, *chain(*cores)]


def _core_buses(name: str, port: Any) -> Iterator[Bus]:
    """Yield the engine's ports for one core. The m_ and s_ in their names are the engine's side."""
    yield _signal_bus(f"{name}_aresetn", "reset", "RST", False, ~port.reset, POLARITY="ACTIVE_LOW")
    if port.signature.members["i"].is_port:
        yield _plain_port(f"{name}_input", port.i, is_input=False)
        yield _plain_port(f"{name}_output", port.o, is_input=True)
    else:
        yield _stream(f"m_axis_{name}", port.i, False, **_tensor_pins(port.i.payload, False))
        yield _stream(f"s_axis_{name}", port.o, True, **_tensor_pins(port.o.payload, True))
    if "control" in port.signature.members:
        control = Bus(f"m_axi_{name}", "interface:aximm", {"PROTOCOL": "AXI4LITE"})
        _add_channels(control, port.control, is_slave=False, aw={"prot": 3}, ar={"prot": 3})
        yield control


def _add_channels(bus: Bus, port: Any, *, is_slave: bool, **absent: dict[str, int]) -> None:
    """Add five channels. ``absent`` gives the widths of pins that are ignored or always zero."""
    for name in ("aw", "w", "b", "ar", "r"):
        channel = getattr(port, name)
        is_response = name in ("b", "r")
        is_input = not is_slave if is_response else is_slave
        for role, _ in channel.payload.shape():
            bus.add(is_input, **{name + role: channel.payload[role]})
        for role, width in absent.get(name, {}).items():
            bus.add(is_input, **{name + role: Signal(width) if is_input else Const(0, width)})
        bus.add(is_input, **{name + "valid": channel.valid})
        bus.add(not is_input, **{name + "ready": channel.ready})
