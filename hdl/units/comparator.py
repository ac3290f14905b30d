"""Order two words' elements of any type, exactly.

Every type is compared as an unsigned number, a byte at a time, and the top byte that differs
decides. That order is backwards if one of two integers is negative, or if either float is:

    int16   x = ff fe (-2)   y = 00 05 (5)    ff > 00, and the signs differ: x is less
    fp16    x = c0 00 (-2)   y = bc 00 (-1)   c0 > bc, and one is negative: x is less
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..parts.logic import choose
from ..parts.stage import assign, carry, stage

FRACTION_BITS = {2: 10, 4: 7, 8: 4}
"""By a float's size, the bits of its fraction that lie in its top 16."""


class Comparator(wiring.Component):
    """Compare the elements of ``x`` and ``y``, which have 2^``size`` bytes.

    ``valid``, ``x``, ``y``: in, two words.
    ``size``, ``floating``, ``signed``: in, the type of their elements.
    ``same``: out, the elements have the same bits.
    ``unordered``: out, either is a NaN.
    ``less``: out, x is below y, if neither of those holds. It takes -0.0 for less than 0.0.

    Each output has a bit for each byte; an element's is the one for its top byte.

    Latency: two clocks from ``valid``. Throughput: one word per clock.
    """

    valid: Signal
    x: Signal
    y: Signal
    size: Signal
    floating: Signal
    signed: Signal
    less: Signal
    same: Signal
    unordered: Signal

    def __init__(self, *, word_bytes: int) -> None:
        super().__init__(
            {
                "valid": In(1),
                "x": In(8 * word_bytes),
                "y": In(8 * word_bytes),
                "size": In(2),
                "floating": In(1),
                "signed": In(1),
                "less": Out(word_bytes),
                "same": Out(word_bytes),
                "unordered": Out(word_bytes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tops = range(len(self.less))
        pairs = [(self.x.word_select(n, 8), self.y.word_select(n, 8)) for n in tops]
        tested = stage(
            m,
            "tested",
            self.valid,
            **carry(self, "size", "floating"),
            below=[x < y for x, y in pairs],
            same=[x == y for x, y in pairs],
            backwards=[
                Mux(self.floating, x[7] | y[7], self.signed & (x[7] ^ y[7])) for x, y in pairs
            ],
        )
        x_nan, y_nan = (self._nans(m, name, tested.size) for name in "xy")

        def order(first: int, length: int) -> Value:
            """Return whether these bytes of x are below y's, and whether they are the same."""
            if length == 1:
                return Cat(tested.below[first], tested.same[first])
            half = length // 2
            low_below, low_same = order(first, half)
            high_below, high_same = order(first + half, half)
            return Cat(high_below | (high_same & low_below), high_same & low_same)

        orders = [
            choose(tested.size, [order(top + 1 - size, size) for size in sizes_at(top)])
            for top in tops
        ]
        out = stage(
            m,
            "out",
            tested.valid,
            less=Cat(each[0] for each in orders) ^ tested.backwards.as_value(),
            same=Cat(each[1] for each in orders),
            unordered=Mux(tested.floating, x_nan | y_nan, 0),
        )
        m.d.comb += assign(self, **carry(out, "less", "same", "unordered"))
        return m

    def _nans(self, m: Module, name: str, size: Value) -> Value:
        """Tell for each top byte of operand ``name``, a clock later, whether it ends a NaN."""
        word = getattr(self, name)
        lanes = [word[at : at + 16] for at in range(0, len(word), 16)]
        # The sizes of the floats that can end with each lane. No float has one byte.
        sizes = [sizes_at(2 * n + 1)[1:] for n in range(len(lanes))]

        def by_size(size: Value, options: list[Value]) -> Value:
            return choose(size, [options[0], *options])

        tested = stage(
            m,
            name,
            self.valid,
            top_exponent=[
                by_size(self.size, [lane[FRACTION_BITS[k] : 15].all() for k in fitting])
                for lane, fitting in zip(lanes, sizes)
            ],
            fraction=[
                by_size(self.size, [lane[: FRACTION_BITS[k]].any() for k in fitting])
                for lane, fitting in zip(lanes, sizes)
            ],
            nonzero=[lane.any() for lane in lanes],
        )
        # A NaN has the top exponent, and a fraction bit set in its top lane or in a lower one.
        nans, nonzero = [], tested.nonzero.as_value()
        for n, fitting in enumerate(sizes):
            lower = by_size(size, [nonzero[n + 1 - k // 2 : n].any() for k in fitting])
            nans += [Const(0), tested.top_exponent[n] & (tested.fraction[n] | lower)]
        return Cat(nans)


def sizes_at(top: int) -> list[int]:
    """Return the sizes of the elements that can end with byte ``top`` of a word."""
    return [size for size in (1, 2, 4, 8) if (top + 1) % size == 0]
