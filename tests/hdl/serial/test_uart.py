from itertools import pairwise

import pytest

from streampe.hdl.serial.uart import UartReceiver, UartTransmitter, clocks_per_bit
from streampe.sim import StreamBench

BYTES = [0x00, 0xFF, 0x55, 0xAA, 0x01, 0x80, 0x7E]


def line_bits(byte, stop=1):
    return [0, *(byte >> bit & 1 for bit in range(8)), stop]


def receive(bits, divisor, stretch=1.0):
    dut, period = UartReceiver(divisor=divisor), divisor * stretch
    levels = [1] * 4 + [bits[int(clock / period)] for clock in range(int(len(bits) * period))]

    async def drive(ctx):
        for level in [*levels, 1]:
            ctx.set(dut.rx, level)
            await ctx.tick()

    bench = StreamBench(dut)
    got = bench.monitor(dut.o)
    bench.run(drive, linger=len(levels) + 12 * divisor)
    return got.bits


@pytest.mark.parametrize(("divisor", "stretch"), [(4, 1), (5, 1), (17, 0.96), (17, 1.04)])
def test_receives_back_to_back_bytes_from_a_fast_or_slow_sender(divisor, stretch):
    assert receive([bit for byte in BYTES for bit in line_bits(byte)], divisor, stretch) == BYTES


def test_a_byte_without_a_stop_bit_and_a_break_yield_nothing():
    bits = [*line_bits(0x31, stop=0), *[0] * 25, 1, *line_bits(0x42)]
    assert receive(bits, 8) == [0x42]


def test_a_glitch_yields_nothing():
    assert receive([0], 8, stretch=0.3) == []


@pytest.mark.parametrize("divisor", [4, 7])
def test_transmits_each_bit_for_its_whole_time(divisor):
    dut = UartTransmitter(divisor=divisor)
    bench = StreamBench(dut)
    sent, line = bench.source(dut.i, BYTES), bench.probe(dut.tx)
    bench.run(linger=12 * divisor)

    expected = []
    for byte in BYTES:
        expected += [1, *(bit for bit in line_bits(byte) for _ in range(divisor))]
    assert line == expected + [1] * (len(line) - len(expected))
    assert {b - a for a, b in pairwise(sent.cycles)} == {10 * divisor + 1}


def test_the_divisor_is_the_nearest():
    assert clocks_per_bit(50_000_000, 1_000_000) == 50
    assert clocks_per_bit(50_000_000, 3_000_000) == 17


@pytest.mark.parametrize(
    ("clock_hz", "baud", "message"),
    [
        (25_000_000, 3_000_000, "nearest rate is 3,125,000"),
        (2_000_000, 1_000_000, "nearest rate is 500,000"),
        (25_000_000, 0, "baud must be"),
        (25e6, 115_200, "clock_hz must be"),
    ],
)
def test_a_rate_that_cannot_be_made_is_refused(clock_hz, baud, message):
    with pytest.raises(ValueError, match=message):
        clocks_per_bit(clock_hz, baud)
