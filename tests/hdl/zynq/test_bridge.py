import random

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from streampe.hdl.zynq.bridge import ControlBridge
from streampe.hdl.zynq.processor import BLOCKS
from streampe.sim import StreamBench

FIXED, INCR, WRAP = range(3)
BASE = 0x4000_0000
MARK = 0xC0DE_0000
SLVERR = 2


class Bridged(wiring.Component):
    """The bridge on a slow slave that reads MARK plus the address, and always reports an error."""

    def __init__(self, port):
        self.bridge = ControlBridge(port)
        super().__init__({"processor": In(port.signature)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.bridge = self.bridge
        wiring.connect(m, wiring.flipped(self.processor), self.bridge.processor)
        lite, phase, addressed, filled = self.bridge.engine, Signal(3), Signal(), Signal()
        m.d.sync += phase.eq(phase + 1)
        m.d.comb += [
            lite.ar.ready.eq(phase[0] & ~lite.r.valid),
            lite.aw.ready.eq(phase[1] & ~addressed),
            lite.w.ready.eq(phase[2] & ~filled),
            lite.b.valid.eq(addressed & filled),
            lite.b.payload.resp.eq(SLVERR),
            lite.r.payload.resp.eq(SLVERR),
        ]
        with m.If(lite.ar.valid & lite.ar.ready):
            m.d.sync += [lite.r.valid.eq(1), lite.r.payload.data.eq(MARK + lite.ar.payload.addr)]
        with m.If(lite.r.valid & lite.r.ready):
            m.d.sync += [lite.r.valid.eq(0), lite.r.payload.data.eq(-1)]
        for flag, channel in ((addressed, lite.aw), (filled, lite.w)):
            with m.If(channel.valid & channel.ready):
                m.d.sync += flag.eq(1)
            with m.If(lite.b.valid & lite.b.ready):
                m.d.sync += flag.eq(0)
        return m


def addresses(request):
    """Return the address of each beat, by the AXI specification's formulas."""
    start, size, beats = request["addr"], 1 << request["size"], request["len"] + 1
    if request["burst"] == FIXED:
        return [start] * beats
    if request["burst"] == WRAP:
        floor = start // (size * beats) * size * beats
        return [floor + (start - floor + n * size) % (size * beats) for n in range(beats)]
    return [start, *(start // size * size + n * size for n in range(1, beats))]


def is_register(address):
    return address % 16 == 0 and address - BASE < 0x1000


def register_value(address):
    return MARK + address - BASE if is_register(address) else 0


def random_requests(rng, port, count):
    for _ in range(count):
        burst = rng.choice([FIXED, INCR, INCR, WRAP])
        size = rng.randrange((port.data_width // 8).bit_length())
        beats = rng.choice([2, 4, 8, 16]) if burst == WRAP else rng.choice([1, 1, 2, 3, 16])
        offset = rng.randrange(0xE00)
        offset -= offset % rng.choice([16, 16, 4, 1])
        if burst == WRAP:
            offset -= offset % 2**size
        page = rng.choice([0, 0, 0, 0x1000, 0x800_0000])
        identity = rng.getrandbits(port.id_width)
        fields = {"len": beats - 1, "size": size, "burst": burst}
        yield {"id": identity, "addr": BASE + page + offset, **fields}


@pytest.mark.parametrize("family", BLOCKS)
@pytest.mark.parametrize(
    ("address_stall", "data_stall"),
    [(0, 0), (0.95, 0), (0, 0.8)],
    ids=["busy", "data-first", "slow"],
)
def test_every_burst_is_answered_and_only_registers_are_touched(family, address_stall, data_stall):
    rng, port = random.Random(family), BLOCKS[family].control
    reads, writes = ([*random_requests(rng, port, 40)] for _ in range(2))
    if not port.axi3:
        reads.append({"id": 1, "addr": BASE, "len": 255, "size": 2, "burst": INCR})
    beats = [
        (address, rng.getrandbits(port.data_width), rng.getrandbits(4), n == request["len"])
        for request in writes
        for n, address in enumerate(addresses(request))
    ]

    dut = Bridged(port)
    bench, lite = StreamBench(dut, stall=data_stall), dut.bridge.engine
    bench.source(dut.processor.ar, reads, stall=address_stall)
    bench.source(dut.processor.aw, writes, stall=address_stall)
    sent = bench.source(
        dut.processor.w, [{"data": d, "strb": s, "last": e} for _, d, s, e in beats]
    )
    data = bench.sink(dut.processor.r, packets=len(reads))
    responses = bench.sink(dut.processor.b, beats=len(writes))
    written_to, written = bench.monitor(lite.aw), bench.monitor(lite.w)
    bench.monitor(lite.ar)
    bench.run(max_cycles=10_000)

    assert [(r.id, r.data, r.resp, r.last) for r in data.payloads] == [
        (request["id"], register_value(at), 0, n == request["len"])
        for request in reads
        for n, at in enumerate(addresses(request))
    ]
    assert [(b.id, b.resp) for b in responses.payloads] == [(each["id"], 0) for each in writes]
    hits = [(at - BASE, word % 2**32, strb) for at, word, strb, _ in beats if is_register(at)]
    assert len(hits) > 20
    assert [(a, w.data, w.strb) for a, w in zip(written_to.bits, written.payloads)] == hits
    ends = [cycle for cycle, (*_, last) in zip(sent.cycles, beats) if last]
    assert all(answer > end for answer, end in zip(responses.cycles, ends))
