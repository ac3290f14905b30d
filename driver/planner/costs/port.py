"""What a pattern takes on the memory port: 8 bursts in flight, and 30 clocks of latency."""

from __future__ import annotations

from math import gcd

from ....abi.descriptors import Pattern
from ....abi.parameters import MAX_BURST_BEATS, PAGE_BYTES

BURST_CLOCKS = 4
"""The engine makes a burst in this time."""

BURSTS_IN_FLIGHT = 8
READ_LATENCY, WRITE_LATENCY = 31, 22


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
