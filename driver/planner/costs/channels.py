"""How the read channels of a unit share the port."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from ....abi.parameters import LANE_BYTES, MAX_BURST_BEATS
from .runs import BURSTS_IN_FLIGHT

WORDS_IN_FLIGHT = BURSTS_IN_FLIGHT * MAX_BURST_BEATS

ROUND_TRIP_WORDS = 96
"""A channel that a unit drains at full rate must buffer this much to cover a read's latency."""

MIN_LOOKAHEAD = 8
"""The least lookahead. Even a rarely used channel must ask early: its burst waits in line."""


def lane_bytes(*lengths: int) -> int:
    """Return the bytes that each 16-bit lane can carry: 2, or 1 if any of ``lengths`` is odd."""
    return gcd(LANE_BYTES, *lengths)


def lookaheads(segments: Sequence[float]) -> list[int]:
    """Return the words to read ahead on channels from which a unit takes ``segments`` in turn.

    Whatever a channel reads before its turn delays the others, so each gets only what it needs.
    """
    total = sum(segments)
    needs = (max(WORDS_IN_FLIGHT * n / total, min(n, ROUND_TRIP_WORDS)) for n in segments)
    return [max(round(words), MIN_LOOKAHEAD) for words in needs]
