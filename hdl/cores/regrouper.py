"""Regroup a packet's elements between the engine's words and a core's beats."""

from __future__ import annotations

from math import gcd
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from ..parts.logic import choose
from ..parts.stage import assign, carry, stage

SHIFT_BITS_PER_STAGE = 3
"""A choice of eight takes two levels of LUTs."""


class Regrouper(wiring.Component):
    """Turn packets in beats of ``lanes_in`` elements into beats of ``lanes_out``.

    Input beats shift through a register, and each output beat is a window on it. From 4 lanes
    to 3, where ``surplus`` is how many elements lie beyond the window::

        i           abcd      efgh      ij.. last
        held        ..abcd    cdefgh    ghij..    ghij..
        surplus     1         2         3         0
        o             abc      def      ghi          j.. last, partial

    Unlike ``Gearbox`` it chooses the window in a pipeline, so a beat may be thousands of bits.

    ``i``: in, ``data`` and ``last``, and with ``last`` how many of the top lanes are ``unused``.
        ``i.ready`` depends combinationally on ``o.ready``.
    ``o``: out, ``data`` and ``last``, with ``partial`` if the packet ends within the beat.

    Latency: two clocks, and one more for each factor of 8 in the window's places beyond 8.
    Throughput: a beat per clock on the narrower side, and an idle clock after a packet.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, *, lanes_in: int, lanes_out: int, element_bits: int) -> None:
        self._lanes_in, self._lanes_out, self._bits = lanes_in, lanes_out, element_bits
        # The window moves in multiples of the largest power of two that divides both widths.
        self._step = gcd(lanes_in, lanes_out, 1 << ceil_log2(lanes_in))
        taken = {"data": lanes_in * element_bits, "last": 1, "unused": range(lanes_in + 1)}
        given = {"data": lanes_out * element_bits, "last": 1, "partial": 1}
        super().__init__(
            {
                "i": In(stream.Signature(data.StructLayout(taken))),
                "o": Out(stream.Signature(data.StructLayout(given))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes_in, lanes_out, i = self._lanes_in, self._lanes_out, self.i.payload
        held = Signal((lanes_in + lanes_out - self._step) * self._bits, reset_less=True)
        # Negative while the window is not `full`.
        surplus = Signal(range(-lanes_out, max(lanes_in, 2)), init=-lanes_out)
        unused = Signal.like(i.unused, reset_less=True)
        # hungry: with this window gone, too little is left for another.
        # ending: the packet's last beat has been taken.
        # padded: filler has been shifted in behind it.
        # ended: the last window has gone, and this clock starts everything afresh.
        hungry, ending, padded, ended = Signal(init=1), Signal(), Signal(), Signal()
        advance, full, shifting = Signal(), Signal(), Signal()
        m.d.comb += [
            advance.eq(~self.o.valid | self.o.ready),
            full.eq(~surplus[-1]),
            self.i.ready.eq(advance & hungry & ~ending),
            # Past the packet's end, whatever is on `i` pushes the last elements into the window.
            shifting.eq((self.i.valid & hungry & ~ending) | (ending & ~full)),
        ]
        last = padded | (ending & (surplus <= unused))
        partial = padded | (ending & (surplus < unused))

        def add(elements: int) -> None:
            m.d.sync += surplus.eq(surplus + elements)
            if lanes_in > lanes_out:
                m.d.sync += hungry.eq(surplus < lanes_out - elements)

        with m.If(advance & shifting):
            m.d.sync += held.eq(Cat(held[len(i.data) :], i.data))
        with m.If(ended):
            m.d.sync += [flag.eq(flag.init) for flag in (surplus, hungry, ending, padded, ended)]
        with m.Elif(advance):
            m.d.sync += ended.eq(full & last)
            with m.If(shifting):
                m.d.sync += [ending.eq(ending | i.last), padded.eq(ending), unused.eq(i.unused)]
            with m.If(shifting & full):
                add(lanes_in - lanes_out)
            with m.Elif(shifting):
                add(lanes_in)
            with m.Elif(full):
                add(-lanes_out)

        flags = {"last": last, "partial": partial}
        self._send_window(m, held, surplus, valid=full & ~ended, advance=advance, flags=flags)
        return m

    def _send_window(
        self,
        m: Module,
        held: Value,
        surplus: Value,
        *,
        valid: Value,
        advance: Value,
        flags: dict[str, Value],
    ) -> None:
        """Put on ``o`` the window that lies ``surplus`` elements below the top of ``held``.

        Each stage uses up the top bits of the window's place, and keeps only the part of the data
        that the remaining bits can still choose.
        """
        places = self._lanes_in // self._step
        place = surplus[exact_log2(self._step) :][: ceil_log2(places)]
        window = held
        for low in reversed(range(0, max(len(place), 1), SHIFT_BITS_PER_STAGE)):
            chosen = stage(
                m,
                f"window{low}",
                valid,
                advance=advance,
                **flags,
                place=place[:low],
                data=self._narrowed(window, place[low:], places_each=1 << low),
            )
            valid, flags = chosen.valid, carry(chosen, *flags)
            window, place = chosen.data, chosen.place
        m.d.comb += [self.o.valid.eq(valid), *assign(self.o.payload, data=window, **flags)]

    def _narrowed(self, elements: Value, group: Value, *, places_each: int) -> Value:
        """Return what the window may cover in one ``group`` of its places, counted from the top."""
        step_bits = self._step * self._bits
        width = self._lanes_out * self._bits + (places_each - 1) * step_bits
        tops = range(len(elements), self._lanes_out * self._bits - 1, -places_each * step_bits)
        options = []
        for top in tops:
            bottom = max(top - width, 0)
            missing = width - (top - bottom)  # The lowest group may have fewer places.
            options.append(Cat(Const(0, missing), elements[bottom:top]))
        return choose(group, options)
