"""What every toolchain offers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..design import Design


@dataclass(frozen=True)
class Outcome:
    """What a run reported. ``slack_ns`` holds the worst slack of each kind that was checked."""

    utilisation: dict[str, str]
    slack_ns: dict[str, float]

    @property
    def missed(self) -> dict[str, float]:
        return {kind: slack for kind, slack in self.slack_ns.items() if slack < 0}


@dataclass(frozen=True)
class Toolchain:
    """``missing`` says what to install, if anything. ``run`` raises ``ToolError`` if a tool fails.

    A run that ``makes_bitstream`` leaves one only if it met timing. ``command`` does the same
    by hand, in the build folder.
    """

    name: str
    families: tuple[str, ...]
    makes_bitstream: bool
    command: str
    missing: Callable[[], str | None]
    run: Callable[[Design, Path], Outcome]
