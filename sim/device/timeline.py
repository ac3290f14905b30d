"""What each step of a run did on the bus, as numbers and as a picture."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from pathlib import Path

import numpy as np
import numpy.typing as npt

from ..svg import BLUE, FAINT, GREEN, GREY, INK, ORANGE, RULE, STRIPE, Drawing

__all__ = ["StepActivity", "Timeline"]

Cycles = npt.NDArray[np.int64]

MAX_ROWS = 100
"""A longer list is drawn with several steps to a row."""

_WIDTH, _LEFT, _PLOT, _TOP, _ROW, _LANE = 920, 170, 590, 78, 26, 10
_LABEL_CHARACTERS = 23


@dataclass(frozen=True, eq=False)
class StepActivity:
    """One descriptor, with the cycle of each word of data that it read and wrote."""

    name: str
    reads: Cycles = field(repr=False)
    writes: Cycles = field(repr=False)

    @property
    def cycles(self) -> int:
        """From its first word to its last. Steps overlap, so these do not add up to the run's."""
        beats = np.concatenate([self.reads, self.writes])
        return int(np.ptp(beats)) + 1 if beats.size else 0

    @property
    def bound(self) -> int:
        """The fewest cycles in which the bus can carry this traffic."""
        return max(len(self.reads), len(self.writes))

    @property
    def share(self) -> float:
        return self.bound / max(self.cycles, 1)


class Timeline:
    """The runs inside a :func:`record` block, end to end. A notebook shows it as a picture."""

    def __init__(self) -> None:
        self.steps: list[StepActivity] = []
        self.cycles = 0
        """The sum of the engine's cycle counts."""
        self.fetches: Cycles = np.zeros(0, np.int64)
        """The cycles in which descriptor words were read."""
        self.core_beats: Cycles = np.zeros(0, np.int64)
        """The cycles in which a user's core took or gave a beat."""

    @property
    def bound(self) -> int:
        return sum(step.bound for step in self.steps)

    @property
    def share(self) -> float:
        return self.bound / max(self.cycles, 1)

    def __repr__(self) -> str:
        return f"<Timeline: {self._summary()}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to an SVG file."""
        Path(path).write_text(self.svg(), encoding="utf-8")

    def svg(self) -> str:
        """Draw a row per step. A bar's height is the share of cycles that carried a word."""
        rows = _grouped(self.steps)
        shared = [("descriptor fetch", self.fetches, GREY)]
        legend = {"read": BLUE, "write": ORANGE, "descriptors": GREY}
        if self.core_beats.size:
            shared.append(("cores' beats", self.core_beats, GREEN))
            legend["cores"] = GREEN
        bottom = _TOP + _ROW * (len(shared) + len(rows))
        drawing = Drawing(_WIDTH, bottom + 44, f"Bus activity: {self._summary()}")
        drawing.text(12, 24, self._summary(), font_size=15, font_weight="bold")
        drawing.legend(12, 48, legend)
        for row in range(0, len(shared) + len(rows), 2):
            drawing.box(0, _TOP + _ROW * row, _WIDTH, _ROW, STRIPE)
        self._draw_axis(drawing, bottom)

        def figures(y: float, cycles: str, share: str, colour: str = INK) -> None:
            drawing.text(_WIDTH - 84, y, cycles, colour, text_anchor="end")
            drawing.text(_WIDTH - 12, y, share, colour, text_anchor="end")

        figures(_TOP - 8, "cycles", "of bound", FAINT)
        for row, (label, beats, colour) in enumerate(shared):
            top = _TOP + _ROW * row
            drawing.text(12, top + 17, label, FAINT)
            drawing.path(self._bars(beats, top + (_ROW + _LANE) / 2, -_LANE), colour)
        for row, step in enumerate(rows, len(shared)):
            middle = _TOP + _ROW * (row + 0.5)
            long = len(step.name) > _LABEL_CHARACTERS
            drawing.text(12, middle + 4, step.name[: _LABEL_CHARACTERS - long] + "…" * long)
            drawing.path(self._bars(step.reads, middle - 0.5, -_LANE), BLUE)
            drawing.path(self._bars(step.writes, middle + 0.5, _LANE), ORANGE)
            figures(middle + 4, f"{step.cycles:,}", f"{step.share:.1%}")
        return str(drawing)

    def _repr_svg_(self) -> str:
        return self.svg()

    def _summary(self) -> str:
        steps = f"{len(self.steps):,} step{'s' * (len(self.steps) != 1)}"
        return f"{steps} in {self.cycles:,} cycles, {self.share:.1%} of the bound of {self.bound:,}"

    def _draw_axis(self, drawing: Drawing, bottom: int) -> None:
        span = max(self.cycles, 1)
        decade = 10 ** floor(log10(max(span / 6, 1)))
        tick = next(n * decade for n in (1, 2, 5, 10) if 6 * n * decade >= span)
        for cycle in range(0, span + 1, tick):
            x = _LEFT + _PLOT * cycle / span
            drawing.box(x - 0.5, _TOP, 1, bottom + 4 - _TOP, RULE)
            drawing.text(x, bottom + 17, f"{cycle:,}", FAINT, text_anchor="middle")
        drawing.text(_LEFT + _PLOT / 2, bottom + 35, "cycle", FAINT, text_anchor="middle")

    def _bars(self, beats: Cycles, base: float, height: int) -> str:
        """Return the outline of a histogram of ``beats`` with bins about a pixel wide."""
        span = max(self.cycles, 1)
        size = ceil(span / _PLOT)
        counts = np.bincount((beats // size).astype(np.intp))
        edges = np.flatnonzero(np.diff(counts, prepend=0, append=0))
        outline = []
        for edge in edges.tolist():
            count = int(counts[edge]) if edge < len(counts) else 0
            level = max(count / size, 0.15) if count else 0  # A lone word must still show.
            x = _LEFT + _PLOT * min(edge * size / span, 1)
            outline.append(f"H{x:.1f}V{base + height * level:.1f}")
        return f"M{_LEFT} {base:g}{''.join(outline)}Z"


def _grouped(steps: Sequence[StepActivity]) -> Sequence[StepActivity]:
    if len(steps) <= MAX_ROWS:
        return steps
    size = ceil(len(steps) / MAX_ROWS)
    return [
        StepActivity(
            f"steps {first} to {min(first + size, len(steps)) - 1}",
            np.concatenate([step.reads for step in steps[first : first + size]]),
            np.concatenate([step.writes for step in steps[first : first + size]]),
        )
        for first in range(0, len(steps), size)
    ]
