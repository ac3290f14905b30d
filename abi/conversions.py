"""What the converter is told: a conversion, and the Convert unit's command around it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from math import prod
from operator import index
from typing import NamedTuple

from .layout import Field, Layout, Word
from .parameters import COUNT_BITS, LANE_BYTES, require_choice

__all__ = ["CONVERSION", "CONVERT_COMMAND", "conversion", "convert_command", "required_unit"]


class Format(IntEnum):
    """The size of the elements on one side of the converter."""

    UNCHANGED = 0
    BYTE = 1
    HALF = 2
    SINGLE = 3

    @property
    def bytes(self) -> int:
        return (0, 1, 2, 4)[self]


class FloatType(NamedTuple):
    """An IEEE 754 binary type."""

    exponent_bits: int
    fraction_bits: int

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def unit(self) -> int:
        """The smallest subnormal is ``2 ** unit``."""
        return 1 - self.bias - self.fraction_bits


FP16, FP32 = FloatType(5, 10), FloatType(8, 23)
FLOAT_TYPES = {"float16": FP16, "float32": FP32}

FORMATS = {
    "int8": Format.BYTE,
    "uint8": Format.BYTE,
    "int16": Format.HALF,
    "uint16": Format.HALF,
    "float16": Format.HALF,
    "int32": Format.SINGLE,
    "uint32": Format.SINGLE,
    "float32": Format.SINGLE,
}
"""Each of these can become either float."""

ZERO_POINTS = {"int8": range(-128, 128), "uint8": range(256), "int16": range(1)}
"""The integer types that a float can become, and the zero points that each allows."""

ROUNDINGS = ("half_even", "half_up", "floor")

EXPONENTS = range(-126, 128)
"""A scale is a power of two that float32 holds as a normal number."""

SHIFT_BITS = 9
SHIFT_ORIGIN = 18
"""A float whose biased exponent equals ``shift`` has its hidden bit at this bit of the result."""

BASIC_CONVERSION = Layout(
    Field("source", 2, "0: pass unchanged; 1: 8-bit integers; 2: fp16; 3: fp32"),
    Field("target", 2, "Likewise"),
    Field("signed", 1, "The integer type is signed"),
    Field("half_up", 1, "Round ties to the greater integer instead of the even one"),
    Field("offset", 8, "The zero point less the 8-bit target's lowest value"),
    Field("shift", SHIFT_BITS, "Each 1 more halves the result; signed, unless the source is fp32"),
)
FIXED_POINT = Layout(
    Field("integer_source", 1, "The source is an integer of 16 or 32 bits, in place of that float"),
    Field("integer_target", 1, "The target is int16, in place of fp16"),
    Field("floor", 1, "Round down to an integer"),
)
CONVERSION = Layout(*BASIC_CONVERSION.fields, *FIXED_POINT.fields)

_TAIL = Field("tail", 5, "16-bit lanes in the output less one, modulo 32")
CONVERT_COMMAND = Layout(
    Field("lanes", COUNT_BITS, "16-bit lanes in the input"),
    _TAIL,
    Field("conversion", CONVERSION, "What to do"),
)


def conversion(
    source: str, target: str, *, exponent: int = 0, zero_point: int = 0, rounding: str = "half_even"
) -> Word:
    """Convert between the types named ``source`` and ``target``; one type passes unchanged.

    An integer stands for a multiple of ``2 ** exponent``. So a float becomes
    ``saturate(round(x / 2 ** exponent) + zero_point)``, and an integer becomes the float that is
    nearest to ``x * 2 ** exponent``.
    """
    require_choice("source", source, FORMATS)
    require_choice("target", target, FORMATS)
    require_choice("rounding", rounding, ROUNDINGS)
    exponent, zero_point = index(exponent), index(zero_point)
    require_choice("exponent", exponent, EXPONENTS)
    if source in FLOAT_TYPES and target in ZERO_POINTS:
        return _to_integer(source, target, exponent, zero_point, rounding)
    if source != target and target not in FLOAT_TYPES:
        raise ValueError(f"there is no conversion from {source} to {target}")
    if (zero_point, rounding) != (0, "half_even"):
        raise ValueError(
            "a zero point and a rounding are for floats that become integers, "
            f"not for {source} to {target}"
        )
    if source not in FLOAT_TYPES and target in FLOAT_TYPES:
        return _from_integer(source, target, exponent)
    if exponent:
        raise ValueError(f"a scale is between floats and integers, not for {source} to {target}")
    if source == target:
        return Word(CONVERSION)
    if target == "float32":
        return Word(CONVERSION, source=Format.HALF, target=Format.SINGLE)
    # The same shifter rounds to a whole number of fp16's smallest subnormals.
    shift = SHIFT_ORIGIN + FP32.bias + FP16.unit
    return Word(CONVERSION, source=Format.SINGLE, target=Format.HALF, shift=shift)


def required_unit(mode: Word) -> str:
    """Return what an engine must announce for a conversion: "convert" or "fixed_point"."""
    scales_bytes = mode.get("source") == Format.BYTE and mode.get("shift")
    extended = any(mode.get(field.name) for field in FIXED_POINT.fields)
    return "fixed_point" if scales_bytes or extended else "convert"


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
    tail = (lanes_out - 1) % (1 << _TAIL.width)
    return Word(CONVERT_COMMAND, lanes=lanes_in, tail=tail, conversion=mode)


def _to_integer(source: str, target: str, exponent: int, zero_point: int, rounding: str) -> Word:
    if target == "int16" and zero_point:
        raise ValueError(f"zero_point of int16 must be 0, not {zero_point}")
    require_choice(f"zero_point of {target}", zero_point, ZERO_POINTS[target])
    shift = SHIFT_ORIGIN + FLOAT_TYPES[source].bias + exponent
    if source == "float16" and target != "int16":
        # An engine without fixed_point reads six bits. Beyond them the results no longer change.
        shift = min(max(shift, 1), 63)
    return Word(
        CONVERSION,
        source=FORMATS[source],
        target=FORMATS[target],
        signed=target != "uint8",
        half_up=rounding == "half_up",
        offset=zero_point - ZERO_POINTS[target].start,
        shift=shift % (1 << SHIFT_BITS),
        integer_target=target == "int16",
        floor=rounding == "floor",
    )


def _from_integer(source: str, target: str, exponent: int) -> Word:
    return Word(
        CONVERSION,
        source=FORMATS[source],
        target=FORMATS[target],
        signed=source.startswith("int"),
        shift=-exponent % (1 << SHIFT_BITS),
        integer_source=FORMATS[source] is not Format.BYTE,
    )
