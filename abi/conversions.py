"""What the converter is told: a conversion, and the Convert unit's command around it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from math import prod
from operator import index

from .layout import Field, Layout, Word
from .parameters import COUNT_BITS, LANE_BYTES, require_choice

__all__ = ["CONVERSION", "CONVERT_COMMAND", "conversion", "convert_command"]


class Format(IntEnum):
    """The elements on one side of the converter."""

    UNCHANGED = 0
    BYTE = 1
    HALF = 2
    SINGLE = 3

    @property
    def bytes(self) -> int:
        return 1 << self >> 1


FORMATS = {
    "int8": Format.BYTE,
    "uint8": Format.BYTE,
    "float16": Format.HALF,
    "float32": Format.SINGLE,
}
ROUNDINGS = ("half_even", "half_up")

EXPONENTS = range(-126, 128)
"""A scale is a power of two that float32 holds as a normal number."""

HEADROOM = 8
"""Zeros that the converter puts below a 12-bit significand, so that it only ever shifts down."""

CONVERSION = Layout(
    Field("source", 2, "0: pass unchanged; 1: 8-bit integers; 2: fp16; 3: fp32"),
    Field("target", 2, "Likewise"),
    Field("signed", 1, "The 8-bit type is int8"),
    Field("half_up", 1, "Round ties to the greater integer instead of the even one"),
    Field("offset", 8, "The zero point less the 8-bit target's lowest value"),
    Field("shift", 9, "Less an element's biased exponent, how far to shift it down"),
)

CONVERT_COMMAND = Layout(
    Field("lanes", COUNT_BITS, "16-bit lanes in the input"),
    Field("tail", 5, "16-bit lanes in the output less one, modulo 32"),
    Field("conversion", CONVERSION, "What to do"),
)


def conversion(
    source: str, target: str, *, exponent: int = 0, zero_point: int = 0, rounding: str = "half_even"
) -> Word:
    """Convert between the types named ``source`` and ``target``; one type passes unchanged.

    To int8 or uint8 is ``saturate(round(x / 2 ** exponent) + zero_point)``. The options are for
    that alone.
    """
    require_choice("source", source, FORMATS)
    require_choice("target", target, FORMATS)
    require_choice("rounding", rounding, ROUNDINGS)
    formats = {"source": FORMATS[source], "target": FORMATS[target]}
    exponent, zero_point = index(exponent), index(zero_point)
    if formats["target"] is Format.BYTE and formats["source"] is not Format.BYTE:
        lowest = -128 if target == "int8" else 0
        require_choice("exponent", exponent, EXPONENTS)
        require_choice(f"zero_point of {target}", zero_point, range(lowest, lowest + 256))
        # A significand has 11 bits after the point, and a shifted one has 1 to round by.
        shift = HEADROOM + 10 + exponent
        return Word(
            CONVERSION,
            **formats,
            signed=target == "int8",
            half_up=rounding == "half_up",
            offset=zero_point - lowest,
            # Beyond these bounds every finite fp16 saturates, or every one gives zero.
            shift=shift + 127 if source == "float32" else min(max(shift + 15, 1), 63),
        )
    if (exponent, zero_point, rounding) != (0, 0, "half_even"):
        raise ValueError(
            "a scale, a zero point and a rounding are for floats that become int8 or uint8, "
            f"not for {source} to {target}"
        )
    if source == target:
        return Word(CONVERSION)
    if formats["source"] is formats["target"]:
        raise ValueError(f"there is no conversion from {source} to {target}")
    if (source, target) == ("float32", "float16"):
        # fp16 is subnormal below 2 ** -14.
        return Word(CONVERSION, **formats, shift=HEADROOM + 127 - 14)
    return Word(CONVERSION, **formats, signed=source == "int8")


def convert_command(
    shape: Sequence[int],
    source: str,
    target: str,
    *,
    exponent: int = 0,
    zero_point: int = 0,
    rounding: str = "half_even",
) -> Word:
    """Convert a tensor of ``shape``, as :func:`conversion` says, in a Convert of any width."""
    mode = conversion(source, target, exponent=exponent, zero_point=zero_point, rounding=rounding)
    if any(index(extent) < 0 for extent in shape):
        raise ValueError(f"shape must hold no negative number: {tuple(shape)}")
    elements = prod(map(index, shape))
    lanes_in, lanes_out = (-(-elements * FORMATS[t].bytes // LANE_BYTES) for t in (source, target))
    return Word(CONVERT_COMMAND, lanes=lanes_in, tail=(lanes_out - 1) % 32, conversion=mode)
