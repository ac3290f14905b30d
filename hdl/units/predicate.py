"""Logical's arithmetic: truth values and comparisons.

Each element is reduced to a code of two bits, which picks its result from the command's table of
four. The code is the truth values of x and y, or for a comparison how they are related:

    x = 2.5, y = 0.0    as truth values: 1 and 0, code 1    table 1000 (and): 0
                        as a relation: GREATER, code 2      table 0100 (greater_than): 1
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import LOGICAL_MODE, SecondOperand
from ...abi.parameters import LANE_BYTES
from ..parts.layouts import Feed, feed, struct
from ..parts.logic import choose, lookup, mask_from
from ..parts.stage import assign, carry, stage
from .comparator import Comparator, sizes_at

MODE = struct(LOGICAL_MODE)
EQUAL, LESS, GREATER, UNORDERED = range(4)


def results_layout(lanes: int) -> data.StructLayout:
    """Return a word's results: each in the bit that stands for its element's top byte."""
    return data.StructLayout({"results": lanes * LANE_BYTES, "mode": MODE, "last": 1})


class Predicate(wiring.Component):
    """Decide the result of each element from byte ``first`` of a word on.

    ``i``: in, a word of ``x`` and of ``y``, with the schedule's step. Where ``y`` is a held byte,
    every lane of it has that byte at ``y_byte``, and with ``compare`` in its other byte too.
    ``o``: out, the word's results, once it is ``complete``.

    Without ``compare``, only fp16 is compared.

    Latency: three clocks. Throughput: one word per clock.
    """

    i: Feed
    o: Feed

    def __init__(self, *, lanes: int, compare: bool = False) -> None:
        self._word_bytes, self._compare = lanes * LANE_BYTES, compare
        word, byte = data.ArrayLayout(16, lanes), range(self._word_bytes)
        operands = {"x": word, "y": word, "mode": MODE, "signed": 1, "first": byte, "y_byte": byte}
        super().__init__(
            {
                "i": In(feed(data.StructLayout({**operands, "complete": 1, "last": 1}))),
                "o": Out(feed(results_layout(lanes))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i = self.i.payload
        m.d.comb += self.i.room.eq(self.o.room)

        if self._compare:
            one_y_byte, fp16_tests = Const(0), {}
        else:
            one_y_byte, fp16_tests = holds_byte(i.mode), _test_fp16(i.x, i.y)
        tested = stage(
            m,
            "tested",
            self.i.valid,
            **carry(i, "mode", "first", "y_byte", "complete", "last"),
            x_nonzero=self._nonzero_bytes(i.x.as_value(), i.mode),
            y_nonzero=self._nonzero_bytes(i.y.as_value(), i.mode),
            one_y_byte=one_y_byte,
            **fp16_tests,
        )

        codes = []
        for byte in range(self._word_bytes):
            lane = byte // LANE_BYTES
            x_true = _element_nonzero(tested.x_nonzero, byte, tested.mode.size)
            y_true = Mux(
                tested.one_y_byte,
                choose(tested.y_byte[0], tested.y_nonzero.word_select(lane, LANE_BYTES)),
                _element_nonzero(tested.y_nonzero, byte, tested.mode.size),
            )
            code = Cat(x_true, y_true)
            ends_lane = byte % LANE_BYTES == LANE_BYTES - 1
            if ends_lane and not self._compare:
                code = Mux(tested.mode.compare, _fp16_relation(tested, lane), code)
            codes.append(code)
        coded = stage(
            m,
            "coded",
            tested.valid,
            **carry(tested, "mode", "complete", "last"),
            codes=codes,
            decided=mask_from(tested.first, self._word_bytes),
        )

        codes = self._relate(m, coded) if self._compare else coded.codes
        results = Signal(self._word_bytes, reset_less=True)
        for result, code, decided in zip(results, codes, coded.decided):
            with m.If(coded.valid & decided):
                m.d.sync += result.eq(choose(code, coded.mode.table))
        out = stage(
            m, "out", coded.valid & coded.complete, advance=1, **carry(coded, "mode", "last")
        )
        m.d.comb += self.o.valid.eq(out.valid)
        m.d.comb += assign(self.o.payload, results=results, **carry(out, "mode", "last"))
        return m

    def _relate(self, m: Module, coded: Any) -> list[Value]:
        """Return ``coded``'s codes, or the comparator's relations if the mode is a comparison."""
        i = self.i.payload
        m.submodules.comparator = order = Comparator(word_bytes=self._word_bytes)
        m.d.comb += assign(
            order,
            valid=self.i.valid & i.mode.compare,
            **carry(i, "x", "y", "signed"),
            **carry(i.mode, "size", "floating"),
        )
        codes = []
        for truths, less, same, unordered in zip(
            coded.codes, order.less, order.same, order.unordered
        ):
            # Two zeros are equal whatever their signs.
            ordered = Mux(same | ~truths.any(), EQUAL, Mux(less, LESS, GREATER))
            codes.append(Mux(coded.mode.compare, Mux(unordered, UNORDERED, ordered), truths))
        return codes

    def _nonzero_bytes(self, word: Value, mode: Any) -> Value:
        """Tell for each byte whether it is non-zero, a float's sign bit aside."""
        flags = []
        for byte in range(self._word_bytes):
            bits = word.word_select(byte, 8)
            is_top = lookup(lambda size, byte=byte: (byte + 1) % 2**size == 0, mode.size)
            flags.append(bits[:7].any() | (bits[7] & ~(mode.floating & is_top)))
        return Cat(flags)


def holds_byte(mode: Any) -> Value:
    """Tell whether y is held and has one-byte elements, which fill only half a lane."""
    return (mode.operand == SecondOperand.HELD) & (mode.size == 0)


def _test_fp16(xs: Any, ys: Any) -> dict[str, list[Value]]:
    """Return the first clock's share of an fp16 comparison. Bit 15 is the sign."""
    pairs = list(zip(xs, ys))
    return {
        "x_negative": [x[15] for x, _ in pairs],
        "y_negative": [y[15] for _, y in pairs],
        "smaller": [x[:15] < y[:15] for x, y in pairs],
        "same": [x == y for x, y in pairs],
        "nan": [_is_nan(x) | _is_nan(y) for x, y in pairs],
    }


def _is_nan(number: Value) -> Value:
    fraction, exponent = number[:10], number[10:15]
    return exponent.all() & fraction.any()


def _element_nonzero(nonzero: Value, top: int, size: Value) -> Value:
    """Tell whether the element of 2^size bytes that ends with byte ``top`` is non-zero."""
    return choose(size, [nonzero[top + 1 - length : top + 1].any() for length in sizes_at(top)])


def _fp16_relation(tested: Any, lane: int) -> Value:
    """Finish the comparison. Of two negative floats, the one with the smaller bits is greater."""
    x_negative, y_negative = tested.x_negative[lane], tested.y_negative[lane]
    both_zero = ~(tested.x_nonzero | tested.y_nonzero).word_select(lane, LANE_BYTES).any()
    less = Mux(x_negative == y_negative, tested.smaller[lane] ^ x_negative, x_negative)
    ordered = Mux(tested.same[lane] | both_zero, EQUAL, Mux(less, LESS, GREATER))
    return Mux(tested.nan[lane], UNORDERED, ordered)
