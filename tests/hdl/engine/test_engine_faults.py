"""Every fault ends the run cleanly, names its cause and descriptor, and spoils no later run.

The memory model rejects any breach of AXI, and a run that ends with a burst open.
"""

from dataclasses import replace

import numpy as np
import pytest

from streampe.abi import OPERATORS, Fault, registers
from streampe.abi.descriptors import (
    BODIES,
    DESCRIPTOR_WORD,
    Kind,
    Loop,
    Pattern,
    Read,
    Write,
    list_bytes,
)
from streampe.driver.operators import Space, View
from streampe.driver.operators.nodes import Copy, Expand, Mask, Move
from streampe.driver.planner import plan
from support.hdl.rig import LIST, SIZE, SOURCE, TARGET, Rig

SLOT = 0x400
COPY_WORDS = 5
"""The descriptor of a plain copy: STEP, READ, RUN, WRITE, RUN."""


def copies(rig, count=6, length=301):
    return [rig.copy(n * SLOT + n, length) for n in range(count)]


def assert_stopped_at(rig, step, length=301):
    """The copies before ``step`` are complete."""
    assert all(rig.copied(n * SLOT + n, length) for n in range(step))
    rig.check_next_run()


def every_unit(rig):
    """Return a step of each kind, with its inputs and its output in a slot of their own."""

    source, target = Space(TARGET - SOURCE), Space(SIZE - TARGET)

    def view(space, slot, shape, offset=0, dtype="f2"):
        return View.dense(space, shape, np.dtype(dtype), slot * SLOT + offset)

    pixels = view(target, 0, (60, 4))
    rgb, alpha = view(source, 0, (60, 3)), view(source, 0, (60, 1), 500)
    operands = view(source, 2, (200,)), view(source, 2, (200,), 500)
    lengths, repeats = np.ones(40, np.int64), np.array([1, 0, 3, 2] * 10)
    nodes = [
        Copy((Move(rgb, pixels[:, :3]), Move(alpha, pixels[:, 3:]))),
        Copy((Move(view(source, 1, (80, 4))[:, :3], view(target, 1, (80, 3))),)),
        Mask("xor", *operands, view(target, 2, (200,), dtype="?")),
        Expand(view(source, 3, (40, 3)), view(target, 3, (60, 3)), lengths, repeats),
    ]
    engine = replace(rig.engine, operators=OPERATORS)
    addresses = {source: rig.base + SOURCE, target: rig.base + TARGET}
    steps = [step for node in nodes for step in plan(node, engine).bind(addresses)]
    assert [step.operator.name.lower() for step in steps] == list(OPERATORS)
    return [*steps, rig.copy(4 * SLOT, 300)]


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize("byte", [0, 150, 300])
@pytest.mark.parametrize("step", [0, 3, 5])
@pytest.mark.parametrize(
    ("kind", "region", "fault"), [("read", SOURCE, Fault.READ), ("write", TARGET, Fault.WRITE)]
)
def test_error_responses(rig, kind, region, fault, step, byte, stall):
    rig.backend.configure(stall=stall)
    address = rig.base + region + step * SLOT + step + byte
    rig.backend.fail(kind, address, address + 1)
    assert rig.run(copies(rig)) == (fault, step)
    if fault is Fault.READ:
        assert rig.changed().max(initial=0) < TARGET + step * SLOT + step + byte
    assert_stopped_at(rig, step)


@pytest.mark.parametrize("step", range(5))
def test_a_read_error_passes_through_every_unit(rig, step):
    steps = every_unit(rig)
    assert len({each.operator for each in steps}) == 5
    last = steps[step].reads[0].source.end - 1
    rig.backend.fail("read", last, last + 1)
    assert rig.run(steps) == (Fault.READ, step)
    rig.check_next_run()


@pytest.mark.parametrize("word", [0, 10, 12, 28])
def test_an_error_response_to_a_descriptor_fetch(rig, word):
    rig.backend.fail("read", rig.base + LIST + 8 * word, rig.base + LIST + 8 * word + 1)
    assert rig.run(copies(rig)) == (Fault.FETCH, word // COPY_WORDS)
    assert_stopped_at(rig, word // COPY_WORDS)


def test_nothing_past_the_list_is_fetched(rig):
    for count in range(1, 9):
        steps = copies(rig, count, 20)
        rig.backend.clear_faults()
        rig.backend.fail("read", rig.base + LIST + list_bytes(steps), rig.base + SOURCE)
        rig.start(steps)
        assert rig.finish() == (Fault.NONE, count)
        size = rig.engine.word_bytes
        data = sum(-(-(n % size + 20) // size) for n in range(count))
        assert rig.read(registers.READ_BEATS) == list_bytes(steps) // size + data
        assert rig.read(registers.WRITE_BEATS) == data


def word(kind, last=0, **fields):
    body = BODIES[kind].pack(**fields) if kind else 0
    return DESCRIPTOR_WORD.pack(kind=kind, body=body, last=last).to_bytes(8, "little")


@pytest.mark.parametrize(
    ("position", "bad"),
    [
        (0, word(0)),
        (0, word(Kind.STEP, operator=6, last=1)),
        (0, word(Kind.RUN)),
        (0, word(Kind.COMMAND)),
        (0, word(Kind.READ)),
        (0, word(Kind.WRITE)),
        (1, word(Kind.READ, channel=4)),
        (1, word(Kind.STEP, last=1)),
        (2, word(Kind.PAD)),
        (2, word(Kind.WRITE)),
        (3, word(Kind.LOOP)),
        (3, word(Kind.WRITE, last=1)),
        (4, word(Kind.READ)),
    ],
)
def test_a_word_out_of_place(rig, position, bad):
    steps = copies(rig)
    image, at = rig.image(steps), 8 * (2 * COPY_WORDS + position)
    image[at : at + 8] = bad
    assert rig.run(steps, image=image) == (Fault.DESCRIPTOR, 2)
    assert rig.changed().max() < TARGET + 2 * SLOT
    assert_stopped_at(rig, 2)


def test_a_list_that_ends_within_a_descriptor(rig):
    assert rig.run(copies(rig), length=8 * 12) == (Fault.DESCRIPTOR, 2)
    assert_stopped_at(rig, 2)


@pytest.mark.parametrize("change", [-40, 40])
@pytest.mark.parametrize("side", ["read", "write"])
@pytest.mark.parametrize("step", range(5))
def test_a_pattern_too_short_or_too_long_for_its_unit(rig, step, side, change):
    steps = every_unit(rig)
    first, *others = steps[step].reads
    if side == "read":
        source = replace(first.source, length=first.source.length + change)
        steps[step] = replace(steps[step], reads=(replace(first, source=source), *others))
    else:
        target = steps[step].write.pattern
        steps[step] = replace(
            steps[step], write=Write(replace(target, length=target.length + change))
        )
    # With no later step to supply the missing words, the writer can only wait for them.
    too_few_words = change < 0 if side == "read" else change > 0
    starved = too_few_words and step == len(steps) - 1
    assert rig.run(steps) == (Fault.STALLED if starved else Fault.PACKET, step)
    rig.check_next_run()


def test_a_table_longer_than_its_entries(rig):
    step = every_unit(rig)[3]
    data, table = step.reads
    longer = Read(table.source + bytes(32))
    assert rig.run([replace(step, reads=(data, longer))]) == (Fault.PACKET, 0)
    rig.check_next_run()


def test_a_unit_without_its_input_stalls(rig):
    step = every_unit(rig)[0]
    assert rig.run([*copies(rig, 1), replace(step, reads=step.reads[:1])]) == (Fault.STALLED, 1)
    assert_stopped_at(rig, 1)


@pytest.mark.parametrize(
    ("first", "end", "fault"),
    [(5, 306, Fault.NONE), (6, 306, Fault.WINDOW), (5, 305, Fault.WINDOW)],
)
def test_the_window_is_exact_to_the_byte(rig, first, end, fault):
    assert rig.run([rig.copy(5, 301)], window=(TARGET + first, TARGET + end))[0] == fault
    assert set(rig.changed()) <= set(range(TARGET + first, TARGET + end))
    rig.check_next_run()


def test_a_loop_cannot_leave_the_window(rig):
    step = rig.copy(0, 64)
    straying = Write(Pattern(rig.base + TARGET + 20, 16, (Loop(4, -16),)))
    assert rig.run([*copies(rig, 1), replace(step, write=straying)]) == (Fault.WINDOW, 1)
    assert rig.changed().min() >= TARGET


def test_memory_that_stalls_for_ever_and_then_resumes(rig, rng):
    steps = every_unit(rig)
    assert rig.run(steps) == (Fault.NONE, 5)
    want, cycles = rig.memory.copy(), rig.read(registers.CYCLES)
    for delay in rng.integers(0, cycles - 40, 4).tolist():
        rig.memory[TARGET:] = rig.before[TARGET:]
        rig.start(steps)
        rig.backend.run(delay)
        rig.backend.freeze()
        assert not rig.wait(5000)  # Longer than the watchdog's 4,096 clocks.
        rig.backend.thaw()
        assert rig.finish() == (Fault.NONE, 5)
        assert (rig.memory == want).all()


def test_an_abort_waits_for_stalled_bursts(rig):
    rig.start(copies(rig))
    rig.backend.run(120)
    rig.backend.freeze()
    rig.write(registers.CONTROL, abort=1)
    assert not rig.wait(500)
    assert rig.status["busy"]
    rig.backend.thaw()
    assert rig.finish()[0] == Fault.ABORTED
    rig.check_next_run()


@pytest.mark.parametrize("stall", [0, 0.4])
@pytest.mark.parametrize("how", ["abort", "reset"])
def test_abort_and_reset_at_random_cycles(rig, rng, how, stall):
    rig.backend.configure(stall=stall)
    steps = every_unit(rig)
    assert rig.run(steps) == (Fault.NONE, 5)
    want, start, cycles = rig.memory.copy(), rig.before, rig.read(registers.CYCLES)
    for delay in [0, 1, 2, *rng.integers(0, cycles * 3 // 4, 25).tolist()]:
        rig.memory[:] = start
        rig.start(steps)
        rig.backend.run(delay)
        if how == "reset":
            rig.backend.reset()
            assert rig.read(registers.STATUS) == 0
        else:
            rig.write(registers.CONTROL, abort=1)
            fault, step = rig.finish(600)
            assert fault == Fault.ABORTED
            assert (rig.memory == want)[: TARGET + step * SLOT].all()
        assert ((rig.memory == want) | (rig.memory == start)).all()
        assert rig.run(steps) == (Fault.NONE, 5)
        assert (rig.memory == want).all()


def corrupt_run(rig, steps, image):
    """Run a corrupt ``image``, check that it stays in its window, and return its fault."""
    window = TARGET + 3, TARGET + 4 * SLOT + 300
    rig.start(steps, image=image, window=window)
    if not rig.wait(6000):  # A corrupt count can ask for hours of valid work.
        rig.write(registers.CONTROL, abort=1)
    fault, step = rig.finish(1000)
    changed = rig.changed()
    assert window[0] <= changed.min(initial=SIZE) and changed.max(initial=0) < window[1]
    assert step <= len(steps)
    rig.check_next_run()
    return fault


def test_random_bytes_as_descriptors(rig, rng):
    steps = every_unit(rig)
    faults = {corrupt_run(rig, steps, rng.bytes(list_bytes(steps))) for _ in range(50)}
    assert Fault.NONE not in faults


@pytest.mark.parametrize("flips", [60, pytest.param(600, marks=pytest.mark.verify)])
def test_flipped_bits_in_sound_descriptors(backend, flips):
    rig, rng, faults = Rig(backend), np.random.default_rng(flips), set()
    steps = [replace(step, fence=n == 2) for n, step in enumerate(every_unit(rig))]
    steps[0] = rig.copy(3, 100)
    steps.append(every_unit(rig)[0])
    steps[-1] = replace(steps[-1], write=Write(Pattern(rig.base + TARGET + 200, 480)))
    for _ in range(flips):
        image = rig.image(steps)
        for bit in rng.integers(0, 8 * list_bytes(steps), rng.integers(1, 4)):
            image[bit // 8] ^= 1 << bit % 8
        faults.add(corrupt_run(rig, steps, image))
    assert faults >= {Fault.NONE, Fault.DESCRIPTOR, Fault.PACKET, Fault.WINDOW}
