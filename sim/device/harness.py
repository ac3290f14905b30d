"""The engine with the plain pins that both simulators drive."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import IntFlag
from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...abi.layout import Field, Layout
from ...abi.registers import CONTROL_ADDRESS_BITS
from ...hdl.engine.with_cores import build_engine
from ...synth.cores import Core

REQUEST = Layout(
    Field("ar", 1, "ARVALID"),
    Field("aw", 1, "AWVALID"),
    Field("w", 1, "WVALID"),
    Field("address", CONTROL_ADDRESS_BITS, "ARADDR and AWADDR"),
    Field("data", 32, "WDATA"),
)
"""What the host drives on the control port. It is always ready for an answer."""

ANSWER = Layout(
    Field("ar", 1, "ARREADY"),
    Field("aw", 1, "AWREADY"),
    Field("w", 1, "WREADY"),
    Field("r", 1, "RVALID"),
    Field("b", 1, "BVALID"),
    Field("data", 32, "RDATA"),
)


class Activity(IntFlag):
    """What happened in a cycle."""

    INTERRUPT = 1
    FETCH = 2
    """A descriptor word was read."""
    READ = 4
    """A word of data was read."""
    WRITE = 8
    READ_STEP = 16
    WRITE_STEP = 32
    BURST = 64
    """A burst was requested, or a write answered."""
    CORE = 128
    """A core took or gave a beat."""


class Harness(wiring.Component):
    """The memory port's pins have their AXI names, such as ``araddr``."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        pins = {name: flow(len(value)) for name, flow, value in self._memory_pins()}
        host = {"request": In(REQUEST.width), "answer": Out(ANSWER.width)}
        super().__init__({**host, "activity": Out(len(Activity)), **pins})

    def pin(self, name: str) -> Signal:
        return getattr(self, name)

    def _memory_pins(self) -> Iterator[tuple[str, Any, Any]]:
        for name in "ar", "r", "aw", "w", "b":
            channel = getattr(self._engine.memory, name)
            forward, backward = (In, Out) if name in ("r", "b") else (Out, In)
            yield f"{name}valid", forward, channel.valid
            yield f"{name}ready", backward, channel.ready
            for field, _ in channel.payload.shape():
                yield name + field, forward, channel.payload[field]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = engine = self._engine
        for name, flow, value in self._memory_pins():
            m.d.comb += self.pin(name).eq(value) if flow is Out else value.eq(self.pin(name))

        ar, aw, w, r, b = (getattr(engine.control, name) for name in ("ar", "aw", "w", "r", "b"))
        m.d.comb += [
            Cat(ar.valid, aw.valid, w.valid, ar.p.addr, w.p.data).eq(self.pin("request")),
            aw.p.addr.eq(ar.p.addr),
            w.p.strb.eq(-1),
            r.ready.eq(1),
            b.ready.eq(1),
            self.pin("answer").eq(Cat(ar.ready, aw.ready, w.ready, r.valid, b.valid, r.p.data)),
        ]

        def moves(channel: str) -> Any:
            return self.pin(f"{channel}valid") & self.pin(f"{channel}ready")

        # The trace describes a read beat as it leaves the engine's input register.
        held = Signal()
        with m.If(self.pin("rready")):
            m.d.sync += held.eq(self.pin("rvalid"))
        activity = {
            Activity.INTERRUPT: engine.interrupt,
            Activity.FETCH: engine.trace.fetch,
            Activity.READ: held & self.pin("rready") & ~engine.trace.fetch,
            Activity.WRITE: moves("w"),
            Activity.READ_STEP: engine.trace.read_step,
            Activity.WRITE_STEP: engine.trace.write_step,
            Activity.BURST: moves("ar") | moves("aw") | moves("b"),
            Activity.CORE: engine.trace.core,
        }
        m.d.comb += self.pin("activity").eq(Cat(*(activity[flag] for flag in Activity)))
        return m


def engine_harness(*, cores: Sequence[Mapping[str, Any]] = (), **parameters: Any) -> Harness:
    """``cores`` are as ``Core.as_dict`` gives them."""
    return Harness(build_engine(cores=[*map(Core.from_dict, cores)], **parameters))
