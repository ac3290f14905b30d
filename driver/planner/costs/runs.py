"""How the runs of a pattern fall on words, atoms and pages."""

from __future__ import annotations

from math import ceil, gcd

from ....abi.descriptors import Pattern
from ....abi.parameters import PAGE_BYTES
from ...backend import BUFFER_ALIGNMENT

BURSTS_IN_FLIGHT = 8
"""On each side: so many reads, and so many writes."""


def cells_per_run(pattern: Pattern, cell_bytes: int) -> float:
    """Return the aligned cells, such as words, that a run touches on average.

    Runs of 6 bytes that are 10 apart start at bytes 0, 2, 4 and 6 of a word of 8, in turn.
    They touch 1, 1, 2 and 2 words, so 1.5.
    """
    # Within a cell, runs start at places that are `spacing` apart. A run touches one cell, and one
    # more for each boundary between its pieces of that size that is also a cell's boundary.
    spacing = gcd(cell_bytes, *(loop.stride for loop in pattern.loops))
    pieces = ceil((pattern.address % spacing + pattern.length) / spacing)
    return (pieces - 1) * spacing / cell_bytes + 1


def pages_per_run(pattern: Pattern) -> float:
    """Return the pages that a run touches on average. Each takes a burst of its own.

    Only an address's place in a cache line is known before binding.
    """
    spacing = gcd(BUFFER_ALIGNMENT, pattern.address, *(loop.stride for loop in pattern.loops))
    return 1 + max(pattern.length - spacing, 0) / PAGE_BYTES
