"""Test components whose ports are not streams: put streams on feeds, or drive signals by hand."""

from amaranth import Elaboratable, Module
from amaranth.lib import stream
from amaranth.sim import Simulator

from streampe.hdl.parts.fifo import Fifo
from streampe.hdl.parts.stage import stage


def simulate(dut, bench):
    simulator = Simulator(dut)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


class Fed(Elaboratable):
    """``i`` reaches the component's feed through a pipeline of ``delay`` clocks."""

    def __init__(self, component, delay=0):
        self.component, self.delay, self.o = component, delay, component.o
        self.i = stream.Signature(component.i.payload.shape()).create()

    def elaborate(self, platform):
        m = Module()
        m.submodules.component = self.component
        feed = self.component.i
        valid, item = self.i.valid & feed.room, self.i.payload
        for n in range(self.delay):
            delayed = stage(m, f"delay{n}", valid, item=item)
            valid, item = delayed.valid, delayed.item
        m.d.comb += [self.i.ready.eq(feed.room), feed.valid.eq(valid), feed.payload.eq(item)]
        return m


class Tapped(Elaboratable):
    """The component's output feed comes out on ``o``."""

    def __init__(self, component):
        self.component, self.fifo = component, Fifo(component.o.payload.shape())
        self.o = self.fifo.o

    def elaborate(self, platform):
        m = Module()
        m.submodules += [self.component, self.fifo]
        feed, fifo = self.component.o, self.fifo.i
        m.d.comb += [
            fifo.valid.eq(feed.valid),
            fifo.payload.eq(feed.payload),
            feed.room.eq(fifo.room),
        ]
        return m
