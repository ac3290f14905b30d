"""Match a module's ports to what the engine gives a core and takes from it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...abi.cores import CoreParameters, CoreStream

Connections = dict[str, str | int]
"""By port: a constant, or the path of a signal in ``core_signature``, such as ``i.p.data``."""

RESET, RESET_N = "reset", "reset_n"

_ALL_ONES = -1
_WORD_BITS = 32


@dataclass(frozen=True)
class PortNames:
    """The keys of a description that name ports, or their prefixes."""

    input: str
    output: str
    control: str = ""
    clock: tuple[str, ...] = ()
    reset: tuple[str, ...] = ()
    reset_n: tuple[str, ...] = ()
    tie: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.tie.items():
            if not isinstance(value, int):
                raise ValueError(f"tie.{name} must be an integer, not {value!r}")


def match_ports(ports: Mapping[str, Any], names: PortNames, core: CoreParameters) -> Connections:
    """``ports`` are as Yosys lists them. Raise ``ValueError`` unless each input finds a driver."""
    matcher = _Matcher(ports)
    for key in "clock", RESET, RESET_N:
        for name in getattr(names, key):
            matcher.connect(key, name, "input", key, widths=[1])
    if core.latency is None:
        _match_streams(matcher, names, core)
    else:
        matcher.connect_data("input", names.input, "i", core.input)
        matcher.connect_data("output", names.output, "o", core.output)
    if names.control:
        _match_control(matcher, names.control)

    for name, value in names.tie.items():
        matcher.connect("tie", name, "input", int(value))
        width = len(ports[name]["bits"])
        lowest_signed, highest_unsigned = -(1 << width) // 2, (1 << width) - 1
        if not lowest_signed <= value <= highest_unsigned:
            raise ValueError(f"tie.{name} is {value}, which does not fit the port's {width} bits")
    connections = matcher.optional | matcher.required
    if undriven := [name for name in matcher.ports_of("input") if name not in connections]:
        raise ValueError(
            f"nothing drives the input {', '.join(undriven)}; name it as a clock or reset, "
            f"or give it a constant, as in tie = {{ {undriven[0]} = 0 }}"
        )
    return {name: role for name, role in connections.items() if role != "clock"}


def _match_streams(matcher: _Matcher, names: PortNames, core: CoreParameters) -> None:
    for side, opposite, member in ("input", "output", "i"), ("output", "input", "o"):
        prefix, key = getattr(names, side), f"{side}.port"
        data, valid, ready = (matcher.find(key, prefix, s) for s in ("tdata", "tvalid", "tready"))
        matcher.connect_data(side, data, f"{member}.p.data", getattr(core, side))
        matcher.connect(key, valid, side, f"{member}.valid", widths=[1])
        matcher.connect(key, ready, opposite, f"{member}.ready", widths=[1])
    matcher.connect_optional(
        names.input, "input", tlast="i.p.last", tkeep=_ALL_ONES, tstrb=_ALL_ONES
    )


def _match_control(matcher: _Matcher, prefix: str) -> None:
    def connect(suffix: str, direction: str, role: str, *widths: int) -> None:
        name = matcher.find("control", prefix, suffix)
        matcher.connect("control", name, direction, f"control.{role}", widths)

    for channel in "aw", "w", "b", "ar", "r":
        forward, backward = ("output", "input") if channel in ("b", "r") else ("input", "output")
        connect(f"{channel}valid", forward, f"{channel}.valid", 1)
        connect(f"{channel}ready", backward, f"{channel}.ready", 1)
    connect("awaddr", "input", "aw.p.addr")
    connect("araddr", "input", "ar.p.addr")
    connect("wdata", "input", "w.p.data", _WORD_BITS)
    connect("rdata", "output", "r.p.data", _WORD_BITS)
    matcher.connect_optional(prefix, "input", wstrb="control.w.p.strb", awprot=0, arprot=0)
    matcher.connect_optional(prefix, "output", bresp="control.b.p.resp", rresp="control.r.p.resp")


class _Matcher:
    """Gives each port its role. In its methods, ``key`` is the description's, for messages."""

    def __init__(self, ports: Mapping[str, Any]) -> None:
        self._ports = ports
        self.required: Connections = {}
        self.optional: Connections = {}

    def ports_of(self, direction: str) -> list[str]:
        return [name for name, port in self._ports.items() if port["direction"] == direction]

    def find(self, key: str, prefix: str, suffix: str) -> str:
        name = self._with_suffix(prefix, suffix)
        if name is None:
            raise self._missing(key, f"{prefix}_{suffix}")
        return name

    def connect_optional(self, prefix: str, direction: str, **roles: str | int) -> None:
        """Connect those of the suffixes that the module has."""
        for suffix, role in roles.items():
            name = self._with_suffix(prefix, suffix)
            if name is not None and name in self.ports_of(direction):
                self.optional[name] = role

    def connect(
        self, key: str, name: str, direction: str, role: str | int, widths: Collection[int] = ()
    ) -> None:
        if name not in self._ports:
            raise self._missing(key, name)
        actual, width = self._ports[name]["direction"], len(self._ports[name]["bits"])
        if actual != direction:
            raise ValueError(f"{key} needs {name} to be an {direction}, but it is an {actual}")
        if widths and width not in widths:
            raise ValueError(f"{key} needs {name} to have a width of {min(widths)}, not {width}")
        if name in self.required:
            raise ValueError(f"{key} names the port {name}, which already has another use")
        self.required[name] = role

    def connect_data(self, side: str, name: str, role: str, stream: CoreStream) -> None:
        self.connect(f"{side}.port", name, side, role)
        width = len(self._ports[name]["bits"])
        if width not in (stream.beat_bits, stream.tdata_bits):
            padded = f", or {stream.tdata_bits} with padding" if stream.beat_bits % 8 else ""
            raise ValueError(
                f"{name} has {width} bits, but [{side}] describes {stream.per_beat} of "
                f"{stream.type} in a beat, which is {stream.beat_bits}{padded}"
            )

    def _with_suffix(self, prefix: str, suffix: str) -> str | None:
        for name in self._ports:
            if name.startswith(prefix) and name[len(prefix) :].lower() in (suffix, f"_{suffix}"):
                return name
        return None

    def _missing(self, key: str, name: str) -> ValueError:
        return ValueError(f"{key} needs a port {name}, but the ports are {', '.join(self._ports)}")
