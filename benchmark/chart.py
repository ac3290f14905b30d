"""Draw the share of the bus limit that the engine reaches, beside its peers'."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..sim import svg
from .cycles import DEFAULT, WITHOUT_SHUFFLE
from .table import CHARTED_MOVES, PEER_CYCLES, PEERS

TITLE = "Share of the bus limit (higher is better)"
CHARTED = (*PEER_CYCLES, *CHARTED_MOVES)

_WIDTH, _LEFT, _PLOT, _TOP, _BAR, _GAP = 760, 160, 540, 46, 9, 10
_LEGEND, _SCALE = 32, 24
_PLAIN = "streampe built without Shuffle"


class _Panel(NamedTuple):
    colours: dict[str, str]
    groups: dict[str, list[float]]
    """Each workload's share on each core; zero where the core hangs."""

    @property
    def pitch(self) -> int:
        return _BAR * len(self.colours) + _GAP

    @property
    def height(self) -> int:
        return _LEGEND + self.pitch * len(self.groups) + _SCALE


def chart(workloads: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    """Return SVG with a group of bars for each of the benchmark's rows that has a comparison."""
    copies = _Panel(
        dict(zip(("streampe", *PEERS), (svg.BLUE, svg.ORANGE, svg.GREEN, svg.GREY))), {}
    )
    moves = _Panel({"streampe": svg.BLUE, _PLAIN: svg.SKY}, {})
    plain = {row["name"]: [row["cycles"]] for row in workloads.get(WITHOUT_SHUFFLE.name, ())}
    for row in workloads[DEFAULT.name]:
        name = row["name"]
        for panel, others in (copies, PEER_CYCLES.get(name)), (moves, plain.get(name)):
            if others:
                counts = row["cycles"], *others
                panel.groups[name] = [row["bound"] / n if n else 0 for n in counts]

    panels = [panel for panel in (copies, moves) if panel.groups]
    drawing = svg.Drawing(_WIDTH, _TOP + sum(panel.height for panel in panels) + 4, TITLE)
    drawing.text(12, 24, TITLE, font_size=15, font_weight="bold")
    drawing.text(
        12,
        42,
        "Simulated: one 64-bit port, 30 cycles of read latency. "
        "Only streampe's cycles include fetching descriptors.",
        svg.FAINT,
    )
    top = _TOP
    for panel in panels:
        _draw(drawing, panel, top + _LEGEND)
        top += panel.height
    return str(drawing)


def _draw(drawing: svg.Drawing, panel: _Panel, top: int) -> None:
    bottom = top + panel.pitch * len(panel.groups)
    drawing.legend(_LEFT, top - 12, panel.colours)
    for percent in range(0, 101, 25):
        x = _LEFT + _PLOT * percent / 100
        drawing.box(x - 0.5, top, 1, bottom - top, svg.RULE)
        drawing.text(x, bottom + 16, f"{percent}%", svg.FAINT, text_anchor="middle")
    for position, (name, shares) in enumerate(panel.groups.items()):
        first = top + panel.pitch * position + _GAP / 2
        drawing.text(_LEFT - 8, first + _BAR * len(shares) / 2 + 4, name, text_anchor="end")
        for line, (share, colour) in enumerate(zip(shares, panel.colours.values())):
            y = first + _BAR * line
            drawing.box(_LEFT, y, _PLOT * share, _BAR - 1, colour)
            label = f"{share:.1%}" if share else "hangs"
            ink = svg.FAINT if line else svg.INK
            drawing.text(_LEFT + _PLOT * share + 4, y + _BAR - 2, label, ink, font_size=9)
