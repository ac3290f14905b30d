"""The converter's arithmetic is right for every input, and Convert delivers it.

The specifications work on exact fixed-point numbers, with none of the logic's shortcuts.
"""

import numpy as np
import pytest
from amaranth import Array, Cat, Const, Mux, Value

from streampe import golden
from streampe.abi import convert_command
from streampe.abi.conversions import CONVERSION, EXPONENTS, conversion
from streampe.hdl import Convert, Logical
from streampe.hdl.parts.counters import Countdown
from streampe.hdl.parts.layouts import struct
from streampe.hdl.parts.ram import Ram
from streampe.hdl.units.normaliser import Normaliser
from streampe.hdl.units.rounder import Rounder

from . import lemmas
from .delivery import Delivery, delivers
from .harness import Scope, implies
from .protocols import feed, fires, stream
from .solver import check, prove

pytestmark = pytest.mark.verify

POINT = 149
"""Bits after the point: every fp32 is a whole number of 2 ** -149."""


class Float:
    """The meaning of an IEEE 754 number's bits. Infinity has the magnitude that would come next."""

    def __init__(self, s, bits):
        fraction_bits, bias = {16: (10, 15), 32: (23, 127)}[len(bits)]
        exponent, self.fraction = bits[fraction_bits:-1], bits[:fraction_bits]
        self.negative = bits[-1]
        self.nan = exponent.all() & self.fraction.any()
        self.infinite = exponent.all() & ~self.fraction.any()
        self.significand = Cat(self.fraction, exponent.any())
        self.power = Mux(exponent, exponent, 1) - bias - fraction_bits
        self.magnitude = s.wire(
            (self.significand << Mux(exponent, exponent, 1)).shift_left(
                POINT - bias - fraction_bits
            )
        )


def lane(component, mode):
    """Return a scope with a lane in ``mode``, and functions to recall an input and to assert."""
    s = Scope()
    s.m.submodules.lane = component
    s.m.d.comb += component.mode.eq(mode(s))
    for name in {"valid", "byte", "half", "single"} & component.signature.members.keys():
        s.m.d.comb += getattr(component, name).eq(s.choice(len(getattr(component, name))))

    def earlier(value):
        for _ in range(component.LATENCY):
            value = s.past(value)
        return value

    due = earlier(component.valid)
    s.covers("a_result_comes", due)
    return s, earlier, lambda name, holds: s.asserts(name, implies(due, holds))


def fixed(source, target):
    return lambda s: int(conversion(source, target))


def test_fp32_becomes_the_nearest_fp16_for_every_input(tmp_path):
    rounder = Rounder(wide=True)
    s, earlier, requires = lane(rounder, fixed("float32", "float16"))
    x, result, code = Float(s, earlier(rounder.single)), Float(s, rounder.o), rounder.o[:15]
    below, above = (Float(s, (code + step)[:16]).magnitude + result.magnitude for step in (-1, 1))
    twice, even = x.magnitude.shift_left(1), ~code[0]

    requires("the_sign_stays", result.negative == x.negative)
    requires("only_nan_gives_nan", result.nan == x.nan)
    top = x.fraction[-10:]
    requires("a_payload_stays", implies(x.nan, result.fraction == Mux(top, top, 1)))
    requires(
        "none_below_is_nearer", x.nan | (code == 0) | (twice > below) | even & (twice == below)
    )
    requires(
        "none_above_is_nearer", x.nan | result.infinite | (twice < above) | even & (twice == above)
    )
    prove(s, tmp_path, depth=Rounder.LATENCY + 1, cover_depth=Rounder.LATENCY + 3)


@pytest.mark.parametrize(
    ("source", "wide"), [("float16", False), ("float16", True), ("float32", True)]
)
def test_quantising_is_right_for_every_input_scale_and_zero_point(source, wide, tmp_path):
    rounder, chosen = Rounder(wide=wide), {}

    def any_mode(s):
        chosen.update(step=s.constant(8), offset=s.constant(8), signed=s.constant(1))
        chosen.update(half_up=s.constant(1))
        s.assumes("a_scale_is_chosen", chosen["step"] < len(EXPONENTS))
        words = [int(conversion(source, "uint8", exponent=exponent)) for exponent in EXPONENTS]
        mode = Array(Const(word, CONVERSION.width) for word in words)[chosen["step"]]
        for name in "offset", "signed", "half_up":
            mode |= chosen[name].shift_left(struct(CONVERSION)[name].offset)
        return mode

    s, earlier, requires = lane(rounder, any_mode)
    x = Float(s, earlier(rounder.half if source == "float16" else rounder.single))
    # Any smaller power leaves less than a half, and any greater one saturates all but zero.
    point, power = 26, s.wire(x.power - (chosen["step"] + EXPONENTS[0]))
    ratio = s.wire(x.significand << Mux(power < -point, 0, Mux(power > 9, 9, power) + point)[:6])
    whole = Mux(x.infinite | ratio[point + 9 :].any(), 511, ratio[point : point + 9])
    rest, half = ratio[:point], 1 << point - 1
    away = (rest > half) | (rest == half) & Mux(chosen["half_up"], ~x.negative, whole[0])
    rounded = Mux(x.nan, 0, Mux(x.negative, -(whole + away), whole + away))
    total = s.wire(rounded + chosen["offset"])
    above_lowest = Mux(total < 0, 0, Mux(total > 255, 255, total))
    requires("is_right", rounder.o[:8] == (above_lowest - 128 * chosen["signed"])[:8])
    prove(s, tmp_path, depth=Rounder.LATENCY + 1, cover_depth=Rounder.LATENCY + 3)


def test_fp16_keeps_its_value_as_fp32(tmp_path):
    normaliser = Normaliser(wide=True)
    s, earlier, requires = lane(normaliser, fixed("float16", "float32"))
    x, result = Float(s, earlier(normaliser.half)), Float(s, normaliser.as_single)
    for name in "negative", "nan", "infinite":
        requires(f"{name}_stays", getattr(x, name) == getattr(result, name))
    requires("the_value_stays", x.nan | x.infinite | (x.magnitude == result.magnitude))
    requires("a_payload_stays", implies(x.nan, result.fraction == x.fraction.shift_left(13)))
    prove(s, tmp_path, depth=Normaliser.LATENCY + 1, cover_depth=Normaliser.LATENCY + 3)


def test_outputs_obey_the_handshake_and_no_stall_overflows_their_queues(tmp_path):
    s = Scope()
    for name, component in {"convert": Convert(), "compare": Logical(compare=True)}.items():
        unit = s.add(name, component, free=[Ram, Countdown, Rounder, Normaliser])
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
    check(s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=1, within=31))
