"""Send a tensor's rows in nearly their own order, from a buffer of a few.

Reflecting one row at each end of six sends them as 1 0 1 2 3 4 5 4. The writer goes round a ring
row after row, and the reader follows it with these steps:

    row sent   1   0   1   2   3   4   5   4   1 of the next tensor
    step         -1  +1  +1  +1  +1  +1  -1  +3

The reader never goes back more than one row, so the writer may overwrite all that is older.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from math import ceil
from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ..parts.fifo import SkidBuffer
from ..parts.layouts import STATUS, beat
from ..parts.ram import BlockRam
from ..parts.stage import assign, carry, stage
from .link import link
from .repeater import Repeater

LONG_ROW_BEATS = 32
"""Each row starts a new beat. From this length on, that wastes 3% of the clocks at most."""

SLACK_BEATS = 4
"""A beat can be read only a clock after it was written, and the gearboxes may pause."""


class RowOrder:
    """``order`` lists which of ``rows`` rows to send. A row has ``length`` elements."""

    def __init__(self, order: Sequence[int], rows: int, length: int, lanes: int) -> None:
        self.order, self.rows, self.length, self.lanes = order, rows, length, lanes
        self.row_beats = ceil(length / lanes)

    @cached_property
    def steps(self) -> list[int]:
        """The rows from each that is sent to the next; the last leads into the next tensor."""
        return [after - row for row, after in pairwise([*self.order, self.rows + self.order[0]])]

    @cached_property
    def kept_beats(self) -> int:
        """How far the reader may go back: to the start of its row, and of earlier ones."""
        furthest = accumulate(self.order, max)
        return (1 + max(top - row for top, row in zip(furthest, self.order))) * self.row_beats

    @property
    def depth(self) -> int:
        """Beats in a ring that also lets the writer keep ahead of the reader's longest step."""
        return 1 << ceil_log2(self.kept_beats + max(self.steps) * self.row_beats + SLACK_BEATS)

    @property
    def suits_a_line_buffer(self) -> bool:
        """Whether it would keep the rate, in less memory than the two tiles of a Shuffle."""
        keeps_rate = self.length % self.lanes == 0 or self.row_beats >= LONG_ROW_BEATS
        return keeps_rate and self.depth < 2 * self.rows * self.row_beats


class LineBuffer(wiring.Component):
    """For each of a packet's ``groups`` of rows, send those that ``rows`` lists.

    ``i``: in, packets of exactly that many rows.
    ``o``: out, a packet for each.
    ``status``: out, stays zero.

    Latency: four clocks from the first row that is sent.
    Throughput: an output beat per clock, and a clock for the part of a beat that ends a row.
    """

    i: stream.Interface
    o: stream.Interface
    status: data.View

    def __init__(self, rows: RowOrder, *, groups: int, element_bits: int) -> None:
        self._rows, self._groups, self._element_bits = rows, groups, element_bits
        beats = stream.Signature(beat(rows.lanes, element_bits))
        super().__init__({"i": In(beats), "o": Out(beats), "status": Out(STATUS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rows, layout = self._rows, self.i.payload.shape()
        m.submodules.ring = ring = BlockRam(layout["data"].shape, rows.depth)
        m.submodules.skid = skid = SkidBuffer(layout)
        arriving = stream.Signature(layout).create(path=("arriving",))
        row_bits = rows.length * self._element_bits
        link(m, "part_rows", self.i, arriving, bits=row_bits, rows_out=True)
        link(m, "join_rows", skid.o, self.o, bits=row_bits, rows_in=True)

        # Two bits more than an address tell a ring ahead from a ring behind.
        bits = ceil_log2(rows.depth) + 2
        written, place = Signal(bits), Signal(bits, init=rows.order[0] * rows.row_beats)
        lead = Signal(signed(bits))
        m.d.comb += lead.eq(written - place)

        m.d.comb += arriving.ready.eq(lead < rows.depth - rows.kept_beats)
        m.d.comb += assign(
            ring,
            write=arriving.valid & arriving.ready,
            write_address=written,
            write_data=arriving.payload.data,
        )
        with m.If(ring.write):
            m.d.sync += written.eq(written + 1)

        # A jump leads from a row's last beat to the first of the row that is sent next.
        jumps = [((step - 1) * rows.row_beats + 1) % (1 << bits) for step in rows.steps]
        runs = [(jump, len([*like])) for jump, like in groupby(jumps)]
        m.submodules.jumps = jumping = Repeater(bits, runs)
        last_row = self._groups * len(rows.order) - 1
        column, row = Signal(range(rows.row_beats)), Signal(range(last_row + 1))
        offered, ends_row = (lead > 0) & jumping.o.valid, column == rows.row_beats - 1
        advance = skid.i.ready
        m.d.comb += assign(ring, read=advance, read_address=place)
        with m.If(offered & advance):
            m.d.sync += [place.eq(place + 1), column.eq(column + 1)]
            with m.If(ends_row):
                m.d.comb += jumping.o.ready.eq(1)
                m.d.sync += [place.eq(place + jumping.o.payload), column.eq(0)]
                m.d.sync += row.eq(Mux(row == last_row, 0, row + 1))

        tail = rows.length % rows.lanes or rows.lanes
        read = stage(
            m,
            "read",
            offered,
            advance=advance,
            keep=Mux(ends_row, (1 << tail) - 1, (1 << rows.lanes) - 1),
            last=ends_row & (row == last_row),
        )
        m.d.comb += skid.i.valid.eq(read.valid)
        m.d.comb += assign(skid.i.payload, data=ring.read_data, **carry(read, "keep", "last"))
        return m
