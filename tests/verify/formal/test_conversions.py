"""The converter's arithmetic is right for every input, and Convert delivers it.

The specifications work on exact fixed-point numbers, with none of the logic's shortcuts.
"""

import numpy as np
import pytest
from amaranth import Array, Cat, Const, Mux, Value, signed

from streampe import golden
from streampe.abi import convert_command
from streampe.abi.conversions import CONVERSION, EXPONENTS, ROUNDINGS, ZERO_POINTS, conversion
from streampe.golden.rules.conversions import INTEGERS
from streampe.hdl import Convert, Logical
from streampe.hdl.parts.counters import Countdown
from streampe.hdl.parts.layouts import struct
from streampe.hdl.parts.ram import Ram
from streampe.hdl.units.rounder import Rounder

from . import lemmas
from .delivery import Delivery, delivers
from .harness import Scope, implies
from .protocols import feed, fires, stream
from .solver import check, prove

pytestmark = pytest.mark.verify

EVERY_POWER = range(-149, 106)
"""What the last bit of an fp32 can weigh, as powers of two."""


class Float:
    """The meaning of an IEEE 754 number's bits. Infinity has the magnitude that would come next."""

    def __init__(self, s, bits):
        fraction_bits, bias = {16: (10, 15), 32: (23, 127)}[len(bits)]
        exponent, self.fraction = bits[fraction_bits:-1], bits[:fraction_bits]
        self.s, self.negative = s, bits[-1]
        self.nan = exponent.all() & self.fraction.any()
        self.infinite = exponent.all() & ~self.fraction.any()
        self.significand = Cat(self.fraction, exponent.any())
        self.power = Mux(exponent, exponent, 1) - bias - fraction_bits

    def magnitude(self, exponent=0, powers=EVERY_POWER):
        """Return the magnitude over ``2 ** exponent``, in units of the lowest of ``powers``.

        It is exact if the last bit then weighs one of ``powers``; otherwise the nearest is taken.
        """
        power = clamped(self.s.wire(self.power - exponent), powers[0], powers[-1])
        places = self.s.wire((power - powers[0])[: len(powers).bit_length()])
        return self.s.wire(self.significand << places)


class Lane:
    """A lane of the converter in a scope. ``x`` is the element whose result is ``o``."""

    def __init__(self, s, mode, *, wide):
        self.s, rounder = s, Rounder(wide=wide)
        s.m.submodules.lane = rounder
        s.m.d.comb += [
            rounder.mode.eq(mode),
            rounder.valid.eq(s.choice(1)),
            rounder.i.eq(s.choice(len(rounder.i))),
        ]
        self.x, self.due, self.o = rounder.i, rounder.valid, rounder.o
        for _ in range(Rounder.LATENCY):
            self.x, self.due = s.past(self.x), s.past(self.due)
        s.covers("a_result_comes", self.due)

    def requires(self, name, holds):
        self.s.asserts(name, implies(self.due, holds))

    def requires_nearest(self, exact, code, magnitude, *, unless=0):
        """The float with the bits ``code`` is nearest to ``exact``, and on a tie it is even."""
        result, sizes = Float(self.s, code), code[:-1]
        below, above = (
            magnitude(Float(self.s, (sizes + step)[: len(code)])) + magnitude(result)
            for step in (-1, 1)
        )
        twice, even = exact.shift_left(1), ~code[0]
        none_below = (sizes == 0) | (twice > below) | even & (twice == below)
        none_above = result.infinite | (twice < above) | even & (twice == above)
        self.requires("none_below_is_nearer", unless | none_below)
        self.requires("none_above_is_nearer", unless | none_above)

    def prove(self, directory):
        prove(self.s, directory, depth=Rounder.LATENCY + 1, cover_depth=Rounder.LATENCY + 3)


def any_of(s, name, modes):
    """Let the solver pick one of ``modes`` for good; return its index and its bits."""
    index = s.constant(range(len(modes) + 1))
    s.assumes(f"a_{name}_is_chosen", index < len(modes))
    return index, s.wire(Array(Const(int(mode), CONVERSION.width) for mode in modes)[index])


def with_any_scale(s, mode, source, target):
    """Return any exponent, and ``mode`` with the ``shift`` for it."""
    shifts = [conversion(source, target, exponent=exponent) for exponent in EXPONENTS]
    index, scaled = any_of(s, "scale", shifts)
    field = Const(CONVERSION.mask("shift"), CONVERSION.width)
    return index + EXPONENTS[0], mode & ~field | scaled & field


def clamped(value, lowest, highest):
    return Mux(value < lowest, lowest, Mux(value > highest, highest, value))


def test_fp32_becomes_the_nearest_fp16_for_every_input(tmp_path):
    s = Scope()
    lane = Lane(s, int(conversion("float32", "float16")), wide=True)
    x, result = Float(s, lane.x), Float(s, lane.o[:16])
    lane.requires("the_sign_stays", result.negative == x.negative)
    lane.requires("only_nan_gives_nan", result.nan == x.nan)
    top = x.fraction[-10:]
    lane.requires("a_payload_stays", implies(x.nan, result.fraction == Mux(top, top, 1)))
    lane.requires_nearest(x.magnitude(), lane.o[:16], Float.magnitude, unless=x.nan)
    lane.prove(tmp_path)


def test_fp16_keeps_its_value_as_fp32(tmp_path):
    s = Scope()
    lane = Lane(s, int(conversion("float16", "float32")), wide=True)
    x, result = Float(s, lane.x[:16]), Float(s, lane.o)
    for name in "negative", "nan", "infinite":
        lane.requires(f"{name}_stays", getattr(x, name) == getattr(result, name))
    lane.requires("the_value_stays", x.nan | x.infinite | (x.magnitude() == result.magnitude()))
    lane.requires("a_payload_stays", implies(x.nan, result.fraction == x.fraction.shift_left(13)))
    lane.prove(tmp_path)


@pytest.mark.parametrize("target", ["byte", "int16"])
@pytest.mark.parametrize(
    ("source", "wide"), [("float16", False), ("float16", True), ("float32", True)]
)
def test_quantising_is_right_for_every_input_scale_and_zero_point(source, wide, target, tmp_path):
    s, types = Scope(), ["int8", "uint8"] if target == "byte" else ["int16"]
    options = [(dtype, rounding) for dtype in types for rounding in ROUNDINGS]
    # The zero point is the type's lowest value, to which any ``offset`` is added.
    modes = [conversion(source, t, zero_point=ZERO_POINTS[t][0], rounding=r) for t, r in options]
    index, mode = any_of(s, "rule", modes)
    exponent, mode = with_any_scale(s, mode, source, types[0])
    offset = s.constant(8) if target == "byte" else Const(0, 8)
    lane = Lane(s, mode | offset.shift_left(struct(CONVERSION)["offset"].offset), wide=wide)

    def chosen(fact):
        return s.wire(Array(Const(int(fact(*each)), signed(17)) for each in options)[index])

    x = Float(s, lane.x[: np.finfo(source).bits])
    # Any smaller power leaves less than a half, and any greater one saturates all but zero.
    point, bits = 26, 17
    ratio = x.magnitude(exponent, range(-point, bits + 1))
    whole = Mux(x.infinite | ratio[point + bits :].any(), (1 << bits) - 1, ratio[point:][:bits])
    rest, half = ratio[:point], 1 << point - 1
    tie_goes_away = Mux(chosen(lambda _, rounding: rounding == "half_up"), ~x.negative, whole[0])
    away = Mux(
        chosen(lambda _, rounding: rounding == "floor"),
        x.negative & rest.any(),
        (rest > half) | (rest == half) & tie_goes_away,
    )
    rounded = Mux(x.nan, 0, Mux(x.negative, -(whole + away), whole + away))
    total = s.wire(rounded + chosen(lambda dtype, _: ZERO_POINTS[dtype][0]) + offset)
    limits = chosen(lambda t, _: np.iinfo(t).min), chosen(lambda t, _: np.iinfo(t).max)
    size = np.iinfo(types[0]).bits
    lane.requires("is_right", lane.o[:size] == clamped(total, *limits)[:size])
    lane.prove(tmp_path)


@pytest.mark.parametrize(
    ("target", "wide"), [("float16", False), ("float16", True), ("float32", True)]
)
def test_an_integer_becomes_the_nearest_float_for_every_input_and_scale(target, wide, tmp_path):
    s = Scope()
    types = [dtype for dtype in INTEGERS if wide or dtype.itemsize <= 2]
    index, mode = any_of(s, "type", [conversion(dtype.name, target) for dtype in types])
    exponent, mode = with_any_scale(s, mode, "int8", target)
    lane = Lane(s, mode, wide=wide)

    def read_as(dtype):
        bits = lane.x[: 8 * dtype.itemsize]
        return bits.as_signed() if dtype.kind == "i" else bits

    x, code = s.wire(Array(map(read_as, types))[index]), lane.o[: np.finfo(target).bits]
    # In units of the scale: any smaller power is far below 1, and any greater far above 2 ** 32.
    powers = range(-26, 35)
    exact = s.wire(abs(x)).shift_left(-powers[0])
    lane.requires("the_sign_stays", code[-1] == (x < 0))
    lane.requires("is_a_number", ~Float(s, code).nan)
    lane.requires("zero_stays", implies(x == 0, code == 0))
    lane.requires_nearest(exact, code, lambda each: each.magnitude(exponent, powers))
    lane.prove(tmp_path)


def test_outputs_obey_the_handshake_and_no_stall_overflows_their_queues(tmp_path):
    s = Scope()
    for name, component in {"convert": Convert(), "compare": Logical(compare=True)}.items():
        unit = s.add(name, component, free=[Ram, Countdown, Rounder])
        t, (queue,) = s.scope(f"{name}_o"), lemmas.output_queues(unit)
        stream(t, "o", unit.o, output=True)
        overrun = feed(t, "feed", queue.i, slack=lemmas.capacity(queue) // 2 - 2, output=True)
        level = lemmas.fifo(t, "queue", queue, overrun=overrun)
        held = t.count(8, queue.i.valid, down=fires(queue.o))
        t.asserts("every_beat_is_held", held == level)
        t.covers("a_beat_waits", held)
    prove(s, tmp_path, depth=15, cover_depth=20)


def test_convert_delivers(tmp_path):
    s, unit = Scope(), Convert(lanes=2)
    s.m.submodules.unit = unit

    def job(values, count, target, model):
        """The solver picks each element among ``values``."""
        picks = [s.constant(range(len(values))) for _ in range(count)]

        def lanes(array):
            table = Array(
                Const(n, 8 * array.itemsize) for n in array.view(f"u{array.itemsize}").tolist()
            )
            bits = s.wire(Cat(Value.cast(table[pick]) for pick in picks))
            return [bits[at : at + 16] for at in range(0, len(bits), 16)]

        command = convert_command([count], values.dtype.name, target)
        return Delivery([int(command)], [lanes(values)], lanes(model(values)))

    jobs = [
        job(np.int8([-128, 3]), 4, "float32", lambda x: golden.convert(x, np.float32)),
        job(np.float32([2.5, -1e3]), 2, "int8", lambda x: golden.quantize(x, 1)),
    ]
    check(s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=1, within=33))
