"""The engine with users' cores on its ports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring

from ..cores.signature import CoreLike
from .engine import Engine


class EngineWithCores(wiring.Component):
    """Join ``engine`` to the ``cores`` that it was built for, as submodules ``core0`` and so on.

    ``control``, ``memory``, ``interrupt``: the ports of ``Engine``, whose attributes ``parameters``
        and ``trace`` it also has.

    It adds no logic, so latency and throughput are the engine's.
    """

    control: Any
    memory: Any
    interrupt: Signal

    def __init__(self, engine: Engine, cores: Sequence[CoreLike]) -> None:
        self._engine, self._cores = engine, cores
        self.parameters, self.trace = engine.parameters, engine.trace
        ports = engine.signature.members
        super().__init__({name: ports[name] for name in ("control", "memory", "interrupt")})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = engine = self._engine
        wiring.connect(m, wiring.flipped(self.control), engine.control)
        wiring.connect(m, engine.memory, wiring.flipped(self.memory))
        m.d.comb += self.interrupt.eq(engine.interrupt)
        for number, (port, core) in enumerate(zip(engine.cores, self._cores, strict=True)):
            m.submodules[f"core{number}"] = component = core.component()
            wiring.connect(m, port, component)
        return m


def build_engine(*, cores: Sequence[CoreLike] = (), **options: Any) -> Engine | EngineWithCores:
    """Return an ``Engine`` of ``options``, joined to ``cores`` if there are any."""
    engine = Engine(cores=[core.parameters for core in cores], **options)
    return EngineWithCores(engine, cores) if cores else engine
