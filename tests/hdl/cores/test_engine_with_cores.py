"""The engine with cores on its ports, driven by raw descriptors and registers."""

import numpy as np
import pytest

from streampe.abi import Fault, Word, registers
from streampe.abi.commands import STREAM_COMMAND
from streampe.abi.cores import ACCESS_TIMEOUT_CLOCKS
from streampe.abi.descriptors import Operator, Pattern, Read, Step, Write
from support.hdl.rig import ENGINES, SOURCE, TARGET, Rig
from support.hdl.toy_cores import (
    AMOUNT,
    CORES,
    LASTS,
    PAUSE,
    REFUSED,
    SILENT,
    STALLS,
    TIMEOUT,
    awkward,
    saturated,
)
from support.jobs.random_streams import open_with_cores

BYTES, ODD, COUNTER, DELAY = range(4)


@pytest.fixture(scope="module", params=ENGINES)
def backend(request):
    with open_with_cores(**ENGINES[request.param]) as device:
        yield device.backend


class CoreRig(Rig):
    def step(self, number, x, *, at=0, samples=None, digest=None):
        """Store ``x`` at SOURCE + ``at``; return the step that streams it to TARGET + ``at``."""
        core = self.backend.cores[number]
        samples = len(x) if samples is None else samples
        self.memory[SOURCE + at :][: x.nbytes] = x.ravel().view(np.uint8)
        size = samples * core.output.elements * core.output.element_bytes
        command = Word(STREAM_COMMAND, samples=samples, digest=digest or core.digest)
        source, target = self.base + SOURCE + at, self.base + TARGET + at
        read, write = Read(Pattern(source, x.nbytes)), Write(Pattern(target, size))
        return Step(Operator.STREAM, (read,), write, command)

    def samples(self, number, count, seed=0):
        return awkward(np.random.default_rng(seed), self.backend.cores[number].input, count)

    def result(self, step, dtype):
        pattern = step.write.pattern
        return self.memory[pattern.address - self.base :][: pattern.length].copy().view(dtype)

    @property
    def core_status(self):
        return registers.CORE_STATUS.layout.unpack(self.read(registers.CORE_STATUS))

    def access(self, number, offset, value=None):
        """Return what a core's register reads, or else the flag that says why it failed."""
        self.write(registers.CORE_DATA, value or 0)
        self.write(registers.CORE_ACCESS, core=number, offset=offset, write=value is not None)
        deadline = self.backend.cycle + ACCESS_TIMEOUT_CLOCKS + 200
        while (status := self.core_status)["accessing"]:
            assert self.backend.cycle < deadline, "the access never ends"
            self.backend.run(40)
        flags = [flag for flag in ("refused", "unanswered") if status[flag]]
        return flags or self.read(registers.CORE_DATA)

    def check_adder(self, number, amount):
        x = self.samples(number, 5, seed=amount)
        step = self.step(number, x)
        assert self.run([step]) == (Fault.NONE, 1)
        assert self.result(step, x.dtype).tolist() == expected(number, x, amount)


@pytest.fixture
def rig(backend):
    return CoreRig(backend)


def expected(number, x, amount=0):
    """Return ``x`` saturated to the core's type, plus ``amount``, wrapped round in that type."""
    kind = CORES[number].parameters.input
    lowest = -(1 << (kind.element_bits - 1)) if kind.type.startswith("int") else 0
    sums = saturated(x, kind).ravel() + amount
    return ((sums - lowest) % (1 << kind.element_bits) + lowest).tolist()


def test_registers_announce_each_core(rig):
    assert rig.read(registers.CORES) == len(CORES)
    digests = [rig.read(register) for register in registers.CORE_DIGESTS]
    assert digests == [core.digest for core in rig.backend.cores]


@pytest.mark.parametrize("seed", range(30))
def test_mixed_steps_are_exact_under_stalls_of_memory_and_core(rig, seed):
    rng = np.random.default_rng(seed)
    rig.backend.configure(stall=rng.choice([0, 0.2, 0.7]), jitter=int(rng.choice([0, 40])))
    amounts = {BYTES: 201, ODD: 77, DELAY: 0}
    for number in BYTES, ODD:
        rig.access(number, AMOUNT, amounts[number])
        rig.access(number, STALLS, seed % 2)
        rig.access(number, PAUSE, int(rng.choice([0, 0, 3])))
    steps, wanted = [], []
    for slot in range(8):
        at = 0x1000 * slot + int(rng.integers(0, 64))
        number = int(rng.choice([BYTES, ODD, DELAY]))
        x = rig.samples(number, int(rng.choice([1, 2, 9, 120])), seed + slot)
        steps.append(rig.step(number, x, at=at))
        wanted.append((steps[-1], x.dtype, expected(number, x, amounts[number])))
        if rng.random() < 0.3:
            steps.append(rig.copy(0x1000 * slot + 0xF80, 50))
    assert rig.run(steps) == (Fault.NONE, len(steps))
    for step, dtype, values in wanted:
        assert rig.result(step, dtype).tolist() == values
    targets = [(step.write.pattern.start, step.write.pattern.end) for step in steps]
    assert all(any(a <= rig.base + at < b for a, b in targets) for at in rig.changed().tolist())


@pytest.mark.parametrize("number", [BYTES, ODD, DELAY])
def test_the_slower_of_bus_and_core_never_idles(rig, number):
    x, kind = rig.samples(number, 900), CORES[number].parameters.input
    assert rig.run([rig.step(number, x)]) == (Fault.NONE, 1)
    bound = max(len(x) * kind.beats, x.nbytes / rig.engine.word_bytes)
    assert bound < rig.read(registers.CYCLES) < bound + 200


def test_tlast_ends_the_batch_or_each_sample(rig):
    steps = [rig.step(n, rig.samples(n, 6), at=0x1000 * n) for n in (BYTES, ODD)]
    assert rig.run(steps) == (Fault.NONE, 2)
    assert [rig.access(number, LASTS) for number in (BYTES, ODD)] == [1, 6]


def test_early_beats_wait_for_the_next_run(rig):
    counted = []
    for samples in 3, 1, 40:
        step = rig.step(COUNTER, rig.samples(COUNTER, samples))
        assert rig.run([step]) == (Fault.NONE, 1)
        counted += rig.result(step, np.uint32).tolist()
        rig.backend.run(100)
    assert counted == list(range(2 * 44))


def test_a_core_may_be_silent_for_longer_than_the_watchdog_allows(rig):
    rig.access(BYTES, PAUSE, TIMEOUT - 10)
    rig.check_adder(BYTES, 0)


def test_a_frozen_memory_is_not_the_cores_timeout(rig):
    x = rig.samples(BYTES, 1000)
    rig.start([step := rig.step(BYTES, x)])
    rig.backend.run(300)
    rig.backend.freeze()
    rig.backend.run(3 * TIMEOUT)
    rig.backend.thaw()
    assert rig.finish() == (Fault.NONE, 1)
    assert rig.result(step, x.dtype).tolist() == expected(BYTES, x)


def test_a_timeout_resets_that_core_alone_and_keeps_earlier_steps(rig):
    for number in BYTES, ODD:
        rig.access(number, AMOUNT, 9)
    rig.access(BYTES, PAUSE, TIMEOUT + 10)
    x = rig.samples(ODD, 4)
    steps = [rig.step(ODD, x), rig.step(BYTES, rig.samples(BYTES, 50), at=0x1000)]
    assert rig.run(steps) == (Fault.TIMEOUT, 1)
    assert rig.result(steps[0], x.dtype).tolist() == expected(ODD, x, 9)
    assert [rig.core_status[mask] for mask in ("timed_out", "reset")] == [1 << BYTES] * 2
    rig.check_adder(BYTES, 0)
    rig.check_adder(ODD, 9)
    assert [rig.core_status[mask] for mask in ("timed_out", "reset")] == [0, 0]


@pytest.mark.parametrize("samples", [3, 5])
@pytest.mark.parametrize("number", [ODD, DELAY])
def test_a_packet_of_another_length_is_a_fault(rig, number, samples):
    assert rig.run([rig.step(number, rig.samples(number, 4), samples=samples)]) == (Fault.PACKET, 0)
    assert rig.core_status["reset"] == 1 << number
    rig.check_adder(number, 0)


def test_an_unknown_digest_is_a_fault_that_touches_no_core(rig):
    rig.access(BYTES, AMOUNT, 5)
    assert rig.run([rig.step(BYTES, rig.samples(BYTES, 2), digest=1)]) == (Fault.DESCRIPTOR, 0)
    assert not rig.changed().size
    rig.check_adder(BYTES, 5)


def test_a_result_stays_inside_the_window(rig):
    step = rig.step(BYTES, rig.samples(BYTES, 100))
    assert rig.run([step], window=(TARGET, TARGET + 1000)) == (Fault.WINDOW, 0)
    assert rig.changed().max() < TARGET + 1000
    assert rig.core_status["reset"] == 1 << BYTES


@pytest.mark.parametrize("kind", ["read", "write"])
def test_a_memory_error_resets_the_core(rig, kind):
    rig.access(BYTES, AMOUNT, 5)
    start = rig.base + (SOURCE if kind == "read" else TARGET) + 800
    rig.backend.fail(kind, start, start + 1)
    assert rig.run([rig.step(BYTES, rig.samples(BYTES, 100))]) == (Fault[kind.upper()], 0)
    rig.backend.clear_faults()
    rig.check_adder(BYTES, 0)


def test_an_abort_in_any_clock_leaves_nothing_behind(rig):
    for delay in range(200):
        rig.access(ODD, AMOUNT, 5)
        rig.start([rig.step(ODD, rig.samples(ODD, 7))])
        rig.backend.run(delay)
        rig.write(registers.CONTROL, abort=1)
        rig.finish()
        rig.check_adder(ODD, 0 if rig.core_status["reset"] else 5)


def test_an_access_that_fails_says_why(rig):
    assert rig.access(BYTES, AMOUNT, 0xDEADBEEF) == 0xDEADBEEF
    assert [rig.access(BYTES, REFUSED), rig.access(BYTES, REFUSED, 1)] == [["refused"]] * 2
    assert rig.access(COUNTER, AMOUNT) == ["refused"]
    assert [rig.access(number, AMOUNT) for number in (BYTES, ODD)] == [0xDEADBEEF, 0]


@pytest.mark.parametrize("value", [None, 1], ids=["read", "write"])
def test_an_unanswered_access_resets_that_core(rig, value):
    for number in BYTES, ODD:
        rig.access(number, AMOUNT, 3)
    assert rig.access(ODD, SILENT, value) == ["unanswered"]
    assert [rig.access(number, AMOUNT) for number in (BYTES, ODD)] == [3, 0]


def test_a_core_that_is_reset_during_its_step_fails_the_run(rig):
    rig.access(ODD, PAUSE, 100)
    rig.start([rig.step(ODD, rig.samples(ODD, 100))])
    assert rig.access(ODD, SILENT) == ["unanswered"]
    assert rig.finish()[0] != Fault.NONE
    rig.check_adder(ODD, 0)
