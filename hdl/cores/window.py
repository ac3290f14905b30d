"""The window on the cores' own registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi import registers
from ...abi.cores import ACCESS_TIMEOUT_CLOCKS, CORE_OFFSET_BITS, CoreParameters
from ..axi import axi_lite_signature, is_error
from ..parts.layouts import struct
from ..parts.logic import choose
from ..parts.stage import stage

WRITES = data.StructLayout({"access": 1, "data": 1, "value": 32})
"""The host writes ``value`` to CORE_ACCESS or CORE_DATA in this clock."""

OUTCOME = data.StructLayout({"accessing": 1, "refused": 1, "unanswered": 1})


class RegisterWindow(wiring.Component):
    """Carry out one access at a time on the cores' AXI4-Lite ports, while the host polls.

    The host never waits on the bus for a core, so no core can hang it.

    ``writes``: in, start an access or set ``data``. They are ignored during an access.
    ``data``: out, the value to write, or the value that was read.
    ``outcome``: out, the state of the latest access.
    ``buses``: a master port for each core. Those of cores without ``control`` stay idle.
    ``recovering``: in, a bit for each core that is in reset or just out of it. An access waits for
        the end of a reset, and fails if one begins.
    ``hung``: out, pulses in the bit of a core that has not answered in time. AXI cannot take a
        request back, so that core must be reset.

    Latency: the core's and four clocks, and at most ``timeout_clocks`` and three.
    """

    writes: data.View
    data: Signal
    outcome: data.View
    buses: list[Any]
    recovering: Signal
    hung: Signal

    def __init__(
        self, cores: Sequence[CoreParameters], *, timeout_clocks: int = ACCESS_TIMEOUT_CLOCKS
    ) -> None:
        self._cores, self._timeout_bits = cores, exact_log2(timeout_clocks)
        super().__init__(
            {
                "writes": In(WRITES),
                "data": Out(32),
                "outcome": Out(OUTCOME),
                "buses": Out(axi_lite_signature(address_width=CORE_OFFSET_BITS)).array(len(cores)),
                "recovering": In(len(cores)),
                "hung": Out(len(cores)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        outcome = self.outcome
        access = Signal(struct(registers.CORE_ACCESS.layout), reset_less=True)
        chosen = Signal(len(self._cores))
        m.d.comb += chosen.eq(
            Cat((access.core == number) & core.control for number, core in enumerate(self._cores))
        )
        recovering = (chosen & self.recovering).any()
        clocks = Signal(self._timeout_bits + 1, reset_less=True)
        m.d.sync += clocks.eq(clocks + 1)
        timed_out = clocks[-1]
        asking = Signal()
        answer = self._drive_buses(m, access, chosen, asking)

        with m.FSM():
            with m.State("idle"):
                with m.If(self.writes.data):
                    m.d.sync += self.data.eq(self.writes.value)
                with m.If(self.writes.access):
                    m.d.sync += [access.eq(self.writes.value), outcome.eq(0)]
                    m.d.sync += outcome.accessing.eq(1)
                    m.next = "ask"
            with m.State("ask"):
                m.d.sync += clocks.eq(0)
                with m.If(~chosen.any()):
                    m.d.sync += [outcome.accessing.eq(0), outcome.refused.eq(1)]
                    m.next = "idle"
                with m.Elif(~recovering):
                    m.d.comb += asking.eq(1)
                    m.next = "listen"
            with m.State("listen"):
                with m.If(answer.valid):
                    m.d.sync += [outcome.accessing.eq(0), outcome.refused.eq(answer.error)]
                    with m.If(~access.write):
                        m.d.sync += self.data.eq(answer.data)
                    m.next = "idle"
                with m.Elif(timed_out | recovering):
                    m.d.comb += self.hung.eq(chosen)
                    m.d.sync += [outcome.accessing.eq(0), outcome.unanswered.eq(1)]
                    m.next = "idle"
        return m

    def _drive_buses(self, m: Module, access: Any, chosen: Signal, asking: Signal) -> Any:
        """Put ``access`` on the ``chosen`` bus when ``asking``; return the registered answer."""
        answered, errors = [], []
        for number, bus in enumerate(self.buses):
            requests = [bus.ar, bus.aw, bus.w]
            pending = Cat(channel.valid for channel in requests).any()
            awaited = Signal(name=f"awaited{number}")
            m.d.comb += [
                bus.ar.payload.addr.eq(access.offset),
                bus.aw.payload.addr.eq(access.offset),
                bus.w.payload.data.eq(self.data),
                bus.w.payload.strb.eq(-1),
            ]
            for channel in requests:
                with m.If(channel.ready):
                    m.d.sync += channel.valid.eq(0)
            # An answer is taken only after its whole request, so a stray one does no harm.
            with m.If(awaited & ~pending):
                m.d.sync += [awaited.eq(0), bus.r.ready.eq(~access.write)]
                m.d.sync += bus.b.ready.eq(access.write)
            for channel in bus.r, bus.b:
                with m.If(channel.valid & channel.ready):
                    m.d.sync += channel.ready.eq(0)
                answered.append(channel.valid & channel.ready)
                errors.append(channel.ready & is_error(channel.payload.resp))
            with m.If(asking & chosen[number]):
                m.d.sync += [awaited.eq(1), bus.ar.valid.eq(~access.write)]
                m.d.sync += [bus.aw.valid.eq(access.write), bus.w.valid.eq(access.write)]
            with m.If(self.recovering[number]):
                m.d.sync += [channel.valid.eq(0) for channel in requests]
                m.d.sync += [awaited.eq(0), bus.r.ready.eq(0), bus.b.ready.eq(0)]
        return stage(
            m,
            "answer",
            Cat(answered).any(),
            advance=1,
            error=Cat(errors).any(),
            data=choose(access.core, [bus.r.payload.data for bus in self.buses]),
        )
