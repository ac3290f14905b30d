"""What the cocotb benches share. They run inside Icarus Verilog, not under pytest."""

import logging

import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

CLOCK_NS = 10


def model(cls, bus, dut, **options):
    """Attach one of cocotbext-axi's models to ``bus``."""
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    return cls(bus, dut.aclk, dut.aresetn, reset_active_level=False, **options)


def pause_at_random(channels, rng):
    """Give each channel spells of full rate, of a few pauses, of many, and of standstill."""

    def pauses(rng):
        while True:
            chance = rng.choice([0, 0.3, 0.7, 1], p=[0.35, 0.35, 0.2, 0.1])
            yield from (rng.random(rng.integers(1, 60)) < chance).tolist()

    for channel in channels:
        channel.set_pause_generator(pauses(np.random.default_rng(rng.integers(1 << 32))))


async def start(dut):
    """Start the clock, and reset the core."""
    dut.aresetn.value = 0
    Clock(dut.aclk, CLOCK_NS, unit="ns").start(start_high=False)
    await ClockCycles(dut.aclk, 4)
    dut.aresetn.value = 1
    await ClockCycles(dut.aclk, 1)
