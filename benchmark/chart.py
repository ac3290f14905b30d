"""Draw the share of the bus limit that the engine reaches, beside its peers'."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..sim import svg
from .cycles import DEFAULT, WITHOUT_SHUFFLE
from .table import CHARTED_MOVES, PEER_CYCLES, PEERS

TITLE = "Share of the bus limit (higher is better)"
CHARTED = (*PEER_CYCLES, *CHARTED_MOVES)

# Sizes in pixels.
_WIDTH = 760
_LABEL_WIDTH = 160
_PLOT_WIDTH = 540
_TITLE_HEIGHT = 46
_BAR_HEIGHT = 9
_GROUP_GAP = 10
_LEGEND_HEIGHT = 32
_AXIS_HEIGHT = 24

_WITHOUT_SHUFFLE_LABEL = "streampe built without Shuffle"


class _Panel(NamedTuple):
    colours: dict[str, str]
    groups: dict[str, list[float]]
    """Each workload's share on each core; zero where the core hangs."""

    @property
    def pitch(self) -> int:
        return _BAR_HEIGHT * len(self.colours) + _GROUP_GAP

    @property
    def height(self) -> int:
        return _LEGEND_HEIGHT + self.pitch * len(self.groups) + _AXIS_HEIGHT


def chart(workloads: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    """Return SVG with a group of bars for each of the benchmark's rows that has a comparison."""
    peer_colours = dict(zip(PEERS, (svg.ORANGE, svg.GREEN, svg.GREY)))
    copies = _Panel({"streampe": svg.BLUE, **peer_colours}, {})
    moves = _Panel({"streampe": svg.BLUE, _WITHOUT_SHUFFLE_LABEL: svg.SKY}, {})
    without_shuffle = {
        row["name"]: [row["cycles"]] for row in workloads.get(WITHOUT_SHUFFLE.name, ())
    }
    for row in workloads[DEFAULT.name]:
        name = row["name"]
        for panel, others in (copies, PEER_CYCLES.get(name)), (moves, without_shuffle.get(name)):
            if others:
                counts = row["cycles"], *others
                panel.groups[name] = [row["bound"] / n if n else 0 for n in counts]

    panels = [panel for panel in (copies, moves) if panel.groups]
    drawing = svg.Drawing(_WIDTH, _TITLE_HEIGHT + sum(panel.height for panel in panels) + 4, TITLE)
    drawing.text(12, 24, TITLE, font_size=15, font_weight="bold")
    drawing.text(
        12,
        42,
        "Simulated: one 64-bit port, 30 cycles of read latency. "
        "Only streampe's cycles include fetching descriptors.",
        svg.FAINT,
    )
    top = _TITLE_HEIGHT
    for panel in panels:
        _draw(drawing, panel, top + _LEGEND_HEIGHT)
        top += panel.height
    return str(drawing)


def _draw(drawing: svg.Drawing, panel: _Panel, top: int) -> None:
    bottom = top + panel.pitch * len(panel.groups)
    drawing.legend(_LABEL_WIDTH, top - 12, panel.colours)
    for percent in range(0, 101, 25):
        x = _LABEL_WIDTH + _PLOT_WIDTH * percent / 100
        drawing.box(x - 0.5, top, 1, bottom - top, svg.RULE)
        drawing.text(x, bottom + 16, f"{percent}%", svg.FAINT, text_anchor="middle")
    for position, (name, shares) in enumerate(panel.groups.items()):
        first = top + panel.pitch * position + _GROUP_GAP / 2
        drawing.text(
            _LABEL_WIDTH - 8, first + _BAR_HEIGHT * len(shares) / 2 + 4, name, text_anchor="end"
        )
        for line, (share, colour) in enumerate(zip(shares, panel.colours.values())):
            y = first + _BAR_HEIGHT * line
            drawing.box(_LABEL_WIDTH, y, _PLOT_WIDTH * share, _BAR_HEIGHT - 1, colour)
            label = f"{share:.1%}" if share else "hangs"
            ink = svg.FAINT if line else svg.INK
            drawing.text(
                _LABEL_WIDTH + _PLOT_WIDTH * share + 4, y + _BAR_HEIGHT - 2, label, ink, font_size=9
            )
