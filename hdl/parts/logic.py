"""Combinational idioms, written so that synthesis finds their small, shallow form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

from amaranth import Cat, Const, Mux, Value
from amaranth.utils import exact_log2

COUNT_TABLE_BITS = 8
"""So many bits are counted by one truth table. Wider values take several, and adders."""


def choose(index: Any, options: Sequence[Any]) -> Value:
    """Return ``options[index]`` from a tree of multiplexers; any option if out of range."""
    level = [Value.cast(option) for option in options]
    for bit in Value.cast(index):
        pairs = [level[start : start + 2] for start in range(0, len(level), 2)]
        level = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def lookup(function: Callable[..., int], *arguments: Any) -> Value:
    """Return ``function`` of a few bits as a truth table, where operators would build adders.

    ``function`` is plain Python, and is called for every value of the ``arguments``. For an ``n``
    of 3 bits, ``lookup(lambda n: n % 3, n)`` is two LUTs: one for each bit of the result.
    """
    values = [Value.cast(argument) for argument in arguments]
    index = Cat(values)
    widths = [len(value) for value in values]
    results = [int(function(*_fields(row, widths))) for row in range(1 << len(index))]
    result_bits = []
    for bit in range(max(results).bit_length()):
        column = sum(1 << row for row, result in enumerate(results) if (result >> bit) & 1)
        result_bits.append(Const(column, len(results)).bit_select(index, 1))
    return Cat(result_bits)


def _fields(number: int, widths: Sequence[int]) -> list[int]:
    """Split ``number`` into fields of ``widths`` bits, lowest first."""
    fields = []
    for width in widths:
        number, field = divmod(number, 1 << width)
        fields.append(field)
    return fields


def count_ones(bits: Any) -> Value:
    """Return how many of ``bits`` are set."""
    value = Value.cast(bits)
    if len(value) <= COUNT_TABLE_BITS:
        return lookup(int.bit_count, value)
    tables = ceil(len(value) / COUNT_TABLE_BITS)
    half = ceil(tables / 2) * COUNT_TABLE_BITS
    return count_ones(value[:half]) + count_ones(value[half:])


def set_positions(bits: Any) -> list[Value]:
    """Return the positions of the set ``bits``, lowest first, and then the top one as filler.

    For 0b0101 that is 0, 2, 3, 3.
    """
    width = len(bits)

    def position(mask: int, rank: int) -> int:
        positions = [at for at in range(width) if (mask >> at) & 1]
        return positions[rank] if rank < len(positions) else width - 1

    return [lookup(lambda mask, rank=rank: position(mask, rank), bits) for rank in range(width)]


def mask_through(position: Any, width: int) -> Value:
    """Return ``width`` bits of which 0 to ``position`` are set."""
    return lookup(lambda last: _ones(last + 1), position)[:width]


def mask_from(position: Any, width: int) -> Value:
    """Return ``width`` bits of which ``position`` and those above it are set."""
    return lookup(lambda first: _ones(width) & ~_ones(first), position)


def final_keep(elements: Value, lanes: int) -> Value:
    """Return ``keep`` for the last beat of a packet of ``elements``."""
    return lookup(lambda rest: _ones(rest or lanes), elements[: exact_log2(lanes)])


def _ones(count: int) -> int:
    return (1 << count) - 1


def enters_word(offset: Any, count: Any, lanes: int) -> Value:
    """Tell whether ``count`` elements from lane ``offset`` touch a word that none before did."""
    return lookup(lambda at, n: n > 0 and (at == 0 or at + n > lanes), offset, count)


def rotate_down(value: Any, steps: Any, step_bits: int) -> Value:
    """Return ``value`` rotated towards bit 0 by ``steps`` times ``step_bits``."""
    options = range(1 << len(steps))
    return choose(steps, [Value.cast(value).rotate_right(n * step_bits) for n in options])
