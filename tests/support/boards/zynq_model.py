"""A Zynq's processing system as the fabric sees it, driving a ZynqTop by the block's pin names."""

import math
import random

from amaranth import Cat
from amaranth.sim import Simulator

from streampe.abi.zynq import ZYNQ_FAMILIES
from streampe.driver.backend import Backend
from streampe.hdl.zynq import ZynqTop
from streampe.hdl.zynq.processor import BLOCKS
from streampe.sim.device.memory import (
    AxiRequest,
    Conditions,
    MasterPins,
    MemoryModel,
    MemoryTiming,
    WriteBeat,
)
from streampe.sim.device.region import blank_region

PINS = {
    "zynq7000": ("SAXIHP0", "IRQF2P", ["MAXIGP0ACLK", "SAXIHP0ACLK"]),
    "zynqmp": ("SAXIGP2", "PLPSIRQ0", ["MAXIGP0ACLK", "SAXIGP2RCLK", "SAXIGP2WCLK"]),
}
INCR = 1
MAX_CYCLES = 20_000


class Fabric:
    """A ZynqTop in Amaranth's simulator."""

    def __init__(self, family, **engine):
        self._hp, self._irq, self._clocks = PINS[family]
        self._processor = (top := ZynqTop(family, **engine)).processor
        self._simulator = Simulator(top)
        self._simulator.add_testbench(self._clock_pins)

    def cycle(self, driven):
        """Set the processor's outputs, and return its inputs as they are before the next edge."""
        self._driven, self._seen = driven, {}
        while not self._seen:
            self._simulator.advance()
        return self._seen

    async def _clock_pins(self, ctx):
        processor, before = self._processor, {}
        watched = {
            name: value
            for name, value in processor.inputs.items()
            if name.startswith(("MAXIGP0", self._hp, self._irq))
        }
        while True:
            changed = {name: n for name, n in self._driven.items() if before.get(name) != n}
            pins, bits = [processor.outputs[name] for name in changed], 0
            for pin, value in zip(reversed(pins), reversed(changed.values())):
                bits = bits << len(pin) | value
            ctx.set(Cat(*pins), bits)
            before.update(changed)
            seen = {name: ctx.get(value) for name, value in watched.items()}
            for level in (1, 0):
                ctx.set(processor.clock, level)
                assert all(ctx.get(processor.inputs[name]) == level for name in self._clocks)
            self._seen = seen
            await ctx.delay(1e-8)


class ZynqModel(Backend):
    """Every register access is a burst with a fresh ID; write data often precedes its address."""

    default_timeout = math.inf

    def __init__(self, family, *, control_bits, memory_base, fabric=None, **engine):
        self._family, self._beat_bytes = ZYNQ_FAMILIES[family], control_bits // 8
        self._hp, self._irq, _ = PINS[family]
        self._fabric = fabric or Fabric(family, **engine)
        self._storage = blank_region(1 << 20, memory_base, self._family.address_width)
        self._memory = MemoryModel(self._storage.array, memory_base, self._family.data_width // 8)
        self._memory.configure(Conditions(MemoryTiming(read_latency=8, write_latency=5, stall=0.1)))
        self._memory.clock(MasterPins(None, None, None, 0, 0), reset=True)
        self._random, self._ids = random.Random(1), 1 << BLOCKS[family].control.id_width

    def _cycle(self, **control):
        """Run a cycle with these pins of the control port high; return what the fabric drove."""
        idle = dict.fromkeys(["ARVALID", "AWVALID", "WVALID", "RREADY", "BREADY"], 0)
        driven = {f"MAXIGP0{name}": int(n) for name, n in (idle | control).items()}
        for name, value in self._memory.pins._asdict().items():
            driven[self._hp + name.upper()] = int(value)
        seen = self._fabric.cycle(driven)

        def hp(name):
            return seen[self._hp + name.upper()]

        for channel in ("ar", "aw", "w"):
            assert not seen.get(f"{self._hp}{channel.upper()}ID"), "IDs may reorder traffic"
        beats = [
            kind(*(hp(channel + field) for field in kind._fields))
            if hp(f"{channel}valid")
            else None
            for channel, kind in (("ar", AxiRequest), ("aw", AxiRequest), ("w", WriteBeat))
        ]
        self._memory.clock(MasterPins(*beats, hp("rready"), hp("bready")), reset=False)
        return {name.removeprefix("MAXIGP0"): value for name, value in seen.items()}

    def _request(self, channel, offset, beats):
        fields = {
            "ID": self._random.randrange(self._ids),
            "ADDR": self._family.control_base + offset,
            "LEN": beats - 1,
            "SIZE": self._beat_bytes.bit_length() - 1,
            "BURST": INCR,
        }
        return {channel + name: value for name, value in fields.items()}

    def read_register(self, offset):
        before = min(self._random.randrange(3), offset // self._beat_bytes)
        beats = before + self._random.randint(1, 2)
        pins, words = self._request("AR", offset - before * self._beat_bytes, beats), []
        asking = True
        for _ in range(MAX_CYCLES):
            ready = self._random.random() < 0.7
            seen = self._cycle(**pins, ARVALID=asking, RREADY=ready)
            if seen["ARREADY"]:
                asking = False
            if ready and seen["RVALID"]:
                words.append(seen["RDATA"])
                expected = (pins["ARID"], 0, len(words) == beats)
                assert (seen["RID"], seen["RRESP"], seen["RLAST"]) == expected
                if seen["RLAST"]:
                    return words[before] & 0xFFFF_FFFF
        raise AssertionError("the processor has hung on a read")

    def write_register(self, offset, value):
        # The second beat is the rest of a wide store, or on a wide port has no strobe.
        second_strobe = 0xF if self._beat_bytes == 4 else 0
        beats = [(value, 0xF), (0xDEAD_BEEF, second_strobe)][: self._random.randint(1, 2)]
        pins, delay = self._request("AW", offset, len(beats)), self._random.randrange(4)
        asking = True
        for cycle in range(MAX_CYCLES):
            offered, ready = asking and cycle >= delay, self._random.random() < 0.7
            if beats:
                pins.update(WDATA=beats[0][0], WSTRB=beats[0][1], WLAST=len(beats) == 1)
            seen = self._cycle(**pins, AWVALID=offered, WVALID=bool(beats), BREADY=ready)
            if seen["BVALID"]:
                assert (asking, beats, seen["BID"], seen["BRESP"]) == (False, [], pins["AWID"], 0)
                if ready:
                    return
            if offered and seen["AWREADY"]:
                asking = False
            if seen["WREADY"]:
                beats = beats[1:]
        raise AssertionError("the processor has hung on a write")

    def wait(self, timeout):
        return any(self._cycle()[self._irq] == 1 for _ in range(MAX_CYCLES))

    def allocate(self, nbytes):
        return self._storage.allocate(nbytes)

    def wrap(self, buffer):
        return self._storage.wrap(buffer)

    def map(self, address, nbytes):
        return self._storage.map(address, nbytes)

    def close(self):
        pass
