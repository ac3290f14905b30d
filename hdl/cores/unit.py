"""The unit that streams through users' cores."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, ResetInserter, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi import registers
from ...abi.commands import STREAM_COMMAND
from ...abi.parameters import EngineParameters
from ...abi.registers import Fault
from ..parts.fifo import SkidBuffer
from ..parts.internals import expose
from ..parts.layouts import Feed, feed, struct
from ..parts.logic import choose
from ..parts.stage import assign, carry, stage
from .packing import result_stream, word_layout
from .port import CorePort
from .resets import OpenSteps, ResetTimer
from .signature import core_signature
from .window import OUTCOME, WRITES, RegisterWindow


def step_signature(engine: EngineParameters) -> wiring.Signature:
    """Return the unit's ports as the switchyard sees them.

    ``cmd``, ``i`` and ``o`` are those of any unit. ``moving`` says that a core works or is still
    within its time. ``finished`` pulses when any unit has ended a step.
    """
    return wiring.Signature(
        {
            "cmd": Out(stream.Signature(struct(STREAM_COMMAND))),
            "i": Out(stream.Signature(word_layout(engine.word_bytes))),
            "o": In(result_stream(engine.word_bytes)),
            "moving": In(1),
            "finished": Out(1),
        }
    )


REGISTER_PORT = wiring.Signature(
    {"writes": Out(WRITES), "status": In(struct(registers.CORE_STATUS.layout)), "data": In(32)}
)
"""CORE_ACCESS, CORE_DATA and CORE_STATUS, as the control port sees them."""


class Dispatcher(wiring.Component):
    """Give each step to the core that its command names by digest.

    ``steps``: the ``cmd``, ``i`` and ``o`` of ``step_signature``.
    ``recovering``: in, a bit for each core that cannot start yet.
    ``start``, ``samples``: out, a pulse in that core's bit, and the size of its batch.
    ``packets``: out, a feed of words for each core.
    ``results``: in, a stream of words from each core.
    ``unknown``: out, the command names no core. It is never taken.

    Latency: three clocks to ``start``, and one each way. Throughput: a word per clock each way.
    """

    steps: Any
    recovering: Signal
    start: Signal
    samples: Signal
    packets: list[Feed]
    results: list[stream.Interface]
    unknown: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._digests = [core.digest for core in engine.cores]
        count = len(engine.cores)
        members = step_signature(engine).members
        super().__init__(
            {
                "steps": In(wiring.Signature({name: members[name] for name in ("cmd", "i", "o")})),
                "recovering": In(count),
                "start": Out(count),
                "samples": Out(struct(STREAM_COMMAND)["samples"].shape),
                "packets": Out(feed(word_layout(engine.word_bytes))).array(count),
                "results": In(result_stream(engine.word_bytes)).array(count),
                "unknown": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        cmd, i = self.steps.cmd, self.steps.i
        named = stage(
            m,
            "named",
            cmd.valid & ~cmd.ready,
            advance=1,
            cores=Cat(cmd.payload.digest == digest for digest in self._digests),
        )
        accepting = named.valid & ~cmd.ready & (named.cores & ~self.recovering).any()
        m.d.sync += [cmd.ready.eq(accepting), self.unknown.eq(named.valid & ~named.cores.any())]
        m.d.comb += self.samples.eq(cmd.payload.samples)

        current, reading = Signal(range(len(self._digests))), Signal()
        still_reading = reading & ~(i.valid & i.ready & i.payload.last)
        # The switchyard combines every unit's `ready` within a clock, so this is a register.
        room = choose(current, [packet.room for packet in self.packets])
        m.d.sync += [reading.eq(cmd.ready | still_reading), i.ready.eq(still_reading & room)]
        word = stage(m, "word", i.valid & i.ready, advance=1, payload=i.payload)

        m.submodules.skid = skid = SkidBuffer(self.steps.o.payload.shape())
        wiring.connect(m, skid.o, wiring.flipped(self.steps.o))
        for number, (packet, result) in enumerate(zip(self.packets, self.results)):
            m.d.sync += self.start[number].eq(accepting & named.cores[number])
            with m.If(self.start[number]):
                m.d.sync += current.eq(number)
            m.d.comb += assign(packet, valid=word.valid & (current == number), payload=word.payload)
            m.d.comb += result.ready.eq(skid.i.ready)
        # Only a core that has been started has a result.
        m.d.comb += [
            skid.i.valid.eq(Cat(result.valid for result in self.results).any()),
            skid.i.payload.eq(choose(current, [result.payload for result in self.results])),
        ]
        return m


class StreamUnit(wiring.Component):
    """Run steps on users' cores, and reset a core that a fault has left in an unknown state.

    The engine's other units are reset between runs. This one is not, since a core and its early
    beats outlive a run. A core is reset when a run ends before its step has retired, or when it
    leaves a register access unanswered.

    A step that fails stops moving. The engine's watchdog then ends the run, once all earlier
    steps are complete.

    ``steps``: the switchyard's side: see ``step_signature``.
    ``registers``: the control port's side: see ``REGISTER_PORT``.
    ``clear``: in, high between runs.
    ``retired``: in, pulses when a step's last write has been answered.
    ``stall_cause``: out, the fault that the watchdog is to report.
    ``moved``: out, for simulators: some core takes or gives a beat in this clock.
    ``core0`` and so on: a port for each core. The attribute ``cores`` lists them.

    Latency: the core's and about 15 clocks. Throughput: a word and a beat per clock each way.
    """

    steps: Any
    registers: Any
    clear: Signal
    retired: Signal
    stall_cause: Signal
    moved: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        pins = {f"core{n}": In(core_signature(core)) for n, core in enumerate(engine.cores)}
        super().__init__(
            {
                "steps": In(step_signature(engine)),
                "registers": In(REGISTER_PORT),
                "clear": In(1),
                "retired": In(1),
                "stall_cause": Out(range(max(Fault) + 1), init=Fault.STALLED),
                "moved": Out(1),
                **pins,
            }
        )
        self.cores = [getattr(self, name) for name in pins]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        dispatcher, steps = Dispatcher(self._engine), OpenSteps(len(self.cores))
        m.submodules.dispatcher = ResetInserter(self.clear)(dispatcher)
        m.submodules.open_steps = ResetInserter(self.clear)(steps)
        for name in "cmd", "i", "o":
            outer = wiring.flipped(getattr(self.steps, name))
            wiring.connect(m, outer, getattr(dispatcher.steps, name))
        m.d.comb += assign(
            steps, started=dispatcher.start, finished=self.steps.finished, retired=self.retired
        )

        # A command may be taken in the very clock in which the run ends.
        touched = (steps.open | dispatcher.start) & self.clear.replicate(len(self.cores))
        hung = self._add_window(m, dispatcher.recovering)
        ports = [
            self._add_port(m, number, dispatcher, reset=touched[number] | hung[number])
            for number in range(len(self.cores))
        ]
        m.d.comb += self.steps.moving.eq(Cat(port.working for port in ports).any())
        m.d.comb += self.moved.eq(Cat(port.moved for port in ports).any())

        timed_out = Cat(port.timed_out for port in ports)
        with m.If(timed_out.any()):
            m.d.sync += self.stall_cause.eq(Fault.TIMEOUT)
        with m.Elif(Cat(port.misframed for port in ports).any()):
            m.d.sync += self.stall_cause.eq(Fault.PACKET)
        with m.Elif(dispatcher.unknown):
            m.d.sync += self.stall_cause.eq(Fault.DESCRIPTOR)
        with m.Else():
            m.d.sync += self.stall_cause.eq(Fault.STALLED)

        # CORE_STATUS says which cores timed out and which were reset. Both masks take their values
        # in the first clock after a run, and keep them.
        was_clear, masks = Signal(init=1), Signal(data.ArrayLayout(len(ports), 2))
        m.d.sync += was_clear.eq(self.clear)
        with m.If(~was_clear):
            m.d.sync += masks.eq(Cat(timed_out, touched))
        m.d.comb += assign(self.registers.status, timed_out=masks[0], reset=masks[1])
        expose(self, dispatcher=dispatcher, ports=ports)
        return m

    def _add_port(self, m: Module, number: int, dispatcher: Dispatcher, reset: Any) -> CorePort:
        """Add the port of core ``number``. A pulse on ``reset`` resets both port and core."""
        core, pins = self._engine.cores[number], self.cores[number]
        m.submodules[f"reset{number}"] = timer = ResetTimer()
        port = CorePort(core, word_bytes=self._engine.word_bytes)
        m.submodules[f"port{number}"] = ResetInserter(timer.reset)(port)
        m.d.comb += [
            timer.request.eq(reset),
            pins.reset.eq(timer.reset),
            dispatcher.recovering[number].eq(timer.recovering),
            *assign(port, start=dispatcher.start[number], samples=dispatcher.samples),
        ]
        wiring.connect(m, dispatcher.packets[number], port.i)
        wiring.connect(m, port.o, dispatcher.results[number])
        if core.latency is None:
            wiring.connect(m, port.to_core, wiring.flipped(pins.i))
            wiring.connect(m, wiring.flipped(pins.o), port.from_core)
        else:
            m.d.comb += [pins.i.eq(port.to_core), port.from_core.eq(pins.o)]
        return port

    def _add_window(self, m: Module, recovering: Signal) -> Signal:
        """Add the register window; return which cores leave an access unanswered in this clock."""
        cores = self._engine.cores
        if not any(core.control for core in cores):
            m.d.comb += self.registers.status.refused.eq(1)
            return Signal(len(cores))
        m.submodules.window = window = RegisterWindow(cores)
        m.d.comb += [
            *assign(window, writes=self.registers.writes, recovering=recovering),
            *assign(self.registers.status, **carry(window.outcome, *OUTCOME.members)),
            self.registers.data.eq(window.data),
        ]
        for core, bus, pins in zip(cores, window.buses, self.cores):
            if core.control:
                wiring.connect(m, bus, wiring.flipped(pins.control))
        return window.hung
