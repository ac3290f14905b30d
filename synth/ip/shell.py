# amaranth: UnusedElaboratable=no
"""A component's ports, under the names and in the order that AXI users expect."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from amaranth import Cat, ClockDomain, Const, Elaboratable, Module, ResetSignal, Signal, Value
from amaranth.hdl._ir import PortDirection

from ...abi.parameters import MAX_BURST_BEATS
from ...hdl import Engine
from ...hdl.adapters.link import regrouped
from ...hdl.adapters.wrapper import input_ports, output_ports

COMMAND_WORD_BITS = 32


@dataclass(frozen=True)
class Pin:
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
    """Pins that Vivado shows as one interface of ``kind``; loose pins have no kind."""

    name: str
    kind: str | None
    parameters: dict[str, object] = field(default_factory=dict)
    pins: list[Pin] = field(default_factory=list)

    def add(self, is_input: bool, **inner: Any) -> None:
        for role, value in inner.items():
            self.pins.append(Pin(f"{self.name}_{role}", role.upper(), is_input, Value.cast(value)))


class Shell(Elaboratable):
    """``core`` behind flat ports. ``buses`` lists them; ``ports`` is for Amaranth's back ends."""

    def __init__(self, core: Any) -> None:
        self.core = core
        self._domain, self._resetn = ClockDomain("sync"), Signal()
        buses = _engine_buses(core) if isinstance(core, Engine) else _unit_buses(core)
        clocked = ":".join(bus.name for bus in buses if str(bus.kind).startswith("interface"))
        associations = {"ASSOCIATED_BUSIF": clocked, "ASSOCIATED_RESET": "aresetn"}
        self.buses = [
            _single("aclk", "clock", "CLK", True, self._domain.clk, **associations),
            _single("aresetn", "reset", "RST", True, self._resetn, POLARITY="ACTIVE_LOW"),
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
            m.d.comb += pin.inner.eq(outer) if pin.is_input else outer.eq(pin.inner)
        return m


def _single(
    name: str, kind: str, role: str, is_input: bool, inner: Value, **parameters: str
) -> Bus:
    return Bus(name, f"signal:{kind}", dict(parameters), [Pin(name, role, is_input, inner)])


def _unit_buses(core: Any) -> list[Bus]:
    buses = []
    if hasattr(core, "cmd"):
        command = Value.cast(core.cmd.payload)
        padding = Signal(-len(command) % COMMAND_WORD_BITS)
        buses.append(_stream("s_axis_cmd", core.cmd, True, tdata=Cat(command, padding)))
    for side, ports in ("s", input_ports(core)), ("m", output_ports(core)):
        for k, port in enumerate(ports):
            name = f"{side}_axis" if len(ports) == 1 else f"{side}{k:02}_axis"
            buses.append(
                _stream(name, port, side == "s", **_tensor_pins(port.payload, side == "s"))
            )
    return [*buses, Bus("status", None, pins=[Pin("status", "", False, Value.cast(core.status))])]


def _tensor_pins(payload: Any, is_input: bool) -> dict[str, Any]:
    pins = {f"t{name}": payload[name] for name, _ in payload.shape()}
    # TDATA is whole bytes, padded at the top, and TKEEP counts them.
    data, bits = Value.cast(payload.data), len(payload.data[0])
    spare = -len(data) % 8
    pins["tdata"] = Cat(data, Signal(spare) if is_input else Const(0, spare))
    if "tkeep" in pins and not is_input:
        pins["tkeep"] = regrouped(payload.keep, bits, 8)
    elif "tkeep" in pins:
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
    _add_channels(control, engine.control, True, aw={"prot": 3}, ar={"prot": 3})

    bursts = {"MAX_BURST_LENGTH": MAX_BURST_BEATS, "SUPPORTS_NARROW_BURST": 0}
    # An interconnect sizes its queues from these; its default of 2 would throttle the engine.
    queues = {"NUM_READ_OUTSTANDING": 8, "NUM_WRITE_OUTSTANDING": 8}
    memory = Bus("m_axi", "interface:aximm", {"PROTOCOL": "AXI4", **bursts, **queues})
    request, reply = {"id": 1, "lock": 1, "qos": 4}, {"id": 1}
    _add_channels(memory, engine.memory, False, aw=request, ar=request, b=reply, r=reply)

    irq = _single(
        "irq", "interrupt", "INTERRUPT", False, engine.interrupt, SENSITIVITY="LEVEL_HIGH"
    )
    return [control, memory, irq]


def _add_channels(bus: Bus, port: Any, is_slave: bool, **absent: dict[str, int]) -> None:
    """Add five channels. ``absent`` gives the widths of pins that are ignored or always zero."""
    for name in ("aw", "w", "b", "ar", "r"):
        channel, is_input = getattr(port, name), is_slave != (name in ("b", "r"))
        for role, _ in channel.payload.shape():
            bus.add(is_input, **{name + role: channel.payload[role]})
        for role, width in absent.get(name, {}).items():
            bus.add(is_input, **{name + role: Signal(width) if is_input else Const(0, width)})
        bus.add(is_input, **{name + "valid": channel.valid})
        bus.add(not is_input, **{name + "ready": channel.ready})
