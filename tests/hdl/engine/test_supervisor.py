"""The supervisor on its own: what takes too long to reach on the whole engine."""

from streampe.abi import Fault
from streampe.hdl.engine.supervisor import Supervisor
from support.hdl.feeds import simulate


async def start(ctx, dut):
    await ctx.tick().repeat(2)
    ctx.set(dut.list_bytes, 48)
    ctx.set(dut.orders.start, 1)
    await ctx.tick()
    ctx.set(dut.orders.start, 0)
    await ctx.tick()


def test_a_run_is_stalled_after_4096_still_clocks():
    dut = Supervisor()

    async def bench(ctx):
        await start(ctx, dut)
        ctx.set(dut.quiet, 1)
        await ctx.tick().repeat(100)
        ctx.set(dut.events.moved, 1)
        await ctx.tick()
        ctx.set(dut.events.moved, 0)
        await ctx.tick().repeat(1 + 4096)
        assert not ctx.get(dut.stop)
        await ctx.tick()
        assert ctx.get(dut.stop)
        assert ctx.get(dut.report.status.fault) == Fault.STALLED

    simulate(dut, bench)


def test_a_wrapped_cycle_count_is_flagged_until_the_next_run():
    dut = Supervisor()

    async def bench(ctx):
        await start(ctx, dut)
        ctx.set(dut.report.cycles.value, 2**32 - 3)
        await ctx.tick().repeat(3)
        assert not ctx.get(dut.report.status.wrapped)
        ctx.set(dut.events.finished, 1)
        ctx.set(dut.quiet, 1)
        await ctx.tick().repeat(3)
        assert ctx.get(dut.report.status.wrapped) and ctx.get(dut.report.status.done)
        ctx.set(dut.events.finished, 0)
        ctx.set(dut.orders.acknowledge, 1)
        await start(ctx, dut)
        assert ctx.get(dut.report.status.busy) and not ctx.get(dut.report.status.wrapped)

    simulate(dut, bench)
