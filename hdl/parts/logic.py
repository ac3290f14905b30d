"""Combinational idioms, written so that synthesis finds their small, shallow form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Const, Mux, Shape, Value


def choose(index: Any, options: Sequence[Any]) -> Value:
    """Return ``options[index]`` from a tree of multiplexers; any option if out of range."""
    level = [Value.cast(option) for option in options]
    for bit in Value.cast(index):
        pairs = [level[start : start + 2] for start in range(0, len(level), 2)]
        level = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def lookup(function: Callable[..., int], *arguments: Any) -> Value:
    """Return ``function`` of a few bits as a truth table, where operators would build adders."""
    values = [Value.cast(argument) for argument in arguments]
    index = Cat(values)
    results = []
    for row in range(1 << len(index)):
        numbers = []
        for value in values:
            row, number = divmod(row, 1 << len(value))
            numbers.append(number)
        results.append(int(function(*numbers)))
    columns = [
        sum((result >> bit & 1) << row for row, result in enumerate(results))
        for bit in range(Shape.cast(range(max(results) + 1)).width)
    ]
    return Cat(Const(column, len(results)).bit_select(index, 1) for column in columns)


def count_ones(bits: Any) -> Value:
    """Return how many of ``bits`` are set."""
    value = Value.cast(bits)
    if len(value) <= 8:
        return lookup(int.bit_count, value)
    half = -(-len(value) // 16) * 8
    return count_ones(value[:half]) + count_ones(value[half:])


def set_positions(bits: Any) -> list[Value]:
    """Return the positions of the set ``bits``, lowest first, and then the top one as filler."""
    width = len(bits)

    def position(mask: int, rank: int) -> int:
        return [*(at for at in range(width) if mask >> at & 1), *[width - 1] * width][rank]

    return [lookup(lambda mask, rank=rank: position(mask, rank), bits) for rank in range(width)]


def mask_through(position: Any, width: int) -> Value:
    """Return ``width`` bits of which 0 to ``position`` are set."""
    return lookup(lambda last: (2 << last) - 1, position)[:width]


def mask_from(position: Any, width: int) -> Value:
    """Return ``width`` bits of which ``position`` and those above it are set."""
    return lookup(lambda first: (1 << width) - 1 >> first << first, position)


def final_keep(elements: Value, lanes: int) -> Value:
    """Return ``keep`` for the last beat of a packet of ``elements``."""
    return lookup(lambda rest: (1 << (rest or lanes)) - 1, elements[: lanes.bit_length() - 1])


def enters_word(offset: Any, count: Any, lanes: int) -> Value:
    """Tell whether ``count`` elements from lane ``offset`` touch a word that none before did."""
    return lookup(lambda at, n: n > 0 and (at == 0 or at + n > lanes), offset, count)


def rotate_down(value: Any, steps: Any, step_bits: int) -> Value:
    """Return ``value`` rotated towards bit 0 by ``steps`` times ``step_bits``."""
    options = range(1 << len(steps))
    return choose(steps, [Value.cast(value).rotate_right(n * step_bits) for n in options])
