"""Drive and check any ``amaranth.lib.stream`` ports in Amaranth's simulator."""

from __future__ import annotations

import os
import random
from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing
from typing import Any

from amaranth.hdl import (
    Cat,
    ClockDomain,
    Const,
    Fragment,
    Instance,
    Module,
    ShapeCastable,
    Signal,
    Value,
    ValueLike,
)
from amaranth.sim import Simulator, SimulatorContext

from ...abi import Word
from ..errors import CycleLimitError, ProtocolError
from ..options import require_probability
from ..waveform import Waveform

__all__ = ["Monitor", "StreamBench"]

CLOCK_PERIOD = 1e-8

Testbench = Callable[[SimulatorContext], Coroutine[Any, Any, None]]


class Monitor:
    """Records a stream's beats, and checks that a stalled beat stays put.

    ``bits[n]`` is the payload of beat n as an integer, and ``cycles[n]`` is when it was taken.
    """

    def __init__(self, port: Any, name: str) -> None:
        self.name = name
        self.bits: list[int] = []
        self.cycles: list[int] = []
        self._port = port
        self._payload = Value.cast(port.payload).as_unsigned()
        self._stalled: int | None = None

    @property
    def payloads(self) -> list[Any]:
        """The beats in the payload's own shape, so that a struct has its fields."""
        shape = self._port.payload.shape()
        if isinstance(shape, ShapeCastable):
            return [shape.from_bits(bits) for bits in self.bits]
        return [Const(bits, shape).value for bits in self.bits]

    def _drive(self) -> list[tuple[Value, int]]:
        return []

    def _missing(self) -> str | None:
        """Say what keeps the bench from finishing, if anything does."""
        return None

    def _observe(self, cycle: int, valid: int, ready: int, payload: int) -> None:
        if self._stalled is not None and (not valid or payload != self._stalled):
            breach = "changed its payload" if valid else "dropped valid"
            raise ProtocolError(f"{self.name} {breach} in cycle {cycle} while it was stalled")
        self._stalled = payload if valid and not ready else None
        if valid and ready:
            self.bits.append(payload)
            self.cycles.append(cycle)


class _Source(Monitor):
    def __init__(
        self, port: Any, name: str, payloads: Iterable[Any], stall: float, rng: random.Random
    ) -> None:
        super().__init__(port, name)
        self._queue = [self._pack(payload) for payload in payloads]
        self._stall, self._rng = stall, rng
        self._junk = rng.getrandbits(len(self._payload))

    def _pack(self, payload: Any) -> int:
        shape = self._port.payload.shape()
        if isinstance(shape, ShapeCastable) and not isinstance(payload, int | Word):
            payload = Const.cast(shape.const(payload)).value
        bits, width = int(payload), len(self._payload)
        lowest = -(2**width) // 2
        if not lowest <= bits < 2**width:
            raise ValueError(f"{bits:#x} does not fit the {width} bits of {self.name}")
        return bits % (1 << width)

    def _drive(self) -> list[tuple[Value, int]]:
        sent = len(self.bits)
        valid = self._stalled is not None or (
            sent < len(self._queue) and self._rng.random() >= self._stall
        )
        # Junk between beats shows up logic that uses a payload without valid.
        payload = self._queue[sent] if valid else self._junk
        return [(self._port.valid, valid), (Value.cast(self._port.payload), payload)]

    def _missing(self) -> str | None:
        if len(self.bits) < len(self._queue):
            return f"{self.name} has taken {len(self.bits):,} of {len(self._queue):,} beats"
        return None


class _Sink(Monitor):
    def __init__(
        self, port: Any, name: str, beats: int, packets: int, stall: float, rng: random.Random
    ) -> None:
        super().__init__(port, name)
        self._beats, self._packets, self._ended = beats, packets, 0
        self._last = port.payload.shape()["last"].offset if packets else None
        self._stall, self._rng = stall, rng
        self._waits_for_valid = False

    def _drive(self) -> list[tuple[Value, int]]:
        if self._waits_for_valid and self._stalled is None:
            return [(self._port.ready, 0)]
        return [(self._port.ready, self._rng.random() >= self._stall)]

    def _observe(self, cycle: int, valid: int, ready: int, payload: int) -> None:
        super()._observe(cycle, valid, ready, payload)
        if valid and ready:
            if self._last is not None and (payload >> self._last) & 1:
                self._ended += 1
            # A receiver may wait for valid, which hangs a transmitter that waits for ready.
            self._waits_for_valid = self._rng.random() < self._stall / 4

    def _missing(self) -> str | None:
        if len(self.bits) < self._beats:
            return f"{self.name} has sent {len(self.bits):,} of {self._beats:,} beats"
        if self._ended < self._packets:
            return (
                f"{self.name} has ended {self._ended:,} of {self._packets:,} packets "
                f"in {len(self.bits):,} beats"
            )
        return None


class StreamBench:
    """A design in the ``sync`` domain, with sources and sinks on its streams.

    Each port stalls with probability ``stall`` in each cycle, reproducibly for a given ``seed``.
    Cycles count from 0, the cycle in which a source that does not stall offers its first beat.
    """

    def __init__(self, design: Any, *, stall: float = 0.0, seed: int = 0) -> None:
        require_probability("stall", stall)
        self._design, self._stall, self._seed = design, stall, seed
        self._monitors: list[Monitor] = []
        self._probes: list[tuple[Value, list[int]]] = []

    def source(
        self, port: Any, payloads: Iterable[Any], *, stall: float | None = None, name: str = ""
    ) -> Monitor:
        """Send ``payloads``: integers, command words, or dicts and lists that fit the layout."""
        source = _Source(port, name or _name(port), payloads, *self._stalls(stall))
        self._monitors.append(source)
        return source

    def sink(
        self,
        port: Any,
        *,
        beats: int = 0,
        packets: int = 0,
        stall: float | None = None,
        name: str = "",
    ) -> Monitor:
        """Take every beat. The run lasts until ``beats`` have come, ``packets`` with ``last``."""
        sink = _Sink(port, name or _name(port), beats, packets, *self._stalls(stall))
        self._monitors.append(sink)
        return sink

    def monitor(self, port: Any, *, name: str = "") -> Monitor:
        """Record and check a stream whose two ends are driven by others."""
        self._monitors.append(Monitor(port, name or _name(port)))
        return self._monitors[-1]

    def probe(self, value: ValueLike) -> list[int]:
        """Return a list that the run fills with ``value`` in each cycle."""
        self._probes.append((Value.cast(value), []))
        return self._probes[-1][1]

    def run(
        self,
        *testbenches: Testbench,
        max_cycles: int = 100_000,
        linger: int = 32,
        vcd: str | os.PathLike[str] | None = None,
    ) -> None:
        """Run until every port is satisfied, then ``linger`` cycles more to catch stray beats.

        ``testbenches`` run in the background, to drive whatever is not a stream.
        """
        top = Module()
        top.domains.sync = ClockDomain()
        top.submodules.design = self._design
        fragment = Fragment.get(top, platform=None)
        _refuse_instances(fragment)
        simulator = Simulator(fragment)
        simulator.add_clock(CLOCK_PERIOD)

        async def clock_ports(ctx: SimulatorContext) -> None:
            await self._clock_ports(ctx, max_cycles, linger)

        simulator.add_testbench(clock_ports)
        for testbench in testbenches:
            simulator.add_testbench(testbench, background=True)
        if vcd is None:
            simulator.run()
            return
        with closing(Waveform(vcd)) as waveform, simulator.write_vcd(waveform):
            simulator.run()
        waveform.check()

    def _stalls(self, stall: float | None) -> tuple[float, random.Random]:
        stall = self._stall if stall is None else stall
        require_probability("stall", stall)
        return stall, random.Random(f"{self._seed}/{len(self._monitors)}")

    async def _clock_ports(self, ctx: SimulatorContext, max_cycles: int, linger: int) -> None:
        sampled: list[Any] = [value for value, _ in self._probes]
        for monitor in self._monitors:
            sampled += [monitor._port.valid, monitor._port.ready, monitor._payload]
        driven: dict[int, int] = {}
        cycle = 0
        while True:
            missing = next(filter(None, (each._missing() for each in self._monitors)), None)
            if missing is None:
                if linger <= 0:
                    return
                linger -= 1
            elif cycle >= max_cycles:
                causes = "; ".join(filter(None, (each._missing() for each in self._monitors)))
                raise CycleLimitError(f"not finished after {cycle:,} cycles: {causes}")

            # Every ctx.set settles the whole design, so all that changed goes in one.
            changed, bits, width = [], 0, 0
            for monitor in self._monitors:
                for signal, value in monitor._drive():
                    if isinstance(signal, Signal) and driven.get(id(signal)) != value:
                        driven[id(signal)] = value
                        changed.append(signal)
                        bits |= value << width
                        width += len(signal)
            if changed:
                ctx.set(Cat(*changed), bits)

            values = iter((await ctx.tick("sync").sample(*sampled))[2:])
            for _, history in self._probes:
                history.append(next(values))
            for monitor in self._monitors:
                monitor._observe(cycle, next(values), next(values), next(values))
            cycle += 1


def _refuse_instances(fragment: Fragment) -> None:
    """Amaranth's simulator leaves an Instance's outputs at zero, which looks like a deadlock."""
    if isinstance(fragment, Instance):
        raise ValueError(
            f"the design has an Instance of {fragment.type}, which Amaranth cannot simulate; "
            "streampe.synth.cores.import_verilog makes a component of its Verilog"
        )
    for inner, *_ in fragment.subfragments:
        _refuse_instances(inner)


def _name(port: Any) -> str:
    return getattr(Value.cast(port.payload), "name", "stream").removesuffix("__payload")
