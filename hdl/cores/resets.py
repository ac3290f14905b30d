"""When a core is reset: at power-up, and after a fault that touched it."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

RESET_CLOCKS = 16
"""What Xilinx's AXI cores ask for."""

RECOVERY_CLOCKS = 8
"""A core may pass its reset through registers, and so leave it a few clocks late."""

STEP_NUMBER_BITS = 8
"""Enough to tell apart the steps that are in flight at once."""


class ResetTimer(wiring.Component):
    """Time a core's reset: at power-up, and after each request.

    ``request``: in, begin a reset.
    ``reset``: out, high for 16 clocks.
    ``recovering``: out, high for those and 8 more.

    Latency: one clock.
    """

    request: Signal
    reset: Signal
    recovering: Signal

    def __init__(self) -> None:
        super().__init__({"request": In(1), "reset": Out(1), "recovering": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # An FPGA's start-up is not tied to the clock, so a counter could skip. A shift register
        # cannot.
        ones = Signal(RESET_CLOCKS + RECOVERY_CLOCKS, init=-1)
        m.d.sync += ones.eq(ones >> 1)
        with m.If(self.request):
            m.d.sync += ones.eq(-1)
        m.d.comb += [self.reset.eq(ones[RECOVERY_CLOCKS]), self.recovering.eq(ones[0])]
        return m


class OpenSteps(wiring.Component):
    """Know which cores have begun a step whose result is not yet safe in memory.

    Steps finish and retire in order, so two counters can number them. A core is open until its
    latest step retires. A core that is open when the run ends was cut short by a fault.

    ``started``: in, pulses in a core's bit when it begins a step.
    ``finished``: in, pulses when any unit has ended a step.
    ``retired``: in, pulses when a step's last write has been answered.
    ``open``: out, a bit for each core.

    Latency: one clock.
    """

    started: Signal
    finished: Signal
    retired: Signal
    open: Signal

    def __init__(self, cores: int) -> None:
        super().__init__(
            {"started": In(cores), "finished": In(1), "retired": In(1), "open": Out(cores)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        running, retiring = Signal(STEP_NUMBER_BITS), Signal(STEP_NUMBER_BITS)
        with m.If(self.finished):
            m.d.sync += running.eq(running + 1)
        with m.If(self.retired):
            m.d.sync += retiring.eq(retiring + 1)
        for core, (started, is_open) in enumerate(zip(self.started, self.open)):
            latest = Signal(STEP_NUMBER_BITS, name=f"latest{core}", reset_less=True)
            with m.If(started):
                m.d.sync += [is_open.eq(1), latest.eq(running)]
            with m.Elif(self.retired & (retiring == latest)):
                m.d.sync += is_open.eq(0)
        return m
