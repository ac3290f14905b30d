"""Start, watch and end each run."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.registers import LIST_BITS, LIST_GRANULE, Fault
from ..parts.stage import assign, stage
from .control import ORDERS, REPORT
from .shapes import FAULT_BITS

WATCHDOG_BITS = 12
"""A sound run is never still for longer than SequenceExpand takes to drop its buffer."""

EVENTS = data.StructLayout(dict.fromkeys(["read", "wrote", "retired", "moved", "finished"], 1))


class Supervisor(wiring.Component):
    """Take a run from the doorbell to ``done``, and count what happens in it.

    Success, abort and every ``fault`` end the same way: ``stop`` the bus ports, wait until they
    are ``quiet``, then ``clear`` the datapath, which stays cleared until the next run. A run that
    has no burst open and makes no progress ends with the fault ``stall_cause``.

    Latency: one clock to ``launch``, three from ``events.finished`` to ``done``.
    """

    orders: data.View
    list_bytes: Signal
    events: data.View
    fault: Signal
    stall_cause: Signal
    quiet: Signal
    clear: Signal
    launch: Signal
    length: Signal
    stop: Signal
    report: data.View

    def __init__(self) -> None:
        super().__init__(
            {
                "orders": In(ORDERS),
                "list_bytes": In(LIST_BITS),
                "events": In(EVENTS),
                "fault": In(FAULT_BITS),
                "stall_cause": In(FAULT_BITS, init=Fault.STALLED),
                "quiet": In(1),
                "clear": Out(1, init=1),
                "launch": Out(1),
                "length": Out(LIST_BITS),
                "stop": Out(1),
                "report": Out(REPORT),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        status = self.report.status
        starting = self.orders.start & ~status.busy & ~status.done
        granules = self.list_bytes[LIST_GRANULE.bit_length() - 1 :]
        order = stage(m, "order", starting, advance=1, length=self.list_bytes, empty=granules == 0)
        m.d.comb += [self.length.eq(order.length), self.launch.eq(order.valid & ~order.empty)]

        # `settled` lags, so it counts only if the ports had already been stopped.
        settled, still = Signal(), Signal(WATCHDOG_BITS + 1, reset_less=True)
        m.d.sync += settled.eq(self.quiet & self.stop)
        m.d.sync += still.eq(still + 1)
        restless = stage(m, "restless", ~self.quiet | self.events.moved | ~status.busy, advance=1)
        with m.If(restless.valid):
            m.d.sync += still.eq(0)

        with m.If(self.orders.acknowledge):
            m.d.sync += status.done.eq(0)
        with m.If(starting):
            m.d.sync += [status.busy.eq(1), status.fault.eq(Fault.NONE), self.clear.eq(0)]
        with m.Elif(self.stop):
            with m.If(settled):
                m.d.sync += [*assign(status, busy=0, done=1), *assign(self, clear=1, stop=0)]
        with m.Elif(status.busy):
            finished = self.events.finished | order.valid & order.empty
            m.d.sync += self.stop.eq(self.fault.any() | finished | self.orders.abort | still[-1])
            with m.If(self.fault.any() | finished):
                m.d.sync += status.fault.eq(self.fault)
            with m.Elif(self.orders.abort):
                m.d.sync += status.fault.eq(Fault.ABORTED)
            with m.Elif(still[-1]):
                m.d.sync += status.fault.eq(self.stall_cause)
        self._count(m, restart=order.valid)
        return m

    def _count(self, m: Module, restart: Signal) -> None:
        status = self.report.status
        seen = stage(m, "seen", 1, advance=1, read=self.events.read, wrote=self.events.wrote)
        counters = [
            (self.report.cycles.value, status.busy & ~self.stop),
            (self.report.read_beats.value, seen.read),
            (self.report.write_beats.value, seen.wrote),
            (self.report.step.index, self.events.retired),
        ]
        for counter, counting in counters:
            with m.If(restart):
                m.d.sync += counter.eq(0)
            with m.Elif(counting):
                m.d.sync += counter.eq(counter + 1)

        halfway = Signal()
        m.d.sync += halfway.eq(self.report.cycles.value[-1] & ~restart)
        with m.If(restart):
            m.d.sync += status.wrapped.eq(0)
        with m.Elif(halfway & ~self.report.cycles.value[-1]):
            m.d.sync += status.wrapped.eq(1)
