"""The stream units keep the handshake for ever, and deliver the right elements."""

import numpy as np
import pytest
from amaranth import Array, Cat, Const, Mux

from streampe import abi, golden
from streampe.abi.shuffle import shuffle_command
from streampe.hdl import Concat, Crop, Logical, SequenceExpand, Shuffle, Split
from streampe.hdl.adapters.wrapper import output_ports
from streampe.hdl.parts.counters import Countdown
from streampe.hdl.parts.ram import BlockRam, Ram
from streampe.hdl.parts.segments import SegmentSequencer

from . import lemmas
from .delivery import Delivery, Symbols, delivers
from .harness import Scope
from .protocols import feed, fires, stream
from .solver import check, prove

pytestmark = pytest.mark.verify

UNITS = Concat, Crop, Logical, SequenceExpand, Shuffle, Split
SMALL = {"lanes": 2, "element_bits": 8}


@pytest.mark.parametrize("lanes", [1, 4, 8])
def test_every_output_obeys_the_handshake_whatever_the_inputs_do(lanes, tmp_path):
    s = Scope()
    for cls in UNITS:
        unit = s.add(cls.__name__, cls(lanes=lanes))
        for k, port in enumerate(output_ports(unit)):
            stream(s, f"{cls.__name__}_o{k}", port, output=True)
    prove(s, tmp_path, depth=3)


@pytest.mark.parametrize("cls", UNITS)
def test_no_stall_however_long_overflows_an_output_queue(cls, tmp_path):
    s = Scope()
    unit = s.add("unit", cls(lanes=4), free=[Ram, BlockRam, SegmentSequencer, Countdown])
    for k, queue in enumerate(lemmas.output_queues(unit)):
        t, slack = s.scope(f"o{k}"), lemmas.capacity(queue) // 2 - 2
        overrun = feed(t, "feed", queue.i, slack=slack, output=True)
        level = lemmas.fifo(t, "queue", queue, overrun=overrun)
        held = t.count(8, queue.i.valid, down=fires(queue.o))
        t.asserts("every_beat_is_held", held == level)
    # With no assumption there is nothing for a cover to show.
    prove(s, tmp_path, depth=16)


def setting(unit):
    s = Scope()
    s.m.submodules.unit = unit
    return s, unit, Symbols(s, unit.element_bits)


def test_concat_delivers(tmp_path):
    s, unit, symbols = setting(Concat(inputs=2, **SMALL))

    def job(shapes, axis):
        xs = [symbols.tensor(shape) for shape in shapes]
        command = abi.concat_command(shapes, axis, inputs=2, lanes=2)
        return Delivery([int(command)], [symbols[x] for x in xs], symbols[golden.concat(xs, axis)])

    jobs = [job([(2, 1), (2, 2)], 1), job([(1,), (4,)], 0)]
    check(s, tmp_path, depth=delivers(s, unit, unit.i, jobs, pauses=2, within=24))


def test_split_delivers(tmp_path):
    s, unit, symbols = setting(Split(outputs=2, **SMALL))

    def job(shape, sections, axis):
        x = symbols.tensor(shape)
        parts = golden.split(x, sections, axis)
        command = abi.concat_command([y.shape for y in parts], axis, inputs=2, lanes=2)
        return Delivery([int(command)], [symbols[x]], *(symbols[y] for y in parts))

    jobs = [job((2, 3), [1, 2], 1), job((5,), [4, 1], 0)]
    check(s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=2, within=22))


def test_crop_delivers(tmp_path):
    s, unit, symbols = setting(Crop(dimensions=2, **SMALL))

    def job(input_shape, offsets, shape):
        x = symbols.tensor(input_shape)
        command = abi.crop_command(input_shape, offsets, shape, dimensions=2, lanes=2)
        return Delivery([int(command)], [symbols[x]], symbols[golden.crop(x, offsets, shape)])

    jobs = [job((3, 3), (1, 1), (2, 2)), job((7,), (4,), (3,))]
    check(s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=2, within=24))


def test_sequence_expand_delivers(tmp_path):
    s, unit, symbols = setting(SequenceExpand(depth=4, **SMALL))

    def job(lengths, repeats):
        x = symbols.tensor((sum(lengths), 1))
        x_lod, y_lod = ([[0, *np.cumsum(counts).tolist()]] for counts in (lengths, repeats))
        commands = [*map(int, abi.sequence_expand_commands(lengths, repeats))]
        return Delivery(
            commands, [symbols[x]], symbols[golden.sequence_expand(x, y_lod, -1, x_lod)[0]]
        )

    jobs = [job([1, 3, 1], [0, 2, 1]), job([1], [2])]
    check(s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=2, within=23))


def test_shuffle_delivers_whatever_its_table_says(tmp_path):
    s, unit, symbols = setting(Shuffle(depth=8, rows=2, **SMALL))
    x, fill = symbols.tensor((2, 3)), Const(0xA5, 8)
    # One row, used twice in a tile, the second time one place on. Each entry is 0, 1 or the fill.
    entries = [(s.constant(1), s.constant(1)) for _ in range(2)]
    table = [
        byte for at, fills in entries for byte in (Cat(at, Const(0, 7)), Cat(Const(0, 7), fills))
    ]
    output = [
        Mux(fills, fill, Mux(at, *symbols[tile[[n // 2 + 1, n // 2]]]))
        for tile in x
        for n, (at, fills) in enumerate([*entries, entries[0]])
    ]
    command = shuffle_command(2, 3, 3, rows=1, step=1, fill=b"\xa5", **SMALL)
    jobs = [Delivery([int(command)], [table + symbols[x]], output)]
    check(
        s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=1, within=Shuffle.LATENCY + 10)
    )


def test_logical_delivers(tmp_path):
    s, unit, symbols = setting(Logical(lanes=2))

    def job(op, elements, hold):
        x, y = (symbols[symbols.tensor(n)] for n in (elements, elements // hold))
        results = [as_fp16(specification(a, y[n // hold])[op]) for n, a in enumerate(x)]
        return Delivery(
            [int(abi.logical_command(op, [elements], hold=hold, lanes=2))], [x, y], results
        )

    jobs = [job("xor", 3, 1), job("and", 6, 3)]
    inputs = [unit.x, unit.y]
    check(s, tmp_path, depth=delivers(s, unit, inputs, jobs, pauses=1, within=26))


def test_every_logical_operator_is_right_for_every_pair_of_fp16_values(tmp_path):
    s, unit, symbols = setting(Logical(lanes=1))
    x, y = symbols[symbols.tensor(2)]
    results, op = specification(x, y), s.constant(4)
    # `not` takes no y, so it is a job of its own.
    negated = results.pop("not")
    s.assumes("an_operator_is_chosen", op < len(results))
    width = unit.cmd.payload.shape().size
    commands = Array(Const(int(abi.logical_command(name, [1], lanes=1)), width) for name in results)
    jobs = [
        Delivery([commands[op]], [[x], [y]], [as_fp16(Array(results.values())[op])]),
        Delivery([int(abi.logical_command("not", [1], lanes=1))], [[x], []], [as_fp16(negated)]),
    ]
    check(s, tmp_path, depth=delivers(s, unit, [unit.x, unit.y], jobs, pauses=0, within=20))


def specification(x, y):
    """Return every operator's result, from IEEE 754: sign and magnitude, NaN above infinity."""
    a, b = (Mux(bits[15], -bits[:15], bits[:15]) for bits in (x, y))
    ordered = Cat(bits[:15] <= 0x7C00 for bits in (x, y)).all()
    x_true, y_true = x[:15].any(), y[:15].any()
    return {
        "and": x_true & y_true,
        "or": x_true | y_true,
        "xor": x_true ^ y_true,
        "not": ~x_true,
        "less_than": ordered & (a < b),
        "less_equal": ordered & (a <= b),
        "greater_than": ordered & (a > b),
        "greater_equal": ordered & (a >= b),
        "equal": ordered & (a == b),
        "not_equal": ~ordered | (a != b),
    }


def as_fp16(truth):
    return Mux(truth, Const(int(np.float16(1).view(np.uint16)), 16), 0)
