import pytest

from streampe.abi.serial import (
    GREETING,
    GREETING_BYTES,
    HEADER,
    HEADER_BYTES,
    LINK_VERSION,
    MAX_PAYLOAD_BYTES,
    Command,
    Outcome,
)
from streampe.hdl.serial.bridge import Bridge
from streampe.sim import StreamBench

SIZE = 2048


def message(command, address, length, payload=b"", outcome=Outcome.REQUEST):
    fields = {"command": command, "address": address, "length": length, "outcome": outcome}
    return HEADER.pack(sequence=0xBEEF, **fields).to_bytes(HEADER_BYTES, "little") + payload


HELLO = message(Command.HELLO, 0, GREETING_BYTES)


def reply(request, outcome=Outcome.DONE, payload=b""):
    fields = HEADER.unpack(int.from_bytes(request[:HEADER_BYTES], "little"))
    return message(fields["command"], fields["address"], fields["length"], payload, outcome)


def converse(requests, stall=0.0):
    """Return the replies, and what was written to memory and to the registers."""
    dut, memory, registers = Bridge(memory_bytes=SIZE, clock_hz=50_000_000), {}, {}
    control, port = dut.control, dut.memory
    bench = StreamBench(dut, stall=stall)
    bench.source(
        dut.i, [{"data": b, "left": len(r) - 1 - at} for r in requests for at, b in enumerate(r)]
    )
    got = bench.sink(dut.o, packets=len(requests))
    ar, aw, w = (bench.sink(channel) for channel in (control.ar, control.aw, control.w))

    async def serve_memory(ctx):
        async for _, _, valid, access in ctx.tick().sample(port.request.valid, port.request.p):
            if valid and access.write:
                memory[access.address] = access.data
            ctx.set(port.response.valid, valid and not access.write)
            ctx.set(port.response.payload, memory.get(access.address, 0))

    async def serve_registers(ctx):
        reads = writes = 0
        while True:
            await ctx.tick()
            if writes < min(len(aw.bits), len(w.bits)):
                assert w.payloads[writes].strb == 0b1111
                registers[aw.bits[writes]], writes = w.payloads[writes].data, writes + 1
                channel = control.b
            elif reads < len(ar.bits):
                ctx.set(control.r.p.data, registers[ar.bits[reads]])
                channel, reads = control.r, reads + 1
            else:
                continue
            ctx.set(channel.valid, 1)
            await ctx.tick().until(channel.ready)
            ctx.set(channel.valid, 0)

    bench.run(serve_memory, serve_registers)
    replies = [b""]
    for beat in got.payloads:
        replies[-1] += bytes([beat.data])
        replies += [b""] * beat.last
    return replies[:-1], memory, registers


def test_hello_describes_the_board():
    greeting = GREETING.pack(version=LINK_VERSION, memory_bytes=SIZE, clock_hz=50_000_000)
    expected = reply(HELLO, payload=greeting.to_bytes(GREETING_BYTES, "little"))
    assert converse([HELLO]) == ([expected], {}, {})


@pytest.mark.parametrize("stall", [0, 0.6])
def test_reads_and_writes(stall, rng):
    content = rng.bytes(19)
    requests = [
        message(Command.WRITE_MEMORY, SIZE - 19, 19, content),
        message(Command.WRITE_REGISTER, 0xFFC, 4, b"\x78\x56\x34\x12"),
        message(Command.WRITE_REGISTER, 0x10, 4, b"\x01\0\0\0"),
        message(Command.READ_MEMORY, SIZE - 18, 18),
        message(Command.READ_MEMORY, SIZE - 19, 1),
        message(Command.READ_REGISTER, 0xFFC, 4),
    ]
    payloads = [b"", b"", b"", content[1:], content[:1], b"\x78\x56\x34\x12"]
    replies, memory, registers = converse([HELLO, *requests], stall)
    assert replies[1:] == [reply(r, payload=p) for r, p in zip(requests, payloads)]
    assert memory == dict(enumerate(content, SIZE - 19))
    assert registers == {0xFFC: 0x12345678, 0x10: 1}


def test_impossible_requests_are_refused_and_do_nothing():
    requests = [
        message(0, 0, 0),
        message(6, 0, 4),
        message(Command.HELLO, 0, 4),
        message(Command.READ_MEMORY, 0, 0),
        message(Command.READ_MEMORY, 0, MAX_PAYLOAD_BYTES + 1),
        message(Command.READ_MEMORY, 0, 2, b"ab"),
        message(Command.READ_MEMORY, 0, 2, outcome=Outcome.DONE),
        message(Command.WRITE_MEMORY, SIZE - 1, 2, b"ab"),
        message(Command.WRITE_MEMORY, 0xFFFF_FFFF, 2, b"ab"),
        message(Command.WRITE_MEMORY, 0, 2, b"abc"),
        message(Command.WRITE_MEMORY, 0, 2, b"a"),
        message(Command.WRITE_REGISTER, 2, 4, b"abcd"),
        message(Command.WRITE_REGISTER, 0x1000, 4, b"abcd"),
        message(Command.WRITE_REGISTER, 0, 2, b"ab"),
        message(Command.READ_REGISTER, 0, 8),
    ]
    replies, memory, registers = converse([HELLO, *requests])
    assert replies[1:] == [reply(request, Outcome.REFUSED) for request in requests]
    assert memory == registers == {}


def test_nothing_is_done_between_a_reset_and_a_hello():
    requests = [
        message(Command.WRITE_MEMORY, 0, 1, b"a"),
        message(Command.WRITE_REGISTER, 0, 4, b"abcd"),
        message(Command.READ_MEMORY, 0, 1),
    ]
    assert converse(requests) == ([reply(each, Outcome.RESET) for each in requests], {}, {})
