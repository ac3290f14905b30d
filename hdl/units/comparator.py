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

    Each verdict is in the bit that stands for its element's top byte. ``less`` means nothing
    where the bits are the ``same`` or a NaN leaves them ``unordered``, and takes -0.0 for less
    than 0.0.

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
                **dict.fromkeys(["valid", "floating", "signed"], In(1)),
                **dict.fromkeys(["x", "y"], In(8 * word_bytes)),
                "size": In(2),
                **dict.fromkeys(["less", "same", "unordered"], Out(word_bytes)),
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
            low, high = order(first, length // 2), order(first + length // 2, length // 2)
            return Cat(high[0] | high[1] & low[0], high[1] & low[1])

        orders = [choose(tested.size, [order(n + 1 - k, k) for k in sizes_at(n)]) for n in tops]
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
        sizes = [sizes_at(2 * n + 1)[1:] for n in range(len(lanes))]

        def by_size(size: Value, options: list[Value]) -> Value:
            return choose(size, [options[0], *options])

        tested = stage(
            m,
            name,
            self.valid,
            special=[
                by_size(self.size, [lane[FRACTION_BITS[k] : 15].all() for k in ks])
                for lane, ks in zip(lanes, sizes)
            ],
            fraction=[
                by_size(self.size, [lane[: FRACTION_BITS[k]].any() for k in ks])
                for lane, ks in zip(lanes, sizes)
            ],
            any=[lane.any() for lane in lanes],
        )
        nans = []
        for n, ks in enumerate(sizes):
            lower = by_size(size, [tested.any.as_value()[n + 1 - k // 2 : n].any() for k in ks])
            nans += [Const(0), tested.special[n] & (tested.fraction[n] | lower)]
        return Cat(nans)


def sizes_at(top: int) -> list[int]:
    """Return the sizes of the elements that can end with byte ``top`` of a word."""
    return [size for size in (1, 2, 4, 8) if (top + 1) % size == 0]
