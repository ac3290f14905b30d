"""Estimates of clocks, by which the planner chooses among ways to the same result.

They describe the engine on a Zynq's memory port: 8 bursts in flight, and 30 clocks of latency.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from ...abi.descriptors import Pattern
from ...abi.parameters import LANE_BYTES, MAX_BURST_BEATS, PAGE_BYTES

RUN_CLOCKS = 118
"""What a run takes beside its steps: a descriptor read, a data read and a write response."""

FENCE_CLOCKS = 100

COPY_STEP_CLOCKS = 12
JOINED_READ_CLOCKS = 1.5
UNIT_STEP_CLOCKS = 36
SHUFFLE_STEP_CLOCKS = 40

BURST_CLOCKS = 4
"""The engine makes a burst in this time."""

BURSTS_IN_FLIGHT = 8
READ_LATENCY, WRITE_LATENCY = 31, 22

WORDS_IN_FLIGHT = BURSTS_IN_FLIGHT * MAX_BURST_BEATS

ROUND_TRIP_WORDS = 96
"""A channel that a unit drains at full rate needs this much in hand to outlast a request."""

FEWEST_WORDS = 8
"""Even a channel that is hardly used must ask in time, since its burst queues behind the rest."""


def run_words(pattern: Pattern, word: int) -> float:
    """Return the words that a run touches on average, over the alignments that the loops give."""
    spacing = gcd(word, *(loop.stride for loop in pattern.loops))
    pieces = -(-(pattern.address % spacing + pattern.length) // spacing)
    return (pieces - 1) * spacing / word + 1


def read_clocks(pattern: Pattern, word: int) -> float:
    return port_clocks(pattern, word, READ_LATENCY)


def write_clocks(pattern: Pattern, word: int) -> float:
    # After a run's full bursts, one of a word or two ends before the next is buffered.
    full, rest = divmod(run_words(pattern, word), MAX_BURST_BEATS)
    idle = max(min(2 * rest, 3 - rest), 0) if full else 0
    return port_clocks(pattern, word, WRITE_LATENCY) + pattern.runs * idle


def port_clocks(pattern: Pattern, word: int, latency: int) -> float:
    words, bursts = run_words(pattern, word), _bursts(pattern)
    waiting = (bursts * latency + words) / BURSTS_IN_FLIGHT
    return pattern.runs * max(words, bursts * BURST_CLOCKS, waiting)


def _bursts(pattern: Pattern) -> float:
    """Return the bursts of a short run, which may straddle two pages.

    Only an address's place in a cache line is known before binding.
    """
    spacing = gcd(64, pattern.address, *(loop.stride for loop in pattern.loops))
    return 1 + max(pattern.length - spacing, 0) / PAGE_BYTES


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
