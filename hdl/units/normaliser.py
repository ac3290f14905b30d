"""One lane of the exact conversions: 8-bit integers to floats, and fp16 to fp32.

An integer is an fp16 whose significand is not yet normalised, as a subnormal's is. Both are
shifted up until the top bit is set. int8 -6:

    byte         11111010
    significand  0.0000110    times 2 ** 7
    shifted      1.1000000    by 5, so times 2 ** 2
    single       1 10000001 10000000000000000000000
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.conversions import CONVERSION, Format
from ..parts.layouts import struct
from ..parts.logic import lookup
from ..parts.stage import carry, stage

BYTE_EXPONENT = 15 + 7
"""The weight of a byte's top bit, as fp16's exponent."""


class Normaliser(wiring.Component):
    """Give ``byte``, or with ``wide`` also ``half``, as fp32, and an integer as fp16 too.

    A NaN keeps its payload.

    Latency: ``LATENCY`` clocks from ``valid``. Throughput: one element per clock.
    """

    mode: data.View
    valid: Signal
    byte: Signal
    half: Signal
    as_half: Signal
    as_single: Signal

    LATENCY = 5

    def __init__(self, *, wide: bool) -> None:
        self._wide = wide
        super().__init__(
            {
                "mode": In(struct(CONVERSION)),
                "valid": In(1),
                "byte": In(8),
                **({"half": In(16)} if wide else {}),
                "as_half": Out(16),
                "as_single": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        taken = stage(m, "taken", self.valid, **carry(self, "byte", *["half"] * self._wide))

        negative = taken.byte[7] & self.mode.signed
        significand = (Mux(negative, ~taken.byte, taken.byte) + negative)[:8]
        exponent, special = Const(BYTE_EXPONENT, 5), Const(0)
        if self._wide:
            from_half, biased = self.mode.source == Format.HALF, taken.half[10:15]
            negative = Mux(from_half, taken.half[15], negative)
            significand = Mux(from_half, Cat(taken.half[:10], biased.any()), significand << 3)[:11]
            exponent = Mux(from_half, biased | ~biased.any(), exponent)
            special = from_half & biased.all()
        unpacked = stage(
            m,
            "unpacked",
            taken.valid,
            negative=negative,
            exponent=exponent,
            special=special,
            significand=significand,
        )

        passed_on, width = ("negative", "exponent", "special"), len(significand)
        nibbles = ~unpacked.significand[-4:].any()
        if self._wide:
            nibbles = Mux(unpacked.significand[-8:].any(), nibbles, 2)
        coarse = stage(
            m,
            "coarse",
            unpacked.valid,
            **carry(unpacked, *passed_on),
            nibbles=nibbles,
            significand=(unpacked.significand << nibbles.shift_left(2))[:width],
        )
        places = lookup(lambda top: 3 - top.bit_length(), coarse.significand[-3:])
        fine = stage(
            m,
            "fine",
            coarse.valid,
            **carry(coarse, *passed_on),
            distance=Cat(places, coarse.nibbles),
            significand=(coarse.significand << places)[:width],
        )

        # fp32's bias is 7 * 16 more than fp16's, so only the upper nibble differs.
        lowered = fine.exponent - fine.distance
        upper = Mux(fine.special, 15, lookup(lambda high: (7, 8, 6, 6)[high], lowered[4:6]))
        out = stage(
            m,
            "out",
            fine.valid,
            negative=fine.negative,
            exponent=Mux(fine.significand[-1], Cat(lowered[:4], upper), 0),
            fraction=fine.significand[:-1].shift_left(11 - width),
        )
        m.d.comb += [
            self.as_half.eq(Cat(out.fraction, out.exponent[:4], out.exponent[7], out.negative)),
            self.as_single.eq(Cat(Const(0, 13), out.fraction, out.exponent, out.negative)),
        ]
        return m
