"""Yosys's combinational cells as Amaranth expressions.

Each function takes the width of the result and the inputs, which are already signed where the
cell says so. Amaranth never overflows, so assigning the expression cuts it as Verilog would.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from amaranth.hdl import Cat, Const, Mux, Value

Operator = Callable[..., Any]


def _ignoring_width(function: Operator) -> Operator:
    return lambda width, *inputs: function(*inputs)


def _extended(value: Value, width: int) -> Value:
    """Return at least ``width`` bits of ``value``, unsigned."""
    missing = max(width - len(value), 0)
    return Cat(value, value[-1].replicate(missing) if value.shape().signed else Const(0, missing))


def _narrow_shift(amount: Value, width: int) -> Value:
    """Return a shift amount of few bits that has the same effect on a value of ``width`` bits.

    Amaranth makes ``x << amount`` about 2 ** len(amount) bits wide. So for a width of 8, keep four
    bits of the amount, and turn any amount that needs more into 15.
    """
    bits, amount = width.bit_length(), amount.as_unsigned()
    if len(amount) <= bits:
        return amount
    return amount[:bits] | amount[bits:].any().replicate(bits)


def _shift_left(width: int, a: Value, b: Value) -> Value:
    return _extended(a, width)[:width] << _narrow_shift(b, width)


def _shift_right(width: int, a: Value, b: Value) -> Value:
    a = _extended(a, width)
    return a >> _narrow_shift(b, len(a))


def _shift_either_way(width: int, a: Value, b: Value) -> Value:
    if not b.shape().signed:
        return _shift_right(width, a, b)
    return Mux(b[-1], _shift_left(width, a, -b), _shift_right(width, a, b))


def _is_negative(value: Value) -> Value:
    return value[-1] if value.shape().signed else Const(0, 1)


def _quotient(a: Value, b: Value) -> Value:
    """Verilog rounds towards zero, and Amaranth down."""
    magnitude = abs(a) // abs(b)
    return Mux(_is_negative(a) ^ _is_negative(b), -magnitude, magnitude)


def _remainder(a: Value, b: Value) -> Value:
    magnitude = abs(a) % abs(b)
    return Mux(_is_negative(a), -magnitude, magnitude)


def _power(width: int, a: Value, b: Value) -> Value:
    """Square and multiply. For a negative exponent, only 1 and -1 do not round to 0."""
    result, square = Const(1, width), _extended(a, width)[:width]
    # After `width` squarings, an odd number has become 1 and an even one 0.
    for bit in _exponent_bits(b, width):
        if not isinstance(bit, Const) or bit.value:
            result = (result * Mux(bit, square, 1))[:width]
        square = (square * square)[:width]
    return Mux(_is_negative(b) & (abs(a) != 1), 0, result)


def _exponent_bits(b: Value, width: int) -> list[Value]:
    """Return the exponent's bits, lowest first. Those above ``width`` may be merged into one."""
    if isinstance(b, Const):
        unsigned = b.value % (1 << len(b))
        return [Const((unsigned >> n) & 1, 1) for n in range(unsigned.bit_length())]
    bits = list(b[:width])
    if len(b) > width:
        bits.append(b[width:].any())
    return bits


def _select(a: Value, b: Value, s: Value) -> Value:
    return Mux(s, b, a)


_WIDTH_INDEPENDENT: dict[str, Operator] = {
    "$pos": operator.pos,
    "$buf": operator.pos,
    "$neg": operator.neg,
    "$and": operator.and_,
    "$or": operator.or_,
    "$xor": operator.xor,
    "$mux": _select,
    "$add": operator.add,
    "$sub": operator.sub,
    "$mul": operator.mul,
    "$div": _quotient,
    "$mod": _remainder,
    "$divfloor": operator.floordiv,
    "$modfloor": operator.mod,
    "$eq": operator.eq,
    "$eqx": operator.eq,
    "$ne": operator.ne,
    "$nex": operator.ne,
    "$lt": operator.lt,
    "$le": operator.le,
    "$gt": operator.gt,
    "$ge": operator.ge,
    "$reduce_or": Value.any,
    "$reduce_bool": Value.any,
    "$reduce_and": Value.all,
    "$reduce_xor": Value.xor,
    "$reduce_xnor": lambda a: ~a.xor(),
    "$logic_not": lambda a: ~a.any(),
    "$logic_and": lambda a, b: a.any() & b.any(),
    "$logic_or": lambda a, b: a.any() | b.any(),
    # Cells of one bit
    "$_NOT_": operator.invert,
    "$_AND_": operator.and_,
    "$_OR_": operator.or_,
    "$_XOR_": operator.xor,
    "$_XNOR_": operator.eq,
    "$_MUX_": _select,
}

OPERATORS: dict[str, Operator] = {
    "$shl": _shift_left,
    "$sshl": _shift_left,
    "$shr": _shift_right,
    "$sshr": lambda width, a, b: a >> _narrow_shift(b, len(a)),
    "$shift": _shift_either_way,
    "$shiftx": _shift_either_way,
    "$pow": _power,
    "$not": lambda width, a: ~_extended(a, width),
    "$xnor": lambda width, a, b: ~_extended(a ^ b, width),
    **{kind: _ignoring_width(function) for kind, function in _WIDTH_INDEPENDENT.items()},
}
