"""What a simulator provides: a harness and its memory, on one clock."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..waveform import Waveform
from .memory import Conditions


class Stretch(NamedTuple):
    """What some consecutive cycles showed."""

    activity: bytes
    """An ``Activity`` for each cycle that ran."""
    answer: int
    """The control port's ``ANSWER`` in the last cycle."""
    open_bursts: int


class Machine(ABC):
    name: str

    waveform: Waveform | None = None

    stride: int
    """Cycles that take some tens of milliseconds: the most to run without a look at Ctrl-C."""

    abort_timeout: float
    """Seconds in which even a busy host runs the few thousand cycles that an abort may take."""

    @abstractmethod
    def run(self, cycles: int, *, request: int = 0, reset: bool = False, until: int = 0) -> Stretch:
        """Run ``cycles``, or up to the first cycle with an activity in ``until``."""

    @abstractmethod
    def configure(self, conditions: Conditions) -> None:
        """Change the memory's behaviour."""

    @abstractmethod
    def close(self) -> None:
        """Finish the waveform and free the model."""
