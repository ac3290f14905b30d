"""Join two streams of the same tensors whose beats differ."""

from __future__ import annotations

from math import gcd
from typing import Any

from amaranth import Cat, Module, Mux, Value

from ..parts.gearbox import Gearbox


def link(
    m: Module,
    name: str,
    source: Any,
    sink: Any,
    *,
    bits: int,
    rows_in: bool = False,
    rows_out: bool = False,
) -> None:
    """Pass packets, each a multiple of ``bits`` long, through a gearbox if they need one.

    The two ends may divide the same bits into elements differently, and ``sink`` may lack ``keep``
    and ``last``. On an end that has rows, every ``bits`` start a new beat.
    """
    widths = [len(Value.cast(port.payload.data)) for port in (source, sink)]
    grain = gcd(*widths, bits)
    lanes_in, lanes_out, row = (width // grain for width in (*widths, bits))
    # Rows that are whole beats need no care.
    rows_in = rows_in and row % lanes_in != 0
    rows_out = rows_out and row % lanes_out != 0
    if lanes_in != lanes_out or rows_in or rows_out:
        m.submodules[name] = gearbox = Gearbox(
            lanes_in=lanes_in,
            lanes_out=lanes_out,
            element_bits=grain,
            dense=not rows_in,
            row=row if rows_out else None,
        )
        regroup(m, source, gearbox.i)
        source = gearbox.o
    regroup(m, source, sink)


def regrouped(keep: Value, element_bits: int, group_bits: int) -> Value:
    """Return ``keep`` for the same data in groups of ``group_bits``: as for a group's first bit."""
    return Cat(keep[at // element_bits] for at in range(0, len(keep) * element_bits, group_bits))


def regroup(m: Module, source: Any, sink: Any, *, elements: int | None = None) -> None:
    """Join streams of one width. A packet of the sink's ``elements`` may end within a lane."""
    given, taken = source.payload, sink.payload
    m.d.comb += [
        sink.valid.eq(source.valid),
        source.ready.eq(sink.ready),
        Value.cast(taken.data).eq(given.data),
    ]
    if "keep" in taken.shape().members:
        keep, lanes = regrouped(given.keep, len(given.data[0]), len(taken.data[0])), len(taken.keep)
        if elements is not None and lanes > len(given.keep):
            in_last_beat = elements % lanes or lanes
            keep = Mux(given.last, (1 << in_last_beat) - 1, -1)
        m.d.comb += [taken.keep.eq(keep), taken.last.eq(given.last)]
