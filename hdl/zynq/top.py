"""A whole Zynq design: the processing system and one engine."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from amaranth import ClockDomain, Elaboratable, Module, ResetInserter, Signal
from amaranth.lib import wiring

from ...abi.parameters import UNITS, require_choice
from ...abi.zynq import ZYNQ_FAMILIES
from ..cores.signature import CoreLike
from ..engine.with_cores import build_engine
from .bridge import ControlBridge
from .processor import BLOCKS, Processor

RESET_CYCLES = 16


class ZynqTop(Elaboratable):
    """The engine and ``cores`` on a ``"zynq7000"`` or ``"zynqmp"``, wired as ``abi.zynq`` says.

    It has no ports: the processor's pads are not the fabric's. Everything starts from the
    flip-flops' initial values, because a later reset would cut off open AXI transactions.

    Those values are released at no particular point of the clock, so nothing may be changing
    then. The engine rests until it is addressed, and so only the bridge is held in reset.
    """

    def __init__(
        self,
        family: str,
        *,
        inputs: int = 4,
        operators: Collection[str] = UNITS,
        cores: Sequence[CoreLike] = (),
    ) -> None:
        require_choice("family", family, ZYNQ_FAMILIES)
        self.processor = Processor(BLOCKS[family])
        self.engine = build_engine(
            data_width=ZYNQ_FAMILIES[family].data_width,
            address_width=ZYNQ_FAMILIES[family].address_width,
            inputs=inputs,
            operators=operators,
            cores=cores,
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.processor = processor = self.processor
        bridge = ControlBridge(processor.block.control)
        m.submodules.engine = engine = self.engine

        m.domains.sync = domain = ClockDomain(reset_less=True)
        m.d.comb += domain.clk.eq(processor.clock)
        # Start-up is not tied to the clock, so a counter could skip. A shift register cannot.
        resetting = Signal(RESET_CYCLES, init=2**RESET_CYCLES - 1)
        m.d.sync += resetting.eq(resetting >> 1)
        m.submodules.bridge = ResetInserter(resetting[0])(bridge)

        wiring.connect(m, processor.control, bridge.processor)
        wiring.connect(m, bridge.engine, engine.control)
        m.d.comb += processor.interrupt.eq(engine.interrupt)
        # IDs stay zero, which keeps all traffic in order. Bursts of 16 fit AXI3's narrower fields.
        for name in ("ar", "aw", "w"):
            _forward(m, getattr(engine.memory, name), getattr(processor.memory, name))
        for name in ("r", "b"):
            _forward(m, getattr(processor.memory, name), getattr(engine.memory, name))
        return m


def _forward(m: Module, source: Any, sink: Any) -> None:
    """Connect two streams by the fields that both have."""
    m.d.comb += [sink.valid.eq(source.valid), source.ready.eq(sink.ready)]
    for name in source.payload.shape().members:
        if name in sink.payload.shape().members:
            m.d.comb += sink.payload[name].eq(source.payload[name])
