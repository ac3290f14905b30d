"""A back end for the real driver, whose engine sits between cocotbext-axi's models."""

import numpy as np
from cocotb.task import resume
from cocotb.triggers import First, RisingEdge, Timer
from cocotbext.axi import (
    AddressSpace,
    AxiBus,
    AxiLiteBus,
    AxiLiteMaster,
    AxiResp,
    AxiSlave,
    MemoryRegion,
)

from streampe.abi.descriptors import BODIES, DESCRIPTOR_WORD, Kind, Operator
from streampe.abi.registers import LIST_LOW, START
from streampe.driver.backend import Backend, Buffer
from streampe.driver.memory.arena import Arena

from .bench import CLOCK_NS, model, pause_at_random

MEMORY_BYTES = 1 << 18
HEAP_BYTES = 1 << 16
"""The driver allocates from the bottom of memory; benches place tensors above that."""


class Coherent(Buffer):
    def __init__(self, address, array, release=lambda: None):
        self.address, self.array, self._release = address, array, release

    def flush(self):
        pass

    def invalidate(self):
        pass

    def release(self):
        self._release()


class BusModels(Backend):
    """Use it from ``cocotb.task.bridge``. Outside ``memory``, the slave answers SLVERR.

    The timeout is in simulated time. ``features`` gathers what the descriptors have asked for.
    """

    default_timeout = abort_timeout = 20_000 * CLOCK_NS * 1e-9

    def __init__(self, dut, rng):
        # Set the top address bit, so that none can be dropped unnoticed.
        self.base, self._irq = 1 << len(dut.m_axi_araddr) - 1, dut.irq
        contents = bytearray(rng.bytes(MEMORY_BYTES))
        self.memory, self._heap = np.frombuffer(contents, np.uint8), Arena(HEAP_BYTES)
        self.features, self._list = set(), 0
        space = AddressSpace()
        space.register_region(MemoryRegion(MEMORY_BYTES, mem=contents), self.base)
        slave = model(AxiSlave, AxiBus.from_prefix(dut, "m_axi"), dut, target=space)
        self._master = model(AxiLiteMaster, AxiLiteBus.from_prefix(dut, "s_axi"), dut)

        for channel in _channels(slave):
            channel.queue_occupancy_limit = 32  # Its default of 2 would keep few bursts open.
        pause_at_random([*_channels(slave), *_channels(self._master)], rng)

    @resume
    async def read_register(self, offset):
        answer = await self._master.read(offset, 4)
        assert answer.resp == AxiResp.OKAY
        return int.from_bytes(answer.data, "little")

    @resume
    async def write_register(self, offset, value):
        answer = await self._master.write(offset, value.to_bytes(4, "little"))
        assert answer.resp == AxiResp.OKAY
        if offset == LIST_LOW.offset:
            self._list = (value - self.base) % (1 << 32)
        if offset == START.offset:
            self.features.update(_features(self.memory[self._list :][:value].view("<u8").tolist()))

    @resume
    async def wait(self, timeout):
        if not self._irq.value:
            await First(RisingEdge(self._irq), Timer(round(timeout * 1e9), "ns"))
        return bool(self._irq.value)

    def allocate(self, nbytes):
        at = self._heap.allocate(nbytes)
        return Coherent(self.base + at, self.memory[at : at + nbytes], lambda: self._heap.free(at))

    def map(self, address, nbytes):
        at = address - self.base
        exists = 0 <= at <= MEMORY_BYTES - nbytes
        return Coherent(address, self.memory[at:][:nbytes] if exists else np.zeros(nbytes, "u1"))

    def wrap(self, buffer):
        raise ValueError("the bus models reach no host array")

    def close(self):
        pass


def _features(words):
    """Yield each step's operator, and each field in use, as in "SHUFFLE" and "READ.joined"."""
    for word in map(DESCRIPTOR_WORD.unpack, words):
        kind = Kind(word["kind"])
        fields = BODIES[kind].unpack(word["body"])
        yield from (f"{kind.name}.{name}" for name, value in fields.items() if value)
        if kind is Kind.STEP:
            yield Operator(fields["operator"]).name


def _channels(port):
    writes, reads = port.write_if, port.read_if
    return writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel
