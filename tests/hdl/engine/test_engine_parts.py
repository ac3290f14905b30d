"""The engine's data-handling components, each on its own in Amaranth's simulator."""

from dataclasses import replace

import numpy as np
import pytest

from streampe.abi import EngineParameters, Word
from streampe.abi.commands import EXPAND_ENTRY, EXPAND_STEP
from streampe.abi.descriptors import (
    DESCRIPTOR_WORD,
    Kind,
    Loop,
    Operator,
    Pattern,
    Read,
    Step,
    Write,
    assemble,
)
from streampe.hdl.engine.gather import Gather
from streampe.hdl.engine.lanes import Narrow, Widen
from streampe.hdl.engine.scatter import Scatter
from streampe.hdl.engine.table import TableReader
from streampe.hdl.engine.walker import Walker
from streampe.sim import StreamBench
from support.hdl.feeds import Fed, Tapped
from support.hdl.rig import addresses

ENGINE = EngineParameters(address_width=36)


def words_of(data):
    return [int.from_bytes(data[n : n + 8], "little") for n in range(0, len(data), 8)]


def read_words(reads):
    """Return the words that the reader gets for a step with ``reads``."""
    step = Step(Operator.COPY, tuple(reads), Write(Pattern(0, 1)))
    words = words_of(assemble([step], 0))
    kinds = [DESCRIPTOR_WORD.unpack(word)["kind"] for word in words]
    return words[1 : kinds.index(Kind.WRITE)]


@pytest.mark.parametrize("stall", [0, 0.7])
def test_walker_visits_every_byte_in_legal_bursts(stall):
    patterns = [
        Pattern(0x5_0000_0F03, 700),
        Pattern(4090, 9, (Loop(3, 20), Loop(2, -100), Loop(2, 0), Loop(3, 4096))),
        Pattern(8, 1, tuple(Loop(2, 3**n) for n in range(1, 7))),
    ]
    dut = Walker(ENGINE, writing=False)

    async def allow(ctx):
        ctx.set(dut.eligible, 0b1111)

    bench = StreamBench(dut, stall=stall)
    bench.source(dut.i, read_words(map(Read, patterns)))
    sink = bench.sink(dut.o, beats=6 + 36 + 64)
    bench.run(allow, linger=200)
    bursts = sink.payloads
    for channel, pattern in enumerate(patterns):
        own = [burst for burst in bursts if burst.channel == channel]
        got = [burst.address + n for burst in own for n in range(burst.extra + 1)]
        assert got == addresses(pattern).ravel().tolist()
        assert [burst.ends_pattern for burst in own] == [0] * (len(own) - 1) + [1]
    for burst in bursts:
        last = burst.address + burst.extra
        assert divmod(last, 8) == (burst.address // 8 + burst.len, burst.last_byte)
        assert last // 4096 == burst.address // 4096
    assert [burst.channel for burst in bursts[:6]] == [0, 1, 2, 0, 1, 2]
    assert [burst.ends_step for burst in bursts] == [0] * (len(bursts) - 1) + [1]
    if not stall:
        assert set(np.diff(sink.cycles)) == {4}


@pytest.mark.parametrize("stall", [0, 0.7])
def test_walker_takes_joined_patterns_in_turns(stall):
    rounds = Loop(3, 5000)
    turns = [Pattern(3, 200), Pattern(1000, 2, (Loop(2, 9), Loop(2, 30))), Pattern(2000, 1)]
    reads = [Read(replace(t, loops=(*t.loops, rounds)), turn=len(t.loops)) for t in turns]
    dut = Walker(ENGINE, writing=False)

    async def allow(ctx):
        ctx.set(dut.eligible, 1)

    bench = StreamBench(dut, stall=stall)
    bench.source(dut.i, read_words(reads))
    sink = bench.sink(dut.o, beats=3 * (2 + 4 + 1))
    bench.run(allow, linger=100)
    bursts, first = sink.payloads, np.concatenate([addresses(turn).ravel() for turn in turns])
    got = [burst.address + n for burst in bursts for n in range(burst.extra + 1)]
    assert got == np.add.outer([0, 5000, 10_000], first).ravel().tolist()
    tags = [(burst.channel, burst.ends_pattern, burst.ends_step) for burst in bursts]
    assert tags == [(0, 0, 0)] * 20 + [(0, 1, 1)]
    if not stall:
        assert set(np.diff(sink.cycles)) == {4}


def test_gather_packs_alternating_channels(rng):
    beats, want = [], [b"", b""]
    for burst in range(40):
        channel, first, count = burst % 2, int(rng.integers(8)), int(rng.integers(1, 30))
        memory, last = rng.bytes(40), first + count - 1
        tag = {"channel": channel, "first_byte": first, "last_byte": last % 8}
        tag |= {"rotation": (first - len(want[channel])) % 8, "ends_pattern": burst >= 38}
        want[channel] += memory[first : last + 1]
        for n, word in enumerate(words_of(memory)[: last // 8 + 1]):
            beats.append({"data": word, "first": n == 0, "last": n == last // 8, "tag": tag})
    dut = Gather(ENGINE)
    bench = StreamBench(dut)
    source, valid, out = bench.source(dut.i, beats), bench.probe(dut.valid), bench.probe(dut.o)
    bench.run()
    assert source.cycles[-1] == len(beats)
    for channel in range(2):
        words = [dut.o.shape().from_bits(bits) for v, bits in zip(valid, out) if v >> channel & 1]
        got = b"".join(word.data.to_bytes(8, "little")[: word.last_byte + 1] for word in words)
        assert got == want[channel]
        assert [word.last for word in words] == [0] * (len(words) - 1) + [1]


@pytest.mark.parametrize("stall", [0, 0.5])
def test_scatter_places_and_zero_fills(rng, stall):
    bursts, want, data = [], [], b""
    for n in range(30):
        first, count = int(rng.integers(8)), int(rng.integers(1, 40))
        fill = min(int(rng.choice([0, 0, 3, 50])), count)
        piece, last = rng.bytes(count - fill), first + count - 1
        bursts.append(
            {"address": first, "len": last // 8, "last_byte": last % 8, "ends_step": n == 29}
        )
        bursts[-1]["last_data"] = len(piece) - 1
        want += [None] * first + list(piece.ljust(count, b"\0")) + [None] * (7 - last % 8)
        data += piece
    packet = [{"data": word, "note": {"last": 0}} for word in words_of(data)]
    packet[-1]["note"]["last"] = 1
    scatter = Scatter(ENGINE)
    fed = Fed(scatter)
    dut = Tapped(fed)
    bench = StreamBench(dut, stall=stall)
    bench.source(scatter.bursts, bursts)
    bench.source(fed.i, packet)
    sink = bench.sink(dut.o, packets=len(bursts))
    bench.run()
    beats = sink.payloads
    written = []
    for beat in beats:
        for n, byte in enumerate(beat.data.to_bytes(8, "little")):
            written.append(byte if (beat.strb >> n) & 1 else None)
    assert written == want
    assert not any(beat.misframed for beat in beats)
    if not stall:
        assert set(np.diff(sink.cycles)) == {1}


@pytest.mark.parametrize("size", [1, 4, 5, 8, 11, 15])
def test_widen_gives_each_byte_a_lane_and_narrow_takes_it_back(rng, size):
    data = rng.bytes(size)
    words = [{"data": word, "last_byte": 7, "widen": 1} for word in words_of(data)]
    words[-1] |= {"last": 1, "last_byte": (size - 1) % 8}
    widen = Widen(ENGINE)
    bench = StreamBench(widen, stall=0.3)
    bench.source(widen.i, words)
    sink = bench.sink(widen.o, packets=1)
    bench.run()
    beats = sink.payloads
    assert bytes(b.data[n] & 255 for b in beats for n in range(4) if b.keep >> n & 1) == data

    narrow = Narrow(ENGINE)
    fed = Fed(narrow)
    dut = Tapped(fed)

    async def select(ctx):
        ctx.set(narrow.narrow, 1)

    bench = StreamBench(dut, stall=0.3)
    bench.source(fed.i, [{"data": b.data.as_bits(), "note": {"last": b.last}} for b in beats])
    sink = bench.sink(dut.o, beats=len(words))
    bench.run(select)
    assert b"".join(word.data.to_bytes(8, "little") for word in sink.payloads)[:size] == data
    assert len(sink.bits) == len(words)


@pytest.mark.parametrize("coded", [False, True])
def test_table_reader_sends_an_entry_per_clock(rng, coded):
    count, table = 37, rng.bytes(16 if coded else 152)
    bits = int.from_bytes(table, "little")
    if coded:
        codes = [bits >> 2 * n & 3 for n in range(count)]
        want = [(9, min(code, 2), code == 3) for code in codes]
    else:
        want = [tuple(EXPAND_ENTRY.unpack(bits >> 32 * n).values()) for n in range(count)]
    keep_all, last = 0b1111 << 64, 1 << 68  # These fields lie above a beat's 64 bits of data.
    packet = [word | keep_all for word in words_of(table)]
    packet[-1] |= last
    dut = TableReader(lanes=4)
    bench = StreamBench(dut)
    bench.source(dut.cmd, [Word(EXPAND_STEP, elements=5, entries=count, length=9, coded=coded)])
    bench.source(dut.i, packet)
    sink, misframed = bench.sink(dut.o, packets=1), bench.probe(dut.misframed)
    bench.run()
    assert [(beat.length, beat.repeats, beat.again) for beat in sink.payloads] == want
    assert set(np.diff(sink.cycles)) == {1}
    assert not any(misframed)
