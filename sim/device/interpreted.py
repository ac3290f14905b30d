"""The harness in Amaranth's simulator."""

from __future__ import annotations

from contextlib import ExitStack, closing
from typing import Any

from amaranth.hdl import Cat, ClockDomain, Module
from amaranth.sim import Simulator, SimulatorContext

from ..bench.streams import CLOCK_PERIOD
from ..waveform import Waveform
from .harness import Harness
from .machine import Machine, Stretch
from .memory import AxiRequest, Conditions, MasterPins, MemoryModel, SlavePins, WriteBeat

_CHANNELS: dict[str, Any] = {"ar": AxiRequest, "aw": AxiRequest, "w": WriteBeat}


class InterpretedMachine(Machine):
    name = "amaranth"
    stride = 16
    abort_timeout = 20.0

    def __init__(self, harness: Harness, memory: MemoryModel, vcd: str | None) -> None:
        top = Module()
        top.domains.sync = domain = ClockDomain()
        top.submodules.harness = harness
        self._memory = memory
        self._inputs: list[Any] = [domain.rst, *map(harness.pin, ("request", *SlavePins._fields))]
        outputs = ["activity", "answer", "rready", "bready"]
        for channel, beat in _CHANNELS.items():
            outputs += [channel + field for field in ("valid", *beat._fields)]
        self._outputs: dict[str, Any] = {name: harness.pin(name) for name in outputs}
        self._driven: tuple[int, ...] = ()
        self._sampled: dict[str, int] = {}

        self._simulator = Simulator(top)
        self._simulator.add_clock(CLOCK_PERIOD)
        self._simulator.add_testbench(self._serve)
        self._files = ExitStack()
        if vcd is not None:
            self.waveform = self._files.enter_context(closing(Waveform(vcd)))
            self._files.enter_context(self._simulator.write_vcd(self.waveform))

    async def _serve(self, ctx: SimulatorContext) -> None:
        """Drive the inputs, sample the outputs at the edge, then yield for half a cycle."""
        before = (0,) * len(self._inputs)
        while True:
            changed, bits, width = [], 0, 0
            for signal, old, new in zip(self._inputs, before, self._driven):
                if new != old:
                    changed.append(signal)
                    bits |= new << width
                    width += len(signal)
            if changed:
                ctx.set(Cat(*changed), bits)
            before = self._driven
            values = await ctx.tick("sync").sample(*self._outputs.values())
            self._sampled = dict(zip(self._outputs, values[2:]))
            await ctx.delay(CLOCK_PERIOD / 2)

    def run(self, cycles: int, *, request: int = 0, reset: bool = False, until: int = 0) -> Stretch:
        activity = bytearray()
        for _ in range(cycles):
            self._driven, self._sampled = (reset, request, *self._memory.pins), {}
            while not self._sampled:
                self._simulator.advance()
            self._memory.clock(self._master(), reset)
            activity.append(self._sampled["activity"])
            if activity[-1] & until:
                break
        return Stretch(bytes(activity), self._sampled["answer"], self._memory.open_bursts)

    def _master(self) -> MasterPins:
        pins = self._sampled
        ar, aw, w = (
            beat(*(pins[name + field] for field in beat._fields)) if pins[f"{name}valid"] else None
            for name, beat in _CHANNELS.items()
        )
        return MasterPins(ar, aw, w, pins["rready"], pins["bready"])

    def configure(self, conditions: Conditions) -> None:
        self._memory.configure(conditions)

    def close(self) -> None:
        self._files.close()
