"""One lane of the converter: unpack a number, shift it, round it and pack it.

Every source is an integer, ``number``, times a power of two. Every target keeps a few bits,
``precision``, of which the lowest weighs at least its *unit*: an integer's scale, or a float's
smallest subnormal. So the number is shifted down until its lowest bit is one unit. If it is then
too long for the precision, an integer saturates; a float is shifted further by that ``excess``,
which becomes its exponent.

    fp16 5.0 to int8, at scale 2 with zero point 3    int16 4099 to fp16, at scale 2 ** -10

    number    10100000000 times 2 ** -8               1000000000011 times 2 ** -10
    in units  10.1                                    27 bits: an excess of 16
    shifted   10.1                                    10000000000.11
    rounded   10, the even one                        10000000001
    sum       2 + 3 = 5                               (16 << 10) + 1025 = 0 10001 0000000001

The hidden bit adds the 1 that the exponent lacks, and a carry out of the fraction raises it.
Floats have a sign and a magnitude, and integers are in two's complement. Either is shifted and
rounded as it comes; the adder that rounds also negates, where the target has the other form.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...abi.conversions import CONVERSION, FP16, FP32, SHIFT_ORIGIN, FloatType, Format
from ..parts.layouts import struct
from ..parts.logic import choose, lookup
from ..parts.stage import carry, stage

DISTANCE = signed(10)
"""Holds the difference of any two exponents, scales and lengths."""

BYTE_PRECISION, INT16_PRECISION = 8, 15
"""The bits of the greatest magnitude that a zero point can bring within each type's range."""

_FLAGS = ("negative", "nan")


class Rounder(wiring.Component):
    """Convert one element as ``mode`` says. Only a ``wide`` lane has the 32-bit types.

    ``mode``: in, the conversion; it must hold from ``valid`` until the result has come.
    ``valid``, ``i``: in, the element, in the low bits. The others are ignored.
    ``o``: out, the result, in the low bits. Two levels of logic precede it.

    A NaN keeps the top of its payload, or gives the zero point.

    Latency: ``LATENCY`` clocks from ``valid``. Throughput: one element per clock.
    """

    mode: data.View
    valid: Signal
    i: Signal
    o: Signal

    LATENCY = 6

    def __init__(self, *, wide: bool) -> None:
        self._wide = wide
        self._bits = 32 if wide else 16
        self._precision = FP32.fraction_bits + 1 if wide else INT16_PRECISION
        # Zeros are put below the number, so that it only ever shifts down. They are enough for
        # the shortest number: the integer -1 has length 0, and a float has at least length 1.
        self._headroom = self._precision if wide else self._precision - 1
        super().__init__(
            {
                "mode": In(struct(CONVERSION)),
                "valid": In(1),
                "i": In(self._bits),
                "o": Out(self._bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        setting = self._decode(m)
        measured = self._measure(m, self._unpack(m), setting)
        shifted = self._shift(m, self._place(m, measured, setting), setting)
        m.d.comb += self.o.eq(self._pack(self._round(m, shifted, setting), setting))
        return m

    def _is_single(self, side: Value) -> Value:
        return side == Format.SINGLE if self._wide else Const(0)

    @property
    def _from_integer(self) -> Value:
        return (self.mode.source == Format.BYTE) | self.mode.integer_source

    def _decode(self, m: Module) -> Any:
        """Register what the stages after the first need to know of the mode."""
        mode = self.mode

        def by_target(byte: int, int16: int, half: int, single: int) -> Value:
            two_bytes = Mux(mode.integer_target, int16, half)
            others = Mux(mode.target == Format.BYTE, byte, two_bytes)
            return Mux(self._is_single(mode.target), single, others)

        # The distance down to the target's unit is ``shift + base - exponent``.
        from_single = self._is_single(mode.source) & ~mode.integer_source
        shift = Cat(mode.shift, mode.shift[-1] & ~from_single).as_signed()

        def shift_plus(byte: int, int16: int, half: int, single: int) -> Value:
            """Return ``shift + base``, plus the argument that is named after the target."""
            integer = by_target(0, 0, half + FP16.unit, single + FP32.unit)
            base16, base32 = (each.fraction_bits - SHIFT_ORIGIN for each in (FP16, FP32))
            widened = FP32.unit + FP16.bias + FP16.fraction_bits
            fp16 = by_target(byte + base16, int16 + base16, 0, single + widened)
            fp32 = by_target(byte + base32, int16 + base32, half + base32, 0)
            base = Mux(self._from_integer, integer, Mux(from_single, fp32, fp16))
            return _distance(shift + base)

        precisions = BYTE_PRECISION, INT16_PRECISION, FP16.fraction_bits + 1, FP32.fraction_bits + 1
        to_byte = mode.target == Format.BYTE
        return stage(
            m,
            "setting",
            self.valid,
            **carry(mode, "half_up", "floor", "offset", "signed"),
            from_integer=self._from_integer,
            to_byte=to_byte,
            to_integer=to_byte | mode.integer_target,
            to_half=(mode.target == Format.HALF) & ~mode.integer_target,
            to_single=self._is_single(mode.target),
            least=shift_plus(*[self._headroom] * 4),
            longest=shift_plus(*precisions),
            # The headroom that the precision leaves over, modulo the range of a distance.
            spare=by_target(*((self._headroom - each) % (2 * self._bits) for each in precisions)),
        )

    def _unpack(self, m: Module) -> Any:
        """``number`` is in two's complement, with one bit more than the lane."""
        mode, element = self.mode, self.i

        def integer(bits: int) -> dict[str, Any]:
            negative = element[bits - 1] & mode.signed
            number = Cat(element[:bits], negative.replicate(self._bits + 1 - bits))
            return {"negative": negative, "number": number, "exponent": 0, "special": 0, "nan": 0}

        def of_size(bits: int, kind: FloatType) -> dict[str, Value]:
            return _either(mode.integer_source, integer(bits), _fields(element, kind))

        fields = _either(mode.source == Format.BYTE, integer(8), of_size(16, FP16))
        if self._wide:
            fields = _either(self._is_single(mode.source), of_size(32, FP32), fields)
        return stage(m, "unpacked", self.valid, **fields)

    def _measure(self, m: Module, unpacked: Any, setting: Any) -> Any:
        """``least`` is the shift to one unit, and ``longest`` the length that then fits."""
        bits, sign = unpacked.number[:-1], unpacked.number[-1]
        significant = Signal(self._bits)
        m.d.comb += significant.eq(bits ^ sign.replicate(self._bits))
        return stage(
            m,
            "measured",
            unpacked.valid,
            **carry(unpacked, *_FLAGS, "number", "special"),
            length=_highest_one(Cat(1, significant)),
            least=_distance(setting.least - unpacked.exponent),
            longest=_distance(setting.longest - unpacked.exponent),
        )

    def _place(self, m: Module, measured: Any, setting: Any) -> Any:
        """Choose how far to shift. The greatest ``distance`` leaves nothing of any number."""
        width, excess = self._bits.bit_length(), Signal(DISTANCE)
        m.d.comb += excess.eq(measured.length - measured.longest)
        gone = (1 << width) - 1
        to_unit = Mux(measured.least[width:].any(), gone, measured.least[:width])
        to_precision = (measured.length + setting.spare)[:width]
        distance = Mux(excess[-1], to_unit, to_precision)
        return stage(
            m,
            "placed",
            measured.valid,
            **carry(measured, *_FLAGS, "number", "special"),
            zero=(measured.length == 0) & ~measured.number[-1],
            excess=excess,
            distance=Mux(measured.nan & setting.to_integer, gone, distance),
        )

    def _shift(self, m: Module, placed: Any, setting: Any) -> Any:
        """Shift by 16s and 4s, and then by 1s. ``sticky`` tells of bits below the ``half``."""
        kept = 1 + self._precision
        spread = Cat(Const(0, 1 + self._headroom), placed.number)
        by_16, lost_16 = _shift_down(m, spread, placed.distance[4:], 16, kept + 15)
        by_4, lost_4 = _shift_down(m, by_16, placed.distance[2:4], 4, kept + 3)

        excess, normal = placed.excess[:-1], ~placed.excess[-1] & ~placed.zero
        # The hidden bit adds 1 to the exponent, and all ones is infinity.
        half_limit, single_limit = ((1 << each.exponent_bits) - 2 for each in (FP16, FP32))
        beyond = Mux(
            setting.to_single, _reaches(excess, single_limit), _reaches(excess, half_limit)
        )
        overflows = normal & Mux(setting.to_integer, excess.any(), beyond)
        coarse = stage(
            m,
            "coarse",
            placed.valid,
            **carry(placed, *_FLAGS),
            bits=by_4,
            lost=Cat(lost_16, lost_4),
            distance=placed.distance[:2],
            exponent=Mux(normal & ~setting.to_integer, excess[: FP32.exponent_bits], 0),
            saturates=(overflows | placed.special) & ~placed.nan,
        )

        by_1, lost_1 = _shift_down(m, coarse.bits, coarse.distance, 1, kept)
        negates = coarse.negative & (setting.from_integer | setting.to_integer)
        return stage(
            m,
            "shifted",
            coarse.valid,
            **carry(coarse, *_FLAGS, "exponent", "saturates"),
            negates=negates,
            whole=by_1[1:] ^ negates.replicate(self._precision),
            odd=by_1[1],
            half=by_1[0],
            sticky=coarse.lost.any() | lost_1,
        )

    def _round(self, m: Module, shifted: Any, setting: Any) -> Any:
        """Add the rounding, and the zero point or the exponent."""
        tie_goes_up = Mux(setting.half_up, ~shifted.negative, shifted.odd)
        nearest = shifted.half & (shifted.sticky | tie_goes_up)
        floor = shifted.negative & (shifted.half | shifted.sticky)
        rounds_up = Mux(setting.floor, floor, nearest) & ~shifted.nan
        # ``whole`` is already inverted, and -(n + 1) is ~n.
        carry_in = rounds_up ^ shifted.negates

        as_half, as_single = (shifted.exponent.shift_left(t.fraction_bits) for t in (FP16, FP32))
        addend = setting.offset | Mux(setting.to_single, as_single, as_half)
        # An int16 has its sign above its precision, for which a narrow lane shifts no bit.
        whole = shifted.whole
        if not self._wide:
            whole = Cat(whole, shifted.negates)
        # One adder does it all: a 1 and ``carry_in``, added below the lowest bit, carry into it.
        return stage(
            m,
            "rounded",
            shifted.valid,
            **carry(shifted, *_FLAGS, "saturates"),
            total=(Cat(carry_in, addend) + Cat(1, whole))[1 : max(self._bits - 1, 16) + 1],
            no_payload=~shifted.whole[: FP16.fraction_bits].any(),
        )

    def _pack(self, rounded: Any, setting: Any) -> Value:
        total, negative = rounded.total, rounded.negative

        def integer(bits: int, out_of_range: Value) -> Value:
            return Mux(rounded.saturates | out_of_range, (~negative).replicate(bits), total[:bits])

        def as_float(kind: FloatType) -> Value:
            fraction = Mux(rounded.saturates, 0, total[: kind.fraction_bits])
            exponent = total[kind.fraction_bits :][: kind.exponent_bits]
            special = (rounded.saturates | rounded.nan).replicate(kind.exponent_bits)
            return Cat(fraction, exponent | special, negative)

        # A byte is counted from its lowest value, so int8 has its top bit inverted.
        byte = integer(8, total[8]) ^ setting.signed.shift_left(7)
        # Rounding takes an int16 out of range only upwards. -0.0 has no sign as an integer.
        int16 = Cat(integer(15, total[15] & ~negative), negative & (total[15] | rounded.saturates))
        # A NaN whose payload was all cut off must not turn infinite.
        half = as_float(FP16) | (rounded.nan & rounded.no_payload)
        result = Mux(setting.to_half, half, int16)
        result = Cat(Mux(setting.to_byte, byte, result[:8]), result[8:])
        if not self._wide:
            return result
        single = as_float(FP32)
        return Cat(Mux(setting.to_single, single[:16], result), single[16:])


def _fields(element: Value, kind: FloatType) -> dict[str, Value]:
    """Take a float apart. A subnormal has the exponent 1 and no hidden bit."""
    fraction = element[: kind.fraction_bits]
    exponent = element[kind.fraction_bits :][: kind.exponent_bits]
    return {
        "negative": element[kind.fraction_bits + kind.exponent_bits],
        "number": Cat(fraction, exponent.any()),
        "exponent": exponent | ~exponent.any(),
        "special": exponent.all(),
        "nan": exponent.all() & fraction.any(),
    }


def _either(select: Value, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Value]:
    return {name: Mux(select, first[name], second[name]) for name in first}


def _distance(value: Value) -> Value:
    return value[: DISTANCE.width].as_signed()


def _reaches(value: Value, limit: int) -> Value:
    """Tell whether ``value >= limit``, which is two less than a power of two, with no adder."""
    bits = limit.bit_length()
    return value[bits:].any() | value[1:bits].all()


def _highest_one(bits: Value) -> Value:
    """Return the position of the highest bit that is set."""
    if len(bits) <= 4:
        return lookup(lambda value: max(value.bit_length() - 1, 0), bits)
    middle = 1 << (ceil_log2(len(bits)) - 1)
    low, high = bits[:middle], bits[middle:]
    return Cat(Mux(high.any(), _highest_one(high), _highest_one(low)), high.any())


def _shift_down(m: Module, bits: Value, steps: Value, step: int, width: int) -> tuple[Value, Value]:
    """Return ``width`` bits from ``steps * step`` on, and whether any below them is set.

    The top bit is the sign, and is repeated.
    """
    starts = [n * step for n in range(1 << len(steps))]
    extended = Cat(bits, bits[-1].replicate(max(starts[-1] + width - len(bits), 0)))
    result = Signal(width, name=f"by_{step}")
    m.d.comb += result.eq(choose(steps, [extended[start : start + width] for start in starts]))
    return result, choose(steps, [bits[:start].any() for start in starts])
