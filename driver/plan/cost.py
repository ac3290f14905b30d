"""Estimates of clocks, by which the planner chooses among ways to the same result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import gcd

from ...abi.descriptors import Pattern, Write
from ...abi.parameters import LANE_BYTES, EngineParameters

BURST_CLOCKS = 4
"""The engine makes a burst in this time, and memory with 8 reads in flight takes as long."""

COPY_STEP_CLOCKS = 12
UNIT_STEP_CLOCKS = 36

WORDS_IN_FLIGHT = 128
"""Eight full bursts, which is all that a Zynq's memory port accepts."""

ROUND_TRIP_WORDS = 96
"""A channel that a unit drains at full rate needs this much in hand to outlast a request."""

FEWEST_WORDS = 8
"""Even a channel that is hardly used must ask in time, since its burst queues behind the rest."""


def pattern_clocks(pattern: Pattern, engine: EngineParameters) -> float:
    """Return the clocks that a bus needs for ``pattern``, partial words included."""
    size = engine.word_bytes
    spacing = gcd(size, *(loop.stride for loop in pattern.loops))
    offsets = range(pattern.address % spacing, size, spacing)
    words = sum(-(-(offset + pattern.length) // size) for offset in offsets) / len(offsets)
    return pattern.runs * max(words, BURST_CLOCKS)


def write_clocks(write: Write, engine: EngineParameters) -> float:
    fill = 0 if write.fill_rows else write.fill
    return pattern_clocks(replace(write.pattern, length=write.pattern.length + fill), engine)


def lane_bytes(*lengths: int) -> int:
    """Return the bytes that each lane of a unit can carry when data is cut at ``lengths``."""
    return gcd(LANE_BYTES, *lengths)


def lookaheads(segments: Sequence[float]) -> list[int]:
    """Share the bus among channels from which a unit takes ``segments`` words in turn.

    Whatever a channel reads before its turn delays the others, so each gets only what it needs.
    """
    total = sum(segments)
    needs = (max(WORDS_IN_FLIGHT * n / total, min(n, ROUND_TRIP_WORDS)) for n in segments)
    return [max(round(words), FEWEST_WORDS) for words in needs]
