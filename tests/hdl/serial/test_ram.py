import numpy as np
import pytest

from streampe.hdl.serial.ram import DECODE_ERROR, AxiRam
from streampe.sim import StreamBench

SIZE = 448


class Bench(StreamBench):
    """Writes bursts and, once all are answered, reads bursts. A burst is (address, beats)."""

    def __init__(self, data_width=64, stall=0.0):
        self.dut = AxiRam(memory_bytes=SIZE, address_width=32, data_width=data_width)
        self.word = data_width // 8
        super().__init__(self.dut, stall=stall)

    def transfer(self, writes, beats, reads, *testbenches):
        bus = self.dut.bus
        self.source(bus.aw, [{"addr": address, "len": count - 1} for address, count in writes])
        self.w = self.source(bus.w, beats)
        self.b = self.sink(bus.b, beats=len(writes))
        self.ar = self.monitor(bus.ar)
        self.r = self.sink(bus.r, beats=sum(count for _, count in reads))

        async def read_back(ctx):
            while len(self.b.bits) < len(writes):
                await ctx.tick()
            for address, count in reads:
                ctx.set(bus.ar.payload, {"addr": address, "len": count - 1})
                ctx.set(bus.ar.valid, 1)
                await ctx.tick().until(bus.ar.ready)
            ctx.set(bus.ar.valid, 0)

        self.run(read_back, *testbenches, max_cycles=3000)
        return b"".join(beat.data.to_bytes(self.word, "little") for beat in self.r.payloads)


def words(content, size=8):
    return [
        {"data": int.from_bytes(content[at : at + size], "little"), "strb": (1 << size) - 1}
        for at in range(0, len(content), size)
    ]


@pytest.mark.parametrize(("data_width", "stall"), [(64, 0), (64, 0.6), (128, 0.3)])
def test_random_bursts_with_strobes(data_width, stall, rng):
    bench, model, beats = Bench(data_width, stall), np.zeros(SIZE, np.uint8), []
    word, counts = bench.word, rng.choice([1, 1, 2, 5, 16], 14).tolist()
    bursts = [(word * int(rng.integers(SIZE // word - count + 1)), count) for count in counts]
    for address, count in bursts:
        for at in range(address, address + count * word, word):
            content, strobes = rng.bytes(word), rng.random(word) < 0.7
            model[at : at + word][strobes] = np.frombuffer(content, np.uint8)[strobes]
            strb = sum(1 << lane for lane in np.flatnonzero(strobes).tolist())
            beats.append({"data": int.from_bytes(content, "little"), "strb": strb})

    got = bench.transfer(bursts, beats, bursts)
    assert got == b"".join(model[at : at + count * word].tobytes() for at, count in bursts)
    assert [beat.last for beat in bench.r.payloads] == [
        beat == count - 1 for count in counts for beat in range(count)
    ]
    assert bench.b.bits == [0] * len(bursts)
    assert not any(beat.resp for beat in bench.r.payloads)


def test_moves_a_beat_a_clock_after_six(rng):
    bench, bursts, content = Bench(), [(0, 16), (128, 2), (144, 16)], rng.bytes(272)
    assert bench.transfer(bursts, words(content), bursts) == content
    assert bench.w.cycles == list(range(1, 35))
    assert bench.r.cycles == [bench.ar.cycles[0] + 6 + beat for beat in range(34)]


def test_beats_beyond_the_end_get_an_error_and_do_not_wrap_around():
    bench, outside = Bench(), [(SIZE - 8, 12), (512, 1), (1 << 31, 1)]
    got = bench.transfer([*outside, (8, 1)], words(b"\xff" * 120), [(0, 3), *outside])
    assert got[:32] == bytes(8) + b"\xff" * 8 + bytes(8) + b"\xff" * 8
    assert bench.b.bits == [DECODE_ERROR] * 3 + [0]
    assert [beat.resp for beat in bench.r.payloads] == [0] * 4 + [DECODE_ERROR] * 13


def test_the_host_and_the_bus_share_the_memory_at_the_same_time(rng):
    bench, from_bus, from_host = Bench(), rng.bytes(256), rng.bytes(16)
    request, answers = bench.dut.host.request, bench.monitor(bench.dut.host.response)
    accesses = [{"address": 256 + at, "write": 1, "data": b} for at, b in enumerate(from_host)]
    accesses += [{"address": address} for address in range(3, 23)]

    async def host(ctx):
        for access in accesses:
            ctx.set(request.payload, access)
            ctx.set(request.valid, 1)
            await ctx.tick()
            ctx.set(request.valid, 0)
            await ctx.tick()

    bursts = [(0, 16), (128, 16)]
    got = bench.transfer(bursts, words(from_bus), [*bursts, (256, 2)], host)
    assert got == from_bus + from_host
    assert bytes(answers.bits) == from_bus[3:23]
