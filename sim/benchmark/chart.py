"""Draw the share of the bus limit that the engine reaches, beside its peers'."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import svg
from .table import PEERS

TITLE = "Share of the bus limit (higher is better)"

_WIDTH, _LEFT, _PLOT, _TOP, _BAR, _GAP = 760, 160, 540, 78, 9, 10
_COLOURS = dict(zip(("streampe", *PEERS), (svg.BLUE, svg.ORANGE, svg.GREEN, svg.GREY)))


def chart(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return SVG with a group of bars for each of the benchmark's ``rows`` that has peers."""
    rows = [row for row in rows if row["peer_cycles"]]
    group = _BAR * len(_COLOURS) + _GAP
    bottom = _TOP + group * len(rows)
    drawing = svg.Drawing(_WIDTH, bottom + 28, TITLE)
    drawing.text(12, 24, TITLE, font_size=15, font_weight="bold")
    drawing.text(
        12,
        42,
        "Simulated: fp16, one 64-bit port, 30 cycles of read latency. "
        "Only streampe's cycles include fetching descriptors.",
        svg.FAINT,
    )
    drawing.legend(_LEFT, 66, _COLOURS)
    for percent in range(0, 101, 25):
        x = _LEFT + _PLOT * percent / 100
        drawing.box(x - 0.5, _TOP, 1, bottom - _TOP, svg.RULE)
        drawing.text(x, bottom + 16, f"{percent}%", svg.FAINT, text_anchor="middle")
    for position, row in enumerate(rows):
        top = _TOP + group * position + _GAP / 2
        drawing.text(_LEFT - 8, top + 2 * _BAR + 4, row["name"], text_anchor="end")
        cycles = {"streampe": row["cycles"], **row["peer_cycles"]}
        for line, (core, colour) in enumerate(_COLOURS.items()):
            share, y = row["bound"] / cycles[core] if cycles[core] else 0, top + _BAR * line
            drawing.box(_LEFT, y, _PLOT * share, _BAR - 1, colour)
            label = f"{share:.1%}" if share else "hangs"
            ink = svg.FAINT if line else svg.INK
            drawing.text(_LEFT + _PLOT * share + 4, y + _BAR - 2, label, ink, font_size=9)
    return str(drawing)
