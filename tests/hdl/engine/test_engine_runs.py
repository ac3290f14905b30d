"""Registers, patterns and fences, on the whole engine."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from streampe.abi import ABI_VERSION, UNITS, Fault, registers
from streampe.abi.descriptors import Loop, Operator, Pattern, Read, Step, Write
from support.hdl.rig import SOURCE, TARGET, addresses

SETTINGS = [r for r in registers.REGISTERS if r.access == "rw" and r is not registers.CORE_DATA]


def test_the_engine_describes_itself(rig):
    assert rig.read(registers.ID) == registers.ENGINE_ID
    assert rig.read(registers.VERSION) == ABI_VERSION
    assert (rig.engine.inputs, rig.engine.operators) == (4, UNITS)


def test_settings_hold_as_many_bits_as_an_address(rig):
    for n, register in enumerate(SETTINGS):
        rig.write(register, 0xFFFFFFF0 + n)
    for n, register in enumerate(SETTINGS):
        bits = rig.engine.address_width - 32 if "HIGH" in register.name else 32
        assert rig.read(register) == (0xFFFFFFF0 + n) % 2**bits


def test_other_addresses_read_zero_and_ignore_writes(rig):
    rig.write(registers.LIST_LOW, 0x1234)
    for offset in (4, 8, 0x100, 0x800):
        rig.backend.write_register(registers.LIST_LOW.offset + offset, 0xFFFF)
        assert rig.backend.read_register(registers.LIST_LOW.offset + offset) == 0
    assert rig.read(registers.LIST_LOW) == 0x1234
    assert rig.read(registers.START) == rig.read(registers.CONTROL) == 0


def test_nothing_but_abort_disturbs_a_run(rig):
    rig.start([rig.copy(1, 900)])
    for register in [*SETTINGS, registers.START]:
        rig.write(register, 64)
    rig.write(registers.CONTROL, acknowledge=1)
    assert rig.status["busy"]
    assert rig.finish() == (Fault.NONE, 1)
    assert rig.copied(1, 900)


def test_a_repeated_doorbell_or_a_late_abort_changes_nothing(rig):
    rig.start([rig.copy(0, 8)])
    assert rig.wait(1000)
    cycles = rig.read(registers.CYCLES)
    rig.write(registers.START, 48)
    rig.write(registers.CONTROL, abort=1)
    assert rig.finish() == (Fault.NONE, 1)
    assert rig.read(registers.CYCLES) == cycles


def test_an_empty_list_ends_at_once(rig):
    assert rig.run([]) == (Fault.NONE, 0)
    assert rig.read(registers.READ_BEATS) == 0


def test_cycles_are_those_from_the_doorbell_to_the_interrupt(rig):
    rig.start([rig.copy(0, 256)])
    started = rig.backend.cycle
    while not rig.backend.interrupt:
        rig.backend.run(1)
    # Winding down after the last write response is not counted.
    assert 0 <= rig.backend.cycle - started - rig.read(registers.CYCLES) <= 5


def test_every_alignment_around_a_page_boundary(rig):
    size = rig.engine.word_bytes
    for length in (1, size - 1, size + 1, 16 * size, 16 * size + 1, 33 * size):
        for before, after in product([0, 1, 7, size + 3, 16 * size - 1], [0, 1, 5, 15 * size + 2]):
            source, target = SOURCE + 4096 - before, TARGET + 4096 - after
            read, write = (Pattern(rig.base + at, length) for at in (source, target))
            assert rig.run([Step(Operator.COPY, (Read(read),), Write(write))]) == (Fault.NONE, 1)
            rig.before[target:][:length] = rig.before[source:][:length]
            assert not rig.changed().size


@pytest.mark.parametrize("depth", range(1, 7))
def test_loops_on_both_sides(rig, rng, depth):
    counts = rng.integers(2, 4, depth).tolist()
    read = Pattern(
        rig.base + SOURCE + 9001,
        5,
        tuple(map(Loop, counts, rng.integers(-300, 300, depth).tolist())),
    )
    strides = (7 * np.cumprod([1, *counts[::-1]])[:-1] + np.arange(depth) ** 4).tolist()
    write = Pattern(rig.base + TARGET + 2, 5, tuple(map(Loop, counts[::-1], strides)))
    assert rig.run([Step(Operator.COPY, (Read(read),), Write(write))]) == (Fault.NONE, 1)
    rig.before[addresses(write) - rig.base] = rig.before[addresses(read) - rig.base]
    assert not rig.changed().size


@pytest.mark.parametrize("fill", [1, 9, 127])
@pytest.mark.parametrize("length", [1, 30, 127, 128, 600])
@pytest.mark.parametrize("fill_rows", [False, True])
def test_zero_fill(rig, length, fill, fill_rows):
    pitch = length + fill + 3
    target = Pattern(rig.base + TARGET + 3999, length, (Loop(3, pitch), Loop(2, 3 * pitch + 1)))
    step = replace(rig.copy(0, 6 * length), write=Write(target, fill, fill_rows))
    assert rig.run([step]) == (Fault.NONE, 1)
    runs = addresses(target) - rig.base
    rig.before[runs.ravel()] = rig.before[SOURCE:][: runs.size]
    for run in runs[2::3] if fill_rows else runs:
        rig.before[run[-1] + 1 :][:fill] = 0
    assert not rig.changed().size


@pytest.mark.parametrize("fence", [False, True])
def test_only_a_fence_makes_a_step_see_the_one_before(rig, fence):
    first = rig.copy(0, 64)
    onward = Write(Pattern(rig.base + TARGET + 64, 64))
    second = Step(Operator.COPY, (Read(first.write.pattern),), onward, fence=fence)
    assert rig.run([first, second]) == (Fault.NONE, 2)
    assert (rig.memory[TARGET + 64 :][:64] == rig.memory[SOURCE:][:64]).all() == fence


@pytest.mark.parametrize(("write_latency", "stall"), [(20, 0), (900, 0), (20, 0.8)])
def test_queues_hold_when_many_steps_pile_up(rig, write_latency, stall):
    rig.backend.configure(write_latency=write_latency, stall=stall)
    steps = [rig.copy(0, 9000), *(rig.copy(9000 + 9 * n, 9) for n in range(150))]
    assert rig.run(steps) == (Fault.NONE, 151)
    assert rig.copied(0, 9000 + 9 * 150)
