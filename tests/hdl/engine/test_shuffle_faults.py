"""A malformed table, command or joined pattern is a clean fault, and spoils no later run."""

from dataclasses import replace

import numpy as np
import pytest

from streampe.abi import Fault, Word, conversions, registers, shuffle_command, shuffle_table
from streampe.abi.descriptors import Loop, Operator, Pattern, Read, Step, Write, list_bytes
from support.hdl.rig import SIZE, SOURCE, TARGET

TILES, HALF = 9, 24
WINDOW = TARGET, TARGET + 0x1000


def interleave(rig, places=None):
    """Return a step that interleaves two inputs, and deals the tiles' halves to two outputs."""
    size = rig.engine.word_bytes
    places = places or [k // 2 + k % 2 * HALF for k in range(2 * HALF)]
    halves = [Pattern(rig.base + at, HALF, (Loop(TILES, HALF),)) for at in (0, 0x400)]
    reads = [Read(replace(half, address=half.address + SOURCE), turn=0) for half in halves]
    writes = [Write(replace(half, address=half.address + TARGET), turn=0) for half in halves]
    command = shuffle_command(
        TILES, 2 * HALF, 2 * HALF, rows=2 * HALF // size, lanes=size, element_bits=8
    )
    table = shuffle_table(places, lanes=size)
    return Step(Operator.SHUFFLE, (*reads,), writes[0], command, header=table, joined=(writes[1],))


def check_interleaves(rig):
    rig.backend.clear_faults()
    assert rig.run([interleave(rig)]) == (Fault.NONE, 1)
    x, y = (
        np.stack([rig.memory[region + at :][: TILES * HALF] for at in (0, 0x400)])
        for region in (SOURCE, TARGET)
    )
    assert y.reshape(2, TILES, HALF).swapaxes(0, 1).tobytes() == x.T.tobytes()


def check_fails(rig, step, *faults):
    fault, index = rig.run([rig.copy(0x800, 100), step], window=WINDOW)
    assert fault in faults
    assert index == 1
    assert rig.copied(0x800, 100)
    assert WINDOW[0] <= rig.changed().min() <= rig.changed().max() < WINDOW[1]
    check_interleaves(rig)


@pytest.mark.parametrize("place", [2 * HALF, 4000, 0x4000])
def test_an_entry_outside_its_tile(rig, place):
    check_fails(rig, interleave(rig, [*range(2 * HALF - 1), place]), Fault.PACKET)


@pytest.mark.parametrize(
    "change",
    [
        {"tiles": TILES - 1},
        {"tiles": TILES + 1},
        {"tile_in": 20_000},
        {"tile_out": 20},
        {"tile_out": 0},
        {"last_row": 400},
        {"elements": 40},
        {"elements": 0},
        {"load": 0},
        {"lookup": 3},
    ],
    ids=str,
)
def test_a_command_that_disagrees_with_its_patterns(rig, change):
    step = interleave(rig)
    command = Word(step.command.layout, **{**step.command, **change})
    check_fails(rig, replace(step, command=command), Fault.PACKET, Fault.STALLED)


@pytest.mark.parametrize("change", [-16, 16])
def test_a_table_of_the_wrong_length(rig, change):
    step = interleave(rig)
    check_fails(
        rig, replace(step, header=(step.header * 2)[: len(step.header) + change]), Fault.PACKET
    )


@pytest.mark.parametrize("side", ["reads", "joined"])
def test_joined_patterns_with_unequal_turns(rig, side):
    step = interleave(rig)
    *others, last = getattr(step, side)
    longer = type(last)(replace(last.pattern, loops=(Loop(TILES + 2, HALF),)), turn=0)
    check_fails(rig, replace(step, **{side: (*others, longer)}), Fault.STALLED, Fault.PACKET)


@pytest.mark.parametrize("side", ["reads", "joined"])
def test_patterns_of_which_only_some_are_joined(rig, side):
    step = interleave(rig)
    *others, last = getattr(step, side)
    check_fails(rig, replace(step, **{side: (*others, replace(last, turn=None))}), Fault.DESCRIPTOR)


def test_a_joined_write_cannot_leave_the_window(rig):
    step = interleave(rig)
    outside = replace(step.joined[0].pattern, address=rig.base + WINDOW[1] - 100)
    check_fails(rig, replace(step, joined=(Write(outside, turn=0),)), Fault.WINDOW)


def test_a_read_error_in_the_table(rig):
    table = rig.base + list_bytes([rig.copy(0, 1), interleave(rig)])
    rig.backend.fail("read", table + 40, table + 41)
    check_fails(rig, interleave(rig), Fault.READ)


@pytest.mark.parametrize("flips", [60, pytest.param(600, marks=pytest.mark.verify)])
def test_flipped_bits_in_descriptors_and_tables(rig, flips):
    rng, faults = np.random.default_rng(flips), set()
    widened = Write(Pattern(rig.base + TARGET + 0x800, 400))
    conversion = conversions.conversion("int8", "float32")
    words = -(-400 // rig.engine.word_bytes)
    converting = replace(rig.copy(0, 100), write=widened, conversion=conversion, result_words=words)
    steps = [interleave(rig), converting, interleave(rig)]
    assert rig.run(steps) == (Fault.NONE, 3)
    for _ in range(flips):
        image = rig.image(steps)
        for bit in rng.integers(0, 8 * len(image), rng.integers(1, 4)):
            image[bit // 8] ^= 1 << bit % 8
        rig.start(steps, image=image, window=WINDOW)
        if not rig.wait(6000):  # A corrupt count can ask for hours of valid work.
            rig.write(registers.CONTROL, abort=1)
        faults.add(rig.finish(1000)[0])
        changed = rig.changed()
        assert WINDOW[0] <= changed.min(initial=SIZE) and changed.max(initial=0) < WINDOW[1]
        check_interleaves(rig)
    assert faults >= {Fault.NONE, Fault.PACKET}
