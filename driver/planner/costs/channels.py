"""How the read channels of a unit share the port."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from ....abi.parameters import LANE_BYTES, MAX_BURST_BEATS
from .runs import BURSTS_IN_FLIGHT

WORDS_IN_FLIGHT = BURSTS_IN_FLIGHT * MAX_BURST_BEATS

ROUND_TRIP_WORDS = 96
"""A channel that a unit drains at full rate needs this much in hand to outlast a request."""

FEWEST_WORDS = 8
"""Even a channel that is hardly used must ask in time, since its burst queues behind the rest."""


def lane_bytes(*lengths: int) -> int:
    """Return the bytes that each 16-bit lane can carry when data is cut at ``lengths``."""
    return gcd(LANE_BYTES, *lengths)


def lookaheads(segments: Sequence[float]) -> list[int]:
    """Share the bus among channels from which a unit takes ``segments`` words in turn.

    Whatever a channel reads before its turn delays the others, so each gets only what it needs.
    """
    total = sum(segments)
    needs = (max(WORDS_IN_FLIGHT * n / total, min(n, ROUND_TRIP_WORDS)) for n in segments)
    return [max(round(words), FEWEST_WORDS) for words in needs]
