"""One lane of the conversions that lose bits: fp32 to fp16, and floats to 8-bit integers.

All three shift the significand down and round it, so they share the shifter and the adder.
``mode.shift`` less the exponent is how far. fp16 5.0 at scale 2, with zero point 3:

    element      0 10001 0100000000
    significand  1.01000000000          and HEADROOM zeros below it
    shifted      00000010.1             by 34 - 17; nothing is lost below the half
    sum          2 + 3 + 0 = 5          half_even; half_up would carry 1 in
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.conversions import CONVERSION, HEADROOM
from ..parts.layouts import struct
from ..parts.logic import lookup
from ..parts.stage import carry, stage

FP16_INFINITY = 0x7C00
FP16_LIMIT = 127 + 16
"""fp32's exponent from which fp16 has only infinity."""


class Rounder(wiring.Component):
    """Round ``half``, or with ``wide`` also ``single``, as ``mode`` says.

    An 8-bit result is the low byte of ``o``. A NaN that becomes fp16 keeps the top of its payload.

    Latency: ``LATENCY`` clocks from ``valid``. Throughput: one element per clock.
    """

    mode: data.View
    valid: Signal
    half: Signal
    single: Signal
    o: Signal

    LATENCY = 6

    def __init__(self, *, wide: bool) -> None:
        self._wide = wide
        ports = {"mode": In(struct(CONVERSION)), "valid": In(1), "half": In(16)}
        super().__init__(
            {**ports, "single": In(32), "o": Out(16)} if wide else {**ports, "o": Out(8)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        mode = self.mode
        # One bit tells apart the two formats that can reach this lane on each side.
        to_half = mode.target[1] if self._wide else Const(0)

        fields = _unpack(self.half, exponent_bits=5)
        if self._wide:
            from_single = mode.source[0]
            for name, value in _unpack(self.single, exponent_bits=8).items():
                fields[name] = Mux(from_single, value, fields[name])
        unpacked = stage(m, "unpacked", self.valid, **fields)

        exponent, fraction = unpacked.exponent, unpacked.significand[1:-1].any()
        nan = unpacked.special & (fraction | unpacked.significand[0] | unpacked.sticky)
        measured = stage(
            m,
            "measured",
            unpacked.valid,
            **carry(unpacked, "negative", "significand", "sticky"),
            distance=mode.shift[: len(exponent) + 1] - exponent,
            nan=nan,
            bare=~fraction,
            over=unpacked.special | to_half & lookup(lambda e: e >= FP16_LIMIT, exponent),
            # Within fp16's range, these bits of fp32's exponent are fp16's.
            exponent=Cat(exponent[:4], exponent[-1]),
        )

        # An fp16 result is shifted by HEADROOM, and further only if it is subnormal.
        distance, up = measured.distance[:-1], measured.distance[-1]
        normal = to_half & (up | ~distance[3:].any())
        spread = measured.significand.shift_left(HEADROOM)
        window = len(self.o) // 2 + 5 - self._wide
        shifted = _shift_down(spread, distance[2:5], 4, window + 3)
        coarse = stage(
            m,
            "coarse",
            measured.valid,
            **carry(measured, "negative", "nan", "bare", "exponent"),
            bits=Mux(normal, measured.significand, shifted["bits"]),
            above=shifted["above"],
            below=shifted["below"] & ~normal,
            distance=Mux(normal, 0, distance[:2]),
            vanishes=~up & distance[5:].any() | measured.nan & ~to_half,
            saturates=measured.over | up & ~to_half,
            sticky=measured.sticky,
        )
        moved = _shift_down(coarse.bits, coarse.distance, 1, window)
        too_great = coarse.above | moved["above"] | moved["bits"][9:].any()
        fine = stage(
            m,
            "fine",
            coarse.valid,
            **carry(coarse, "negative", "nan", "bare", "exponent"),
            bits=Mux(coarse.vanishes, 0, moved["bits"]),
            sticky=coarse.sticky | coarse.below | moved["below"],
            saturates=~coarse.nan & (coarse.saturates | too_great & ~coarse.vanishes & ~to_half),
        )

        half_bit, magnitude = fine.bits[0], fine.bits[1:]
        rounds_up = half_bit & (fine.sticky | Mux(mode.half_up, ~fine.negative, magnitude[0]))
        # offset - (magnitude + 1) is offset + ~magnitude.
        subtracts = fine.negative & ~to_half
        addend = Mux(subtracts, ~magnitude[:8], magnitude[:8])
        carry_in = rounds_up ^ subtracts
        if self._wide:
            upper = Cat(magnitude[8:10], Mux(magnitude[10], fine.exponent, 0))
            addend = Cat(addend, Mux(to_half, upper, 0))
            # A NaN is not rounded, but one whose payload was all cut off must not turn infinite.
            carry_in = Mux(to_half & fine.nan, fine.bare, carry_in)
        summed = stage(
            m,
            "summed",
            fine.valid,
            **carry(fine, "negative", "saturates"),
            total=(Cat(carry_in, mode.offset) + Cat(1, addend))[1:],
        )

        clipped = summed.saturates | (summed.total[8] ^ summed.negative)
        result = Mux(clipped, (~summed.negative).replicate(8), summed.total[:8]) ^ mode.signed << 7
        if self._wide:
            half = Cat(Mux(summed.saturates, FP16_INFINITY, summed.total[:15]), summed.negative)
            result = Cat(Mux(to_half, half[:8], result[:8]), half[8:])
        m.d.comb += self.o.eq(stage(m, "out", summed.valid, result=result[: len(self.o)]).result)
        return m


def _unpack(number: Value, *, exponent_bits: int) -> dict[str, Value]:
    """Return a float's parts: 12 bits of its significand, and whether any lower one is set."""
    exponent, fraction = number[-1 - exponent_bits : -1], Cat(0, number[: -1 - exponent_bits])
    normal = exponent.any()
    return {
        "negative": number[-1],
        "exponent": exponent | ~normal,
        "significand": Cat(fraction[-11:], normal),
        "sticky": fraction[:-11].any(),
        "special": exponent.all(),
    }


def _shift_down(value: Value, steps: Value, step_bits: int, width: int) -> dict[str, Value]:
    """Return the low ``width`` bits of the shifted value, and whether any lie above or below."""
    amount = steps.shift_left(step_bits.bit_length() - 1)
    below, shifted = Cat(Const(0, len(value)), value) >> amount, value >> amount
    return {
        "bits": shifted[:width],
        "above": shifted[width:].any(),
        "below": below[: len(value)].any(),
    }
