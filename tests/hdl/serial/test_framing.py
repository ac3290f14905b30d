import pytest

from streampe.abi.serial import ESCAPE, FLAG, HEADER_BYTES, MAX_MESSAGE_BYTES, encode_frame
from streampe.hdl.serial.framing import FrameReceiver, FrameSender
from streampe.sim import StreamBench

AWKWARD = bytes([FLAG, ESCAPE, ESCAPE, FLAG, 0x5E, 0x5D, 0, 0xFF, 1, 2, FLAG])
SHORTEST = bytes(range(HEADER_BYTES))


def receive(frames, *, gap, stall=0.0):
    """Send each frame at one byte a clock, ``gap`` clocks apart, and return the messages."""
    dut = FrameReceiver()

    async def drive(ctx):
        for frame in frames:
            for byte in frame:
                ctx.set(dut.i.payload, byte)
                ctx.set(dut.i.valid, 1)
                await ctx.tick()
            ctx.set(dut.i.valid, 0)
            await ctx.tick().repeat(gap(frame))

    bench = StreamBench(dut, stall=stall)
    got = bench.sink(dut.o)
    bench.run(drive, linger=sum(len(frame) + gap(frame) for frame in frames) + 64)
    messages, beats = [], got.payloads
    while beats:
        message, beats = beats[: beats[0].left + 1], beats[beats[0].left + 1 :]
        assert [beat.left for beat in message] == list(reversed(range(len(message))))
        messages.append(bytes(beat.data for beat in message))
    return messages


def test_receives_messages_of_every_extreme_at_a_byte_in_two_clocks(rng):
    messages = [SHORTEST, AWKWARD, rng.bytes(MAX_MESSAGE_BYTES), SHORTEST]
    assert receive(list(map(encode_frame, messages)), gap=lambda f: 2 * len(f)) == messages


def test_receives_under_stalls():
    frames = [encode_frame(AWKWARD), encode_frame(SHORTEST)]
    assert receive(frames, gap=lambda _: 120, stall=0.5) == [AWKWARD, SHORTEST]


def test_no_damaged_frame_gets_through(rng):
    good = encode_frame(AWKWARD)
    damaged = [
        encode_frame(SHORTEST[1:]),
        encode_frame(bytes(MAX_MESSAGE_BYTES + 1)),
        encode_frame(bytes(MAX_MESSAGE_BYTES))[:-1] + bytes([0, FLAG]),
        good[:-1] + bytes([ESCAPE, FLAG]),
    ]
    for at in range(1, len(good) - 1):
        damaged.append(good[:at] + good[at + 1 :])
        damaged.append(good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :])
    assert receive([*damaged, rng.bytes(9) + good], gap=lambda _: 1) == [AWKWARD]


def test_a_frame_that_comes_too_early_neither_passes_nor_harms_the_one_before():
    first, second, third = bytes(range(40)), bytes(range(40, 120)), AWKWARD
    frames = list(map(encode_frame, [first, second, third]))
    assert receive(frames, gap=lambda _: 1) == [first, third]


@pytest.mark.parametrize("stall", [0, 0.5])
def test_sends_what_the_host_would(stall, rng):
    messages = [AWKWARD, b"\0", *(rng.bytes(3) for _ in range(40))]
    expected = b"".join(map(encode_frame, messages))
    assert any(ESCAPE in encode_frame(each)[4:] for each in messages[2:]), "a CRC needs escaping"

    dut = FrameSender()
    bench = StreamBench(dut, stall=stall)
    beats = [{"data": b, "last": at == len(m) - 1} for m in messages for at, b in enumerate(m)]
    bench.source(dut.i, beats)
    got = bench.sink(dut.o, beats=len(expected))
    bench.run(max_cycles=(20 if stall else 2) * len(expected) + 1)
    assert bytes(got.bits) == expected
