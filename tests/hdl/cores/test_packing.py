"""The regrouper, the sender and the receiver, each alone."""

import numpy as np
import pytest

from streampe.hdl.cores.packing import Receiver, Sender
from streampe.hdl.cores.regrouper import Regrouper
from streampe.sim import StreamBench
from support.hdl.toy_cores import awkward, beats_of, kind, saturated

KINDS = [
    (kind("int4", 6, beats=2), 8),
    (kind("int11", 3), 8),
    (kind("uint1", 49), 8),
    (kind("int1", 2, beats=3), 16),
    (kind("bipolar", 5, beats=3), 16),
    (kind("uint17", 1, beats=3), 8),
    (kind("int32", 5), 16),
    (kind("float16", 4, beats=2), 8),
]


def number(data):
    return int.from_bytes(data, "little")


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def regroup(lanes_in, lanes_out, packets, stall):
    dut = Regrouper(lanes_in=lanes_in, lanes_out=lanes_out, element_bits=8)
    bench = StreamBench(dut, stall=stall, seed=lanes_in)
    beats = [
        {
            "data": number(piece),
            "last": (n + 1) * lanes_in >= len(packet),
            "unused": lanes_in - len(piece),
        }
        for packet in packets
        for n, piece in enumerate(pieces(packet, lanes_in))
    ]
    bench.source(dut.i, beats)
    sink = bench.sink(dut.o, packets=len(packets))
    bench.run(linger=8)
    return sink


@pytest.mark.parametrize(
    ("lanes_in", "lanes_out"), [(1, 1), (8, 8), (4, 3), (8, 1), (1, 8), (8, 21), (6, 4), (75, 8)]
)
def test_the_regrouper_keeps_order_and_marks_each_end(lanes_in, lanes_out):
    rng = np.random.default_rng(lanes_out)
    sizes = [1, lanes_in, lanes_out, lanes_in * lanes_out, *rng.integers(1, 90, 5)]
    packets = [rng.bytes(size) for size in sizes]
    got = iter(regroup(lanes_in, lanes_out, packets, stall=0.3).payloads)
    for packet in packets:
        for n, piece in enumerate(pieces(packet, lanes_out)):
            beat = next(got)
            assert beat.data % (1 << 8 * len(piece)) == number(piece)
            assert beat.last == ((n + 1) * lanes_out >= len(packet))
            assert beat.partial == (len(piece) < lanes_out)
    assert next(got, None) is None


@pytest.mark.parametrize(("lanes_in", "lanes_out"), [(8, 8), (8, 7), (7, 8), (8, 9), (9, 8)])
def test_the_regrouper_never_idles_its_narrower_side(lanes_in, lanes_out):
    size = 2 * lanes_in * lanes_out
    sink = regroup(lanes_in, lanes_out, [bytes(size)], stall=0)
    assert sink.cycles[-1] <= size // min(lanes_in, lanes_out) + 3


def send(taken, word_bytes, data, samples, last="batch"):
    """Return the beats that a sender makes of ``data``, and whether it found it misframed."""
    dut = Sender(taken, word_bytes=word_bytes, last=last)
    bench = StreamBench(dut, stall=0.4)
    beats = min(samples * taken.beats, -(-len(data) // (taken.per_beat * taken.element_bytes)))
    sink, misframed = bench.sink(dut.o, beats=beats), bench.probe(dut.misframed)

    async def feed(ctx):
        ctx.set(dut.samples, samples)
        ctx.set(dut.start, 1)
        await ctx.tick()
        ctx.set(dut.start, 0)
        words = pieces(data, word_bytes)
        for n, word in enumerate(words):
            while not ctx.get(dut.i.room):
                await ctx.tick()
            ctx.set(dut.i.payload.data.as_value(), number(word))
            ctx.set(dut.i.payload.keep, (1 << len(word)) - 1)
            ctx.set(dut.i.payload.last, n == len(words) - 1)
            ctx.set(dut.i.valid, 1)
            await ctx.tick()
            ctx.set(dut.i.valid, 0)

    bench.run(feed, linger=8)
    return sink.payloads, misframed[-1]


@pytest.mark.parametrize(("taken", "word_bytes"), KINDS, ids=lambda k: getattr(k, "type", k))
def test_the_sender_saturates_and_packs(taken, word_bytes):
    x = awkward(np.random.default_rng(1), taken, 15)
    beats, misframed = send(taken, word_bytes, x.tobytes(), len(x), last="sample")
    assert [beat.data for beat in beats] == beats_of(x, taken)
    assert [beat.last for beat in beats] == [*[0] * (taken.beats - 1), 1] * len(x)
    assert not misframed


def test_the_example_in_the_docstring():
    beats, _ = send(kind("int4", 2), 8, bytes.fromhex("01 fe 64 03"), 2)
    assert [(beat.data, beat.last) for beat in beats] == [(0xE1, 0), (0x37, 1)]


@pytest.mark.parametrize("error", [-12, -6, -1, 0, 1, 6, 12, 80])
def test_the_sender_notices_any_other_length(error):
    _, misframed = send(kind("int4", 6, beats=2), 8, bytes(36 + error), 3)
    assert misframed == (error != 0)


@pytest.mark.parametrize(("given", "word_bytes"), KINDS, ids=lambda k: getattr(k, "type", k))
def test_the_receiver_unpacks_its_count_and_leaves_the_rest(given, word_bytes):
    x = awkward(np.random.default_rng(2), given, 8)
    padding = (1 << given.tdata_bits) - (1 << given.beat_bits)
    dut = Receiver(given, word_bytes=word_bytes)
    bench = StreamBench(dut, stall=0.4)
    bench.source(dut.i, [beat | padding for beat in beats_of(x, given)])
    sink = bench.sink(dut.o, packets=2)

    async def command(ctx):
        for samples in 1, 7:
            await ctx.tick().repeat(10)
            ctx.set(dut.samples, samples)
            ctx.set(dut.start, 1)
            await ctx.tick()
            ctx.set(dut.start, 0)
            await ctx.tick().until(~dut.busy)

    bench.run(command, linger=8)
    words = iter(sink.payloads)
    for part in x[:1], x[1:]:
        expected = saturated(part, given).astype(f"u{given.element_bytes}").tobytes()
        packet = [next(words) for _ in pieces(expected, word_bytes)]
        assert b"".join(bytes(list(word.data)) for word in packet)[: len(expected)] == expected
        assert [word.last for word in packet] == [*[0] * (len(packet) - 1), 1]
