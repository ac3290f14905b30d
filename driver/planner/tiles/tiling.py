"""The geometry of a tile for the Shuffle unit, and what a step with that tile costs.

A tile is a box of elements that is read whole and then written whole, each side in its own order.
To transpose bytes of shape (100, 80) by tiles of 50 x 40, each tile is 50 reads of 40 bytes
and 40 writes of 50, where patterns alone would write 8,000 single bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd, inf, prod
from typing import NamedTuple

from ....abi.descriptors import MAX_LOOPS, Loop, Pattern
from ....abi.parameters import MAX_TENSOR_BYTES
from ....abi.shuffle import ENTRY_BITS, RING_BEATS, SPARE_BEATS, TABLE_ROWS
from .. import costs
from ..blocks import pattern

Tile = tuple[int, ...]
"""An extent along each axis that the walks share."""

MAX_OUTPUT_WORDS = 2 * RING_BEATS
TILE_CLOCKS = 4
"""A tile that takes less leaves the unit idle."""

RELEASE_CLOCKS = 4
"""What a tile that waits for its place in the ring loses beyond the words that did not fit."""


class Walk(NamedTuple):
    """Where one pattern's bytes lie: runs of ``length``, over ``inner`` and the shared axes.

    Every tile holds all of ``inner``, which are (extent, stride).
    """

    address: int
    length: int
    inner: tuple[tuple[int, int], ...]
    strides: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return self.length * prod(extent for extent, _ in self.inner)


class Problem(NamedTuple):
    """All that the choice of a tile depends on. ``sizes`` are an element's bytes on each side."""

    extents: tuple[int, ...]
    sources: tuple[Walk, ...]
    targets: tuple[Walk, ...]
    sizes: tuple[int, int]
    word: int


class Cut(NamedTuple):
    """``tiles`` along an axis, ``pitch`` apart. A ``ragged`` axis has one more, flush with its end.

    Tiles may overlap, and then write some elements twice. So all are alike and share one table.
    """

    tiles: int
    pitch: int
    ragged: bool = False

    @classmethod
    def of(cls, extent: int, length: int) -> Cut:
        gaps = (extent - 1) // length
        if not gaps or (extent - length) % gaps == 0:
            return cls(gaps + 1, (extent - length) // max(gaps, 1))
        return cls(gaps, length, ragged=True)


class Footprint(NamedTuple):
    """The first tile of a walk, lowest byte first. ``places[k]`` is axis k's stride in there."""

    pattern: Pattern
    places: tuple[int, ...]

    @classmethod
    def of(cls, walk: Walk, tile: Tile, word: int = 0) -> Footprint:
        """With ``word``, read through every gap that is cheaper to read than to jump."""
        axes = [*zip(tile, walk.strides), *walk.inner]
        address, length, nbytes = walk.address, walk.length, walk.length
        loops: list[tuple[int, int]] = []
        places = [0] * len(axes)
        for stride, k in sorted((abs(s), k) for k, (n, s) in enumerate(axes) if n > 1 and s):
            extent, signed = axes[k]
            address += min(signed, 0) * (extent - 1)
            near = stride < max(costs.BURST_CLOCKS * word + 1, length + word)
            if not loops and (stride == length or (word and near)):
                places[k] = stride
                nbytes = length = length + (extent - 1) * stride
            else:
                places[k], nbytes = nbytes, nbytes * extent
                loops.append((extent, stride))
            places[k] *= 1 if signed > 0 else -1
        return cls(Pattern(address, length, _merged(loops)), tuple(places[: len(tile)]))


class Tiling:
    """What follows from doing ``problem`` by tiles of one shape."""

    def __init__(self, problem: Problem, tile: Tile) -> None:
        self.problem, self.tile = problem, tile
        self.cuts = [Cut.of(extent, length) for extent, length in zip(problem.extents, tile)]
        self.sources = [Footprint.of(walk, tile, problem.word) for walk in problem.sources]
        self.targets = [Footprint.of(walk, tile) for walk in problem.targets]
        self.bytes_in = sum(each.pattern.nbytes for each in self.sources)
        self.written = sum(each.pattern.nbytes for each in self.targets)
        self.bytes_out = self.written // problem.sizes[1] * problem.sizes[0]
        self.rows, self.step = self._period()

    @property
    def table_clocks(self) -> int:
        return self.rows * ENTRY_BITS // 8

    def patterns(self, counts: Sequence[int]) -> tuple[list[Pattern], list[Pattern]]:
        """Return the read and the write patterns for ``counts[k]`` tiles along axis k."""
        return (
            self._side(self.problem.sources, self.sources, counts),
            self._side(self.problem.targets, self.targets, counts),
        )

    def counts(self) -> tuple[list[int], list[Pattern], list[Pattern]] | None:
        """Return the most tiles along each axis that one step can hold, and its patterns."""
        counts = [cut.tiles for cut in self.cuts]
        while True:
            reads, writes = self.patterns(counts)
            nbytes = prod(counts) * self.bytes_in + self.table_clocks * self.problem.word
            looping = [k for k, count in enumerate(counts) if count > 1]
            if any(len(each.loops) > MAX_LOOPS for each in (*reads, *writes)):
                if not looping:
                    return None
                counts[min(looping, key=counts.__getitem__)] = 1
            elif nbytes > MAX_TENSOR_BYTES:
                counts[looping[-1]] = -(-counts[looping[-1]] // 2)
            else:
                return counts, reads, writes

    def clocks(self) -> tuple[float, float]:
        """Return the clocks on the usual memory, and on one with twice the latency."""
        word = self.problem.word
        words_in, words_out = self.bytes_in / word, -(-self.bytes_out // word)
        fits = words_in <= RING_BEATS - SPARE_BEATS and words_out <= MAX_OUTPUT_WORDS
        if not fits or self.rows > TABLE_ROWS or (found := self.counts()) is None:
            return inf, inf
        counts, reads, writes = found
        # A tile can enter while the one before it leaves, as far as both fit the ring.
        crowding = max(2 * words_in + SPARE_BEATS + RELEASE_CLOCKS - RING_BEATS, 0)
        unit = max(words_in, words_out + crowding, self.written / word, TILE_CLOCKS)
        tiles = prod(cut.tiles + cut.ragged for cut in self.cuts)
        steps = prod(-(-cut.tiles // count) + cut.ragged for cut, count in zip(self.cuts, counts))
        # Within a step the ports overlap, but between steps the ring runs empty.
        filling = costs.SHUFFLE_STEP_CLOCKS + max(min(words_in, words_out) - crowding, 0)
        busy = tiles * unit + steps * filling

        def total(slowness: int) -> float:
            reading, writing = (
                sum(costs.port_clocks(each, word, slowness * latency) for each in side)
                / prod(counts)
                for side, latency in ((reads, costs.READ_LATENCY), (writes, costs.WRITE_LATENCY))
            )
            ported = tiles * max(reading, writing) + min(reading, writing)
            ported += costs.SHUFFLE_STEP_CLOCKS + (steps - 1) * costs.UNIT_STEP_CLOCKS
            return self.table_clocks + max(busy, ported)

        return total(1), total(2)

    def _side(
        self, walks: Sequence[Walk], footprints: Sequence[Footprint], counts: Sequence[int]
    ) -> list[Pattern]:
        patterns = []
        for walk, (first, _) in zip(walks, footprints):
            outer = [(n, cut.pitch * s) for n, cut, s in zip(counts, self.cuts, walk.strides)]
            if len(walks) == 1:
                inner = [(loop.count, loop.stride) for loop in first.loops]
                patterns.append(pattern(first.address, first.length, inner + outer))
            else:
                # A turn must end where a loop does.
                loops = first.loops + _merged(outer)
                patterns.append(Pattern(first.address, first.length, loops))
        return patterns

    def _period(self) -> tuple[int, int]:
        """Return the table's rows, and its step: it can repeat along the outermost axis written."""
        word, flat = self.problem.word, -(-self.bytes_out // self.problem.word)
        places = self.targets[0].places
        if len(self.targets) > 1 or not any(places):
            return flat, 0
        axis = max(range(len(places)), key=lambda k: abs(places[k]))
        steps = {source.places[axis] for source in self.sources}
        if places[axis] * self.tile[axis] != self.written or len(steps) > 1 or min(steps) < 0:
            return flat, 0
        inner = self.bytes_out // self.tile[axis]
        together = word // gcd(word, inner)
        return (
            (flat, 0)
            if together >= self.tile[axis]
            else (inner * together // word, together * min(steps))
        )


def _merged(loops: Sequence[tuple[int, int]]) -> tuple[Loop, ...]:
    """Return the fewest loops, none of which is taken into a run."""
    merged: list[Loop] = []
    for count, stride in loops:
        if merged and stride == merged[-1].count * merged[-1].stride:
            merged[-1] = Loop(merged[-1].count * count, merged[-1].stride)
        elif count > 1:
            merged.append(Loop(count, stride))
    return tuple(merged)
