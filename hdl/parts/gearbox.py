"""Change the number of lanes of a packet stream."""

from __future__ import annotations

from math import gcd
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .layouts import beat
from .logic import count_ones


class Gearbox(wiring.Component):
    """Repack packets from beats of ``lanes_in`` elements into beats of ``lanes_out``.

    With ``row``, every so many elements start a new output beat. From 3 lanes to 2::

        abc def     leaves as   ab cd ef,   or with row=3 as   ab c. de f.

    ``i``: in, the packets. Unless ``dense``, any beat may be partial; it fills its lowest lanes,
        and at least one. ``i.ready`` depends combinationally on ``o.ready``.
    ``o``: out, the same packets.

    Latency: one clock. Throughput: one beat per clock on the narrower side, which may idle for
    one clock after a packet.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(
        self,
        *,
        lanes_in: int,
        lanes_out: int,
        element_bits: int,
        dense: bool = True,
        row: int | None = None,
    ) -> None:
        self._lanes_in, self._lanes_out, self._bits = lanes_in, lanes_out, element_bits
        self._row = row or lanes_out
        # Within a packet, the number of elements held is always a multiple of this.
        self._step = gcd(lanes_in, lanes_out, self._row) if dense else 1
        super().__init__(
            {
                "i": In(stream.Signature(beat(lanes_in, element_bits))),
                "o": Out(stream.Signature(beat(lanes_out, element_bits))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes_in, lanes_out, bits = self._lanes_in, self._lanes_out, self._bits
        i, o = self.i.payload, self.o.payload
        # A beat is taken only when less than an output beat remains, and then at these levels.
        levels = range(0, lanes_out, self._step)
        capacity = levels[-1] + lanes_in
        held = Signal(capacity * bits, reset_less=True)
        # How many elements are held: now, once `o` has taken its beat, and once `i` has added its.
        level, remaining, reached = (Signal(range(capacity + 1)) for _ in range(3))
        # `ending` says that the packet's last element is held. `filled` marks the lanes in use.
        ending, sent, filled = Signal(), Signal(), Signal(lanes_out)
        ends_row = self._ends_row(m, sent)
        tail = self._row % lanes_out or lanes_out  # Elements in a row's last beat.
        wanted = Mux(ends_row, tail, lanes_out)
        # The next packet may enter only as this one's last beat leaves.
        may_take = Mux(ending, sent & o.last, ~self.o.valid | sent)
        m.d.comb += [
            self.o.valid.eq(ending | (level >= wanted)),
            o.data.eq(held),
            o.keep.eq(filled),
            o.last.eq(ending & (level <= wanted)),
            sent.eq(self.o.valid & self.o.ready),
            remaining.eq(Mux(sent, Mux(o.last, 0, level - wanted), level)),
            self.i.ready.eq(may_take & (remaining < lanes_out)),
        ]
        with m.If(ends_row):
            m.d.comb += o.keep[tail:].eq(0)

        m.d.comb += reached.eq(remaining)
        m.d.sync += [level.eq(reached), filled.eq(Cat(reached > n for n in range(lanes_out)))]
        with m.If(sent):
            m.d.sync += held.eq(Mux(ends_row, held[tail * bits :], held[lanes_out * bits :]))
            m.d.sync += ending.eq(ending & ~o.last)
        with m.If(self.i.valid & self.i.ready):
            m.d.comb += reached.eq(remaining + count_ones(i.keep))
            m.d.sync += ending.eq(i.last)
            placed = self._place(m, remaining, levels, len(held))
            # Whatever lies past the new level is never sent, so it may be overwritten.
            for at, end in zip(levels, [*levels[1:], capacity]):
                with m.If(remaining <= at):
                    m.d.sync += held[at * bits : end * bits].eq(placed[at * bits : end * bits])
        return m

    def _ends_row(self, m: Module, sent: Value) -> Value:
        """Tell whether the beat on ``o`` is a row's last, and partial."""
        whole, tail = divmod(self._row, self._lanes_out)
        if not tail:
            return Const(0)
        position = Signal(range(whole + 1))
        with m.If(sent):
            m.d.sync += position.eq(Mux(position == whole, 0, position + 1))
        return position == whole

    def _place(self, m: Module, level: Value, levels: range, width: int) -> Value:
        """Return the input's data moved up by ``level``, through a barrel shifter."""
        steps = Signal(range(len(levels)))
        with m.Switch(level):
            for number, at in enumerate(levels):
                with m.Case(at):
                    m.d.comb += steps.eq(number)
        data, placed = Value.cast(self.i.payload.data), Signal(width)
        for power, bit in enumerate(steps):
            moved = Signal(width, name=f"moved{power}")
            distance = 2**power * levels.step * self._bits
            m.d.comb += moved.eq(Mux(bit, data.shift_left(distance), data))
            data = moved
        m.d.comb += placed.eq(data)
        return placed
