"""Start, watch and end each run."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.registers import LIST_BITS, LIST_GRANULE, Fault
from ..parts.stage import assign, stage
from .control import ORDERS, REPORT
from .shapes import FAULT_BITS

WATCHDOG_BITS = 12
"""The watchdog waits 4,096 clocks. The longest pause in a correct run is shorter: the time that
SequenceExpand takes to drop its buffer."""

EVENTS = data.StructLayout(dict.fromkeys(["read", "wrote", "retired", "moved", "finished"], 1))


class Supervisor(wiring.Component):
    """Take a run from the doorbell to ``done``, and count what happens in it.

    Success, abort and every fault end the same way: stop the bus ports, wait until they are quiet,
    then clear the datapath. A watchdog ends a run that has no burst open and makes no progress.

    ``orders``, ``list_bytes``: in, what the host has written to START and CONTROL.
    ``events``: in, a word was ``read`` or the engine ``wrote`` one, a step has ``retired``, a unit
        has ``moved``, or the list has ``finished``.
    ``fault``: in, ends the run unless it is NONE.
    ``stall_cause``: in, the fault to report if the watchdog ends the run.
    ``quiet``: in, no burst is open.
    ``clear``: out, holds the datapath in reset from the end of one run to the start of the next.
    ``launch``, ``length``: out, a pulse that starts the Fetcher, and the list's bytes.
    ``stop``: out, the bus ports must begin no new burst.
    ``report``: out, the status and the counters.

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
        granules = self.list_bytes[exact_log2(LIST_GRANULE) :]
        order = stage(m, "order", starting, advance=1, length=self.list_bytes, empty=granules == 0)
        m.d.comb += [self.length.eq(order.length), self.launch.eq(order.valid & ~order.empty)]

        # `settled` lags, so it counts only if the ports had already been stopped.
        settled, still = Signal(), Signal(WATCHDOG_BITS + 1, reset_less=True)
        m.d.sync += settled.eq(self.quiet & self.stop)
        # The watchdog: `still` counts the clocks since the last sign of activity.
        m.d.sync += still.eq(still + 1)
        stalled = still[-1]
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
            finished = self.events.finished | (order.valid & order.empty)
            m.d.sync += self.stop.eq(self.fault.any() | finished | self.orders.abort | stalled)
            with m.If(self.fault.any() | finished):
                m.d.sync += status.fault.eq(self.fault)
            with m.Elif(self.orders.abort):
                m.d.sync += status.fault.eq(Fault.ABORTED)
            with m.Elif(stalled):
                m.d.sync += status.fault.eq(self.stall_cause)
        self._count(m, restart=order.valid)
        return m

    def _count(self, m: Module, restart: Signal) -> None:
        """Drive the counters in ``report``, from zero at each ``restart``."""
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

        # The count of cycles has wrapped when its top bit falls.
        halfway = Signal()
        m.d.sync += halfway.eq(self.report.cycles.value[-1] & ~restart)
        with m.If(restart):
            m.d.sync += status.wrapped.eq(0)
        with m.Elif(halfway & ~self.report.cycles.value[-1]):
            m.d.sync += status.wrapped.eq(1)
