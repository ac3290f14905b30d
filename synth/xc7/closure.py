"""Place, route and sign off until timing is met, with a few seeds at most."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..tools import Progress, ToolError
from .nextpnr import RoutingStuck
from .signoff import Verdict

SEEDS = (1, 2, 3)
LEAST_SHARE_TO_RETRY = 0.85
"""Seeds differ by a tenth or so. One that reaches less of the clock than this ends the search."""


@dataclass(frozen=True)
class RoutedLayout:
    """What one seed gave. ``files`` are the FASM and the placement, by name."""

    seed: int
    bitstream: bytes
    verdict: Verdict
    files: dict[str, str]

    @property
    def meets_hold(self) -> bool:
        return self.verdict.hold_slack_ns >= 0

    def highest_of(self, clocks_hz: Sequence[int]) -> int | None:
        """Return the highest of these clocks at which it works."""
        met = [hz for hz in clocks_hz if self.meets_hold and hz <= self.verdict.highest_clock_hz]
        return max(met, default=None)


def close_timing(
    lay_out: Callable[[int], RoutedLayout], clock_hz: int, progress: Progress
) -> RoutedLayout:
    """Return the first seed's layout that works at ``clock_hz``, or else the best."""
    layouts = []
    last_failure = ""
    for seed in SEEDS:
        progress(f"Placing and routing with seed {seed} of at most {len(SEEDS)}")
        try:
            layout = lay_out(seed)
        except RoutingStuck as error:
            last_failure = str(error)
            progress(f"Seed {seed}: {last_failure}")
            continue
        reached_hz = layout.verdict.highest_clock_hz
        hold = "meets hold" if layout.meets_hold else "misses hold"
        progress(f"Seed {seed} reaches {reached_hz / 1e6:.1f} MHz, and {hold}")
        layouts.append(layout)
        is_hopeless = layout.meets_hold and reached_hz < LEAST_SHARE_TO_RETRY * clock_hz
        if layout.highest_of([clock_hz]) or is_hopeless:
            break
    if not layouts:
        raise ToolError(
            f"nextpnr failed with each seed: {last_failure}; try fewer operators or inputs"
        )
    return max(layouts, key=lambda layout: (layout.meets_hold, layout.verdict.highest_clock_hz))
