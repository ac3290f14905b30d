"""A user's core with its logic, from a description or from an Amaranth component."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from operator import attrgetter
from typing import Any

from amaranth.hdl import Const, Module, Signal
from amaranth.lib import wiring

from ...abi.cores import MAX_CORES, CoreParameters
from ...hdl.cores.signature import core_signature
from . import reading
from .components import with_verilog_ports
from .description import mistakes_in, read_description, read_stream, sha256_of
from .imported import rebuild
from .latency import require_latency
from .netlist import Netlist, to_netlist
from .ports import RESET_N, Connections, match_ports


@dataclass(frozen=True)
class Core:
    """What simulators and builds take. It is plain data, and no longer needs its files."""

    parameters: CoreParameters
    netlist: Netlist = field(repr=False)
    connections: Connections = field(repr=False)

    @classmethod
    def from_description(cls, path: str | os.PathLike[str]) -> Core:
        """A mistake raises ``ValueError``, with one line that names the file and the cause."""
        described = read_description(path)
        parameters, names, copies = described.parameters, described.ports, described.copies
        with mistakes_in(described.path):
            module = reading.read_verilog(described.sources, copies)
            connections = match_ports(module["ports"], names, parameters)
            resets = names.reset + names.reset_n
            netlist = to_netlist(module, names.clock, resets, copies.with_real_paths)
            if parameters.latency is not None:
                require_latency(netlist, names.input, names.output, parameters.latency)
        if not copies.complete:
            # Some files that the sources read were not hashed, so hash the logic that they gave.
            logic = netlist["gates"], netlist["registers"]
            contents = [memory["words"] for memory in netlist["memories"]]
            digest = sha256_of(parameters.sources_sha256, logic, contents)
            parameters = replace(parameters, sources_sha256=digest)
        return cls(parameters, netlist, connections)

    @classmethod
    def from_component(
        cls,
        component: wiring.Component,
        *,
        input: Mapping[str, Any],
        output: Mapping[str, Any],
        name: str | None = None,
        **options: Any,
    ) -> Core:
        """Make a core of a component with streams ``i`` and ``o``, and perhaps a ``control``.

        ``input``, ``output`` and the ``options`` (``timeout_clocks``, ``latency``) are as in a
        description, without ``port``. The name defaults to the class's, in lower case.
        """
        if unknown := sorted(options.keys() - {"timeout_clocks", "latency"}):
            raise TypeError(f"there is no option {unknown[0]!r}, only timeout_clocks and latency")
        input_keys = dict(input)
        if "last" in input_keys:
            options["last"] = input_keys.pop("last")
        rtlil, names = with_verilog_ports(component, handshake=options.get("latency") is None)
        parameters = CoreParameters(
            name=type(component).__name__.lower() if name is None else name,
            input=read_stream("input", input_keys),
            output=read_stream("output", output),
            sources_sha256=sha256_of(rtlil),
            control=bool(names.control),
            **options,
        )
        with mistakes_in(type(component).__name__):
            module = reading.read_rtlil(rtlil)
            connections = match_ports(module["ports"], names, parameters)
            netlist = to_netlist(module, names.clock, names.reset)
            if parameters.latency is not None:
                require_latency(netlist, names.input, names.output, parameters.latency)
        return cls(parameters, netlist, connections)

    def component(self) -> wiring.Component:
        """Return new logic, with the ports of ``hdl.cores.signature.core_signature``."""
        return _CoreLogic(self)

    def as_dict(self) -> dict[str, Any]:
        """Return values that JSON can hold, for :meth:`from_dict` in another process."""
        return {**vars(self), "parameters": asdict(self.parameters)}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Core:
        return cls(**{**values, "parameters": CoreParameters.from_dict(values["parameters"])})


def load_cores(items: Iterable[Core | str | os.PathLike[str]]) -> tuple[Core, ...]:
    """Return the cores of one design. An item is a ``Core``, or the path of a description."""
    if isinstance(items, str | os.PathLike) or not isinstance(items, Iterable):
        raise TypeError(f"cores must be a list, such as ['net.toml'], not {items!r}")
    items = list(items)
    if len(items) > MAX_CORES:
        raise ValueError(f"a design has room for {MAX_CORES} cores, not {len(items)}")
    cores: dict[str, Core] = {}
    for item in items:
        if not isinstance(item, Core | str | os.PathLike):
            raise TypeError(
                "a core must be the path of a description, or what Core.from_component makes "
                f"of an Amaranth component, not {type(item).__name__}"
            )
        core = item if isinstance(item, Core) else Core.from_description(item)
        name = core.parameters.name
        if name in cores:
            where = "" if isinstance(item, Core) else f"{item}: "
            raise ValueError(f"{where}another core is called {name!r}; give this one a name")
        cores[name] = core
    return tuple(cores.values())


class _CoreLogic(wiring.Component):
    reset: Signal

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(core_signature(core.parameters))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        netlist, connections = self._core.netlist, self._core.connections

        def signal(role: str | int) -> Any:
            if isinstance(role, int):
                return Const(role)
            return ~self.reset if role == RESET_N else attrgetter(role)(self)

        inputs = {name: signal(connections[name]) for name in netlist["inputs"]}
        for name, value in rebuild(m, netlist, inputs).items():
            if name in connections:
                m.d.comb += signal(connections[name]).eq(value)
        return m
