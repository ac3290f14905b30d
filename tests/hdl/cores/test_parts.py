"""The links, the port, the resets and the register window, each alone."""

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring

from streampe.abi import CoreParameters, registers
from streampe.hdl.cores.links import PipelineLink, StreamLink
from streampe.hdl.cores.port import CorePort
from streampe.hdl.cores.resets import OpenSteps, ResetTimer
from streampe.hdl.cores.window import RegisterWindow
from streampe.sim import StreamBench
from support.hdl.feeds import simulate
from support.hdl.toy_cores import AMOUNT, CORES, REFUSED, SILENT, kind

WORD = kind("uint8", 8)


def described(**options):
    return CoreParameters(name="core", input=WORD, output=WORD, **options)


@pytest.mark.parametrize("stall", [0, 0.5])
def test_a_stream_link_passes_beats_both_ways(stall):
    dut, beats = StreamLink(described()), list(range(40))
    bench = StreamBench(dut, stall=stall)
    for source in dut.i, dut.from_core:
        bench.source(source, beats)
    sinks = [bench.sink(sink, beats=len(beats)) for sink in (dut.to_core, dut.o)]
    drained = bench.probe(dut.drained)
    bench.run()
    assert [sink.bits for sink in sinks] == [beats, beats]
    assert not any(drained[cycle] for cycle in sinks[0].cycles)
    assert drained[-1]
    if not stall:
        assert [sink.cycles[-1] for sink in sinks] == [len(beats)] * 2


@pytest.mark.parametrize("stall", [0, 0.9])
@pytest.mark.parametrize("latency", [0, 1, 5, 6, 21, 60])
def test_a_pipeline_link_loses_no_result_and_keeps_pace(latency, stall):
    m, beats = Module(), list(range(1, 200))
    m.submodules.dut = dut = PipelineLink(described(latency=latency))
    value = dut.to_core
    for _ in range(latency):
        later = Signal.like(value)
        m.d.sync += later.eq(value)
        value = later
    m.d.comb += dut.from_core.eq(value)
    bench = StreamBench(m)
    bench.source(dut.i, beats)
    sink = bench.sink(dut.o, beats=len(beats), stall=stall)
    bench.run()
    assert sink.bits == beats
    if not stall:
        assert sink.cycles[-1] <= len(beats) + latency + 4


async def start_one_word(ctx, port, *, after=0):
    ctx.set(port.samples, 1)
    ctx.set(port.start, 1)
    await ctx.tick()
    ctx.set(port.start, 0)
    await ctx.tick().repeat(after + 1)
    ctx.set(port.i.payload, {"keep": 0xFF, "last": 1})
    ctx.set(port.i.valid, 1)
    await ctx.tick()
    ctx.set(port.i.valid, 0)


@pytest.mark.parametrize(("silence", "times_out"), [(1, False), (30, False), (33, True)])
def test_a_port_times_the_core_and_not_the_memory(silence, times_out):
    dut = CorePort(described(timeout_clocks=30), word_bytes=8)

    async def bench(ctx):
        ctx.set(dut.to_core.ready, 1)
        await start_one_word(ctx, dut, after=100)
        await ctx.tick().until(dut.to_core.valid)
        await ctx.tick().repeat(silence)
        ctx.set(dut.from_core.valid, 1)
        await ctx.tick().repeat(100)
        assert (ctx.get(dut.timed_out), ctx.get(dut.o.valid)) == (times_out, not times_out)
        assert not ctx.get(dut.working)

    simulate(dut, bench)


def test_a_ports_result_ends_only_once_the_core_has_all_its_input():
    dut = CorePort(described(), word_bytes=8)

    async def bench(ctx):
        ctx.set(dut.from_core.valid, 1)
        await start_one_word(ctx, dut)
        await ctx.tick().repeat(50)
        assert (ctx.get(dut.o.valid), ctx.get(dut.working)) == (0, 1)
        ctx.set(dut.to_core.ready, 1)
        await ctx.tick().repeat(3)
        assert (ctx.get(dut.o.valid), ctx.get(dut.working)) == (1, 0)

    simulate(dut, bench)


def test_a_reset_lasts_16_clocks_and_recovery_8_more():
    dut = ResetTimer()

    async def bench(ctx):
        for _ in "power-up", "request":
            seen = [(await ctx.tick().sample(dut.reset, dut.recovering))[2:] for _ in range(30)]
            assert seen == [(1, 1)] * 16 + [(0, 1)] * 8 + [(0, 0)] * 6
            ctx.set(dut.request, 1)
            await ctx.tick()
            ctx.set(dut.request, 0)

    simulate(dut, bench)


def test_a_core_is_open_until_its_latest_step_retires():
    dut, rng = OpenSteps(2), np.random.default_rng(0)

    async def pulse(ctx, signal, value=1):
        ctx.set(signal, value)
        await ctx.tick()
        ctx.set(signal, 0)

    async def bench(ctx):
        in_flight = []
        for _ in range(600):
            if len(in_flight) < 20 and (not in_flight or rng.random() < 0.5):
                in_flight.append(int(rng.choice([0, 0, 0b01, 0b10])))
                await pulse(ctx, dut.started, in_flight[-1])
                await pulse(ctx, dut.finished)
            else:
                in_flight.pop(0)
                await pulse(ctx, dut.retired)
            assert ctx.get(dut.open) == sum(set(in_flight))

    simulate(dut, bench)


def test_the_window_ends_every_access_and_says_how():
    m = Module()
    cores = [CORES[2].parameters, CORES[0].parameters]
    m.submodules.dut = dut = RegisterWindow(cores, timeout_clocks=32)
    m.submodules.core = core = CORES[0].component()
    wiring.connect(m, dut.buses[1], core.control)

    async def access(ctx, number, offset, value=None):
        """Return the data, the flags accessing, refused and unanswered, and who has hung."""
        word = registers.CORE_ACCESS.layout.pack(core=number, offset=offset, write=bool(value))
        for writes in {"data": 1, "value": value or 0}, {"access": 1, "value": word}:
            ctx.set(dut.writes, writes)
            await ctx.tick()
        ctx.set(dut.writes, {"data": 1, "value": 99})  # A write during an access is ignored.
        hung = 0
        for _ in range(32 + 3):
            hung |= (await ctx.tick().sample(dut.hung))[2]
            if not ctx.get(dut.outcome.accessing):
                break
        outcome = ctx.get(dut.outcome)
        return ctx.get(dut.data), outcome.accessing, outcome.refused, outcome.unanswered, hung

    async def bench(ctx):
        assert await access(ctx, 1, AMOUNT, 7) == (7, 0, 0, 0, 0)
        assert await access(ctx, 1, AMOUNT) == (7, 0, 0, 0, 0)
        assert await access(ctx, 1, REFUSED, 8) == (8, 0, 1, 0, 0)
        for portless in 0, 3:
            assert await access(ctx, portless, AMOUNT) == (0, 0, 1, 0, 0)
        assert await access(ctx, 1, SILENT) == (0, 0, 0, 1, 0b10)

    simulate(m, bench)


@pytest.mark.parametrize(("write", "ask", "answer"), [(0, "ar", "r"), (1, "w", "b")])
def test_the_window_takes_an_answer_only_after_its_whole_request(write, ask, answer):
    dut = RegisterWindow([CORES[0].parameters], timeout_clocks=32)
    [bus] = dut.buses
    request, response = getattr(bus, ask), getattr(bus, answer)

    async def bench(ctx):
        ctx.set(response.valid, 1)
        ctx.set(bus.aw.ready, 1)
        ctx.set(dut.writes, {"access": 1, "value": registers.CORE_ACCESS.layout.pack(write=write)})
        await ctx.tick()
        ctx.set(dut.writes.access, 0)
        for _ in range(10):
            await ctx.tick()
            assert ctx.get(dut.outcome.accessing) and not ctx.get(response.ready)
        ctx.set(request.ready, 1)
        await ctx.tick().repeat(5)
        assert ctx.get(dut.outcome.as_value()) == 0 and not ctx.get(response.ready)

    simulate(dut, bench)
