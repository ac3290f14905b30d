"""Each building block on its own."""

from itertools import cycle, islice, product

import numpy as np
import pytest

from streampe.abi import concat_command
from streampe.hdl.parts.banks import LaneBanks
from streampe.hdl.parts.counters import Countdown, Tally
from streampe.hdl.parts.fifo import Fifo, SkidBuffer
from streampe.hdl.parts.guard import PacketGuard
from streampe.hdl.parts.packer import Packer
from streampe.hdl.parts.segments import SegmentSequencer
from streampe.sim import StreamBench
from support.hdl.feeds import Fed, Tapped, simulate


def kept(beats):
    """Return the elements of ``beats`` that ``keep`` marks."""
    return [x for beat in beats for lane, x in enumerate(beat.data) if (beat.keep >> lane) & 1]


def test_countdown_reaches_the_top_of_its_range():
    dut = Countdown(4)

    async def bench(ctx):
        for whole, extra in product(range(16), range(3)):
            ctx.set(dut.whole, whole)
            ctx.set(dut.extra, extra)
            ctx.set(dut.load, 1)
            await ctx.tick()
            ctx.set(dut.load, 0)
            ctx.set(dut.step, 1)
            steps = 1
            while not ctx.get(dut.last) and steps < 20:
                await ctx.tick()
                steps += 1
            assert steps == max(whole + extra, 1)

    simulate(dut, bench)


def test_tally_knows_at_once_whether_tokens_remain(rng):
    dut = Tally(16)

    async def bench(ctx):
        tokens = 0
        for turn in range(600):
            filling = turn // 100 % 2 == 1
            give = tokens < 14 and rng.random() < (0.8 if filling else 0.3)
            take = tokens > 0 and rng.random() < 0.5
            ctx.set(dut.give, int(give))
            ctx.set(dut.take, int(take))
            await ctx.tick()
            tokens += int(give) - int(take)
            assert ctx.get(dut.some) == (tokens > 0)
            assert ctx.get(dut.count) == tokens + int(take)  # It learns of a take a clock late.

    simulate(dut, bench)


@pytest.mark.parametrize(("source_stall", "sink_stall"), [(0, 0), (0.3, 0.3), (0, 0.9)])
@pytest.mark.parametrize(
    ("make", "latency"),
    [
        (lambda: SkidBuffer(8), 1),
        (lambda: Fed(Fifo(8, 16), delay=6), 6 + 2),
        (lambda: Fed(Fifo(8, 32, block=True), delay=14), 14 + 3),
    ],
)
def test_queues_keep_order_and_pace(make, latency, source_stall, sink_stall):
    dut, items = make(), list(range(100))
    bench = StreamBench(dut)
    source = bench.source(dut.i, items, stall=source_stall)
    sink = bench.sink(dut.o, beats=len(items), stall=sink_stall)
    bench.run()
    assert sink.bits == items
    if not sink_stall:
        assert sink.cycles == [source.cycles[0] + latency + n for n in items]


@pytest.mark.parametrize("stall", [0, 0.5])
def test_guard_passes_exactly_what_is_expected(stall):
    cases = [(expected, sent) for expected in (1, 2, 3, 4) for sent in range(1, 8)]
    guard = PacketGuard(lanes=2, element_bits=8)
    dut = Tapped(guard)
    bench = StreamBench(dut, stall=stall)
    # Each count is followed by a count of zero, which must take no packet.
    bench.source(guard.expect, [n for expected, _ in cases for n in (expected, 0)])
    bench.source(
        guard.i,
        [
            {"data": [n + 1, n + 2], "keep": 3 if n + 1 < sent else 1, "last": n + 2 >= sent}
            for _, sent in cases
            for n in range(0, sent, 2)
        ],
    )
    sink, status = bench.sink(dut.o, packets=len(cases)), bench.probe(guard.status)
    bench.run()
    got = kept(sink.payloads)
    assert got == [n + 1 if n < sent else 0 for expected, sent in cases for n in range(expected)]
    short, long = 0b01, 0b10
    faults = [short if sent < expected else long for expected, sent in cases if sent != expected]
    assert [bits for bits in status if bits] == faults


@pytest.mark.parametrize("lanes", [1, 4])
def test_sequencer_names_each_lanes_segment(rng, lanes):
    dut = SegmentSequencer(segments=3, lanes=lanes)

    async def bench(ctx):
        for lengths in product([0, 1, 3, 7, 8, 13], repeat=3):
            if not any(lengths) or rng.random() < 0.7:
                continue
            command = concat_command([(n,) for n in lengths], 0, inputs=3, lanes=lanes)
            ctx.set(dut.segments, command["segments"])
            ctx.set(dut.load, 1)
            ctx.set(dut.step, 1)
            await ctx.tick()
            ctx.set(dut.load, 0)
            await ctx.tick().repeat(2)
            want = cycle(np.repeat(range(3), lengths).tolist())
            for _ in range(2 * sum(lengths) // lanes + 2):
                assert ctx.get(dut.valid)
                assert list(ctx.get(dut.sources)) == list(islice(want, lanes))
                await ctx.tick()

    simulate(dut, bench)


def test_banks_read_from_any_element_and_rewind():
    dut = LaneBanks(lanes=4, element_bits=8, depth=8)
    # (first element, count, enters, mark, rewind)
    reads = [(0, 3, 1, 1, 0), (3, 4, 1, 0, 0), (7, 2, 1, 0, 1), (3, 4, 1, 0, 0), (7, 1, 0, 1, 0)]

    async def bench(ctx):
        for word in range(3):
            ctx.set(dut.write, 1)
            ctx.set(dut.write_data, range(4 * word, 4 * word + 4))
            await ctx.tick()
        seen = []
        for first, _, enters, mark, rewind in [*reads, (0,) * 5]:
            ctx.set(dut.write, 0)
            ctx.set(dut.offset, first % 4)
            ctx.set(dut.enters, enters)
            ctx.set(dut.mark, mark)
            ctx.set(dut.rewind, rewind)
            await ctx.tick()
            seen.append(list(ctx.get(dut.data)))
        for (first, count, *_), data in zip(reads, seen[1:]):
            assert all(data[n % 4] == n for n in range(first, first + count))

    simulate(dut, bench)


@pytest.mark.parametrize("stall", [0, 0.8])
def test_packer_makes_a_dense_packet(rng, stall):
    pieces = [
        {"data": rng.integers(0, 256, 4).tolist(), "order": rng.permutation(4).tolist(), "count": n}
        for n in [*rng.integers(0, 5, 150).tolist(), 0, 0]
    ]
    pieces[-1]["last"] = 1
    dut = Fed(Packer(lanes=4, element_bits=8), delay=10)
    bench = StreamBench(dut)
    bench.source(dut.i, pieces)
    sink = bench.sink(dut.o, packets=1, stall=stall)
    bench.run()
    got = kept(sink.payloads)
    assert got == [p["data"][lane] for p in pieces for lane in p["order"][: p["count"]]]
    assert len(sink.bits) == -(-len(got) // 4)
