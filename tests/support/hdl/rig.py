"""Run descriptors on a simulated engine through its registers alone, as a C program would."""

import numpy as np

from streampe.abi import Fault, registers
from streampe.abi.descriptors import Operator, Pattern, Read, Step, Write, assemble, list_bytes

ENGINES = {"64 bits": {}, "128 bits": {"data_width": 128, "address_width": 40}}
"""Each other configuration would be one more model to compile."""

SIZE = 0x20000
LIST, SOURCE, TARGET = 0, 0x8000, 0x10000
"""Offsets in the rig's memory. Only TARGET and what follows lies in the default window."""


def addresses(pattern):
    """Return the address of each byte of each run."""
    starts = np.array([pattern.address])
    for loop in pattern.loops:
        starts = np.add.outer(loop.stride * np.arange(loop.count), starts).ravel()
    return np.add.outer(starts, np.arange(pattern.length))


class Rig:
    def __init__(self, backend, seed=0):
        self.backend, self.base = backend, backend.memory_base
        self.memory = backend.memory[:SIZE]
        backend.thaw()
        backend.clear_faults()
        backend.configure(stall=0, jitter=0, read_latency=30, write_latency=20, seed=seed)
        backend.reset()
        self.memory[:] = np.frombuffer(np.random.default_rng(seed).bytes(SIZE), np.uint8)
        self.engine = registers.decode_config(
            *map(self.read, (registers.CONFIG, registers.CAPABILITIES))
        )

    def read(self, register):
        return self.backend.read_register(register.offset)

    def write(self, register, value=0, **fields):
        self.backend.write_register(register.offset, value | register.layout.pack(**fields))

    @property
    def status(self):
        return registers.STATUS.layout.unpack(self.read(registers.STATUS))

    def copy(self, offset, length):
        """Return the step that copies from SOURCE to TARGET, both at ``offset``."""
        source, target = (Pattern(self.base + at + offset, length) for at in (SOURCE, TARGET))
        return Step(Operator.COPY, (Read(source),), Write(target))

    def copied(self, offset, length):
        source, target = (self.memory[at + offset :][:length] for at in (SOURCE, TARGET))
        return source.tobytes() == target.tobytes()

    def image(self, steps):
        return bytearray(assemble(steps, self.base + LIST))

    def start(self, steps, *, image=None, length=None, window=(TARGET, SIZE)):
        image = self.image(steps) if image is None else image
        self.memory[LIST:][: len(image)] = np.frombuffer(image, np.uint8)
        self.before = self.memory.copy()
        for high, low, address in [
            (registers.LIST_HIGH, registers.LIST_LOW, LIST),
            (registers.WINDOW_FIRST_HIGH, registers.WINDOW_FIRST_LOW, window[0]),
            (registers.WINDOW_LAST_HIGH, registers.WINDOW_LAST_LOW, window[1] - 1),
        ]:
            self.write(high, self.base + address >> 32)
            self.write(low, (self.base + address) % 2**32)
        self.write(registers.START, list_bytes(steps) if length is None else length)

    def wait(self, cycles):
        """Return whether the run ends within about ``cycles``."""
        deadline = self.backend.cycle + cycles
        while not self.backend.interrupt and self.backend.cycle < deadline:
            self.backend.run(50)
        return self.backend.interrupt

    def finish(self, cycles=100_000):
        """Wait, acknowledge, and return the fault and the STEP register."""
        assert self.wait(cycles), "the engine hangs"
        status = self.status
        assert (status["busy"], status["done"], status["wrapped"]) == (0, 1, 0)
        self.write(registers.CONTROL, acknowledge=1)
        assert not self.backend.interrupt
        return Fault(status["fault"]), self.read(registers.STEP)

    def run(self, steps, **options):
        self.start(steps, **options)
        return self.finish()

    def changed(self):
        """Return the offsets of the bytes that differ from before the doorbell."""
        return np.flatnonzero(self.memory != self.before)

    def check_next_run(self):
        self.backend.clear_faults()
        self.memory[TARGET:][:64] ^= 0xFF
        self.memory[SOURCE:][:64] += 1
        assert self.run([self.copy(3, 50)]) == (Fault.NONE, 1)
        assert self.copied(3, 50)
        assert set(self.changed()) <= set(range(TARGET + 3, TARGET + 53))
