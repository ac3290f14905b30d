"""What follows from one shape of tile for the Shuffle unit: its patterns, table and price.

A tile is a box of elements that is read whole and then written whole, each side in its own order.
To transpose bytes of shape (100, 80) by tiles of 50 x 40, each tile is 50 reads of 40 bytes
and 40 writes of 50, where patterns alone would write 8,000 single bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, gcd, inf, prod
from typing import NamedTuple

from ....abi.descriptors import MAX_LOOPS, Pattern
from ....abi.parameters import MAX_TENSOR_BYTES
from ....abi.shuffle import ENTRY_BITS, RING_BEATS, SPARE_BEATS, TABLE_ROWS
from .. import costs
from ..blocks import pattern
from .geometry import Cover, Footprint, Tile, TileProblem, Walk, merged_loops

MAX_OUTPUT_WORDS = 2 * RING_BEATS
"""The largest tile that may leave Shuffle."""

TILE_CLOCKS = 4
"""The least time that Shuffle takes for a tile."""

RELEASE_CLOCKS = 4
"""If two tiles do not fit the ring, the second waits this long, plus a clock per excess word."""


class TiledStep(NamedTuple):
    """One step's patterns, for ``counts[k]`` tiles along axis k."""

    counts: Sequence[int]
    reads: list[Pattern]
    writes: list[Pattern]


class TilePrice(NamedTuple):
    clocks: float
    slow_clocks: float
    """On a memory with twice the latency."""


TOO_LARGE = TilePrice(inf, inf)


class Tiling:
    """``problem``, done by tiles of one shape.

    A tile enters Shuffle as ``bytes_in``, leaves it as ``bytes_out``, and is ``bytes_written``
    after any conversion. The table has ``table_rows``. Each time that it repeats within a tile,
    its entries grow by ``table_step``.
    """

    def __init__(self, problem: TileProblem, tile: Tile) -> None:
        self.problem, self.tile = problem, tile
        self.covers = [Cover.of(extent, length) for extent, length in zip(problem.extents, tile)]
        self.sources = [Footprint.of(x, tile, reading_word=problem.word) for x in problem.sources]
        self.targets = [Footprint.of(x, tile) for x in problem.targets]
        self.bytes_in = sum(each.pattern.nbytes for each in self.sources)
        self.bytes_written = sum(each.pattern.nbytes for each in self.targets)
        self.bytes_out = problem.before_conversion(self.bytes_written)
        self.words_out = ceil(self.bytes_out / problem.word)
        self.table_rows, self.table_step = self._repeating_table() or (self.words_out, 0)

    @property
    def table_clocks(self) -> int:
        """The table loads at a word per clock. A row has an entry for each byte of a word."""
        return self.table_rows * ENTRY_BITS // 8

    def step_of(self, counts: Sequence[int]) -> TiledStep:
        return TiledStep(
            counts,
            self._patterns(self.problem.sources, self.sources, counts),
            self._patterns(self.problem.targets, self.targets, counts),
        )

    def largest_step(self) -> TiledStep | None:
        """Return the step with the most tiles that a descriptor can hold, if it can hold one."""
        counts = [cover.regular for cover in self.covers]
        while True:
            step = self.step_of(counts)
            nbytes = prod(counts) * self.bytes_in + self.table_clocks * self.problem.word
            looping = [k for k, count in enumerate(counts) if count > 1]
            if any(len(each.loops) > MAX_LOOPS for each in (*step.reads, *step.writes)):
                if not looping:
                    return None
                shortest = min(looping, key=lambda k: counts[k])
                counts[shortest] = 1
            elif nbytes > MAX_TENSOR_BYTES:
                outermost = looping[-1]
                counts[outermost] = ceil(counts[outermost] / 2)
            else:
                return step

    def price(self) -> TilePrice:
        """The unit, the port and the DRAM work at once, so the slowest of them sets the time."""
        fits = (
            self.bytes_in <= (RING_BEATS - SPARE_BEATS) * self.problem.word
            and self.words_out <= MAX_OUTPUT_WORDS
            and self.table_rows <= TABLE_ROWS
        )
        step = self.largest_step() if fits else None
        if step is None:
            return TOO_LARGE
        tiles = prod(cover.tiles for cover in self.covers)
        steps = prod(cover.steps(count) for cover, count in zip(self.covers, step.counts))
        unit = self._unit_clocks(tiles, steps)
        starting = costs.SHUFFLE_STEP_CLOCKS + (steps - 1) * costs.UNIT_STEP_CLOCKS
        port, per_step = self.problem.port, prod(step.counts)
        dram = port.dram_clocks(step.reads, step.writes) / per_step

        def total(latency_factor: int) -> float:
            read_latency = latency_factor * port.read_latency
            write_latency = latency_factor * port.write_latency
            reading = sum(port.burst_clocks(each, read_latency) for each in step.reads) / per_step
            writing = sum(port.burst_clocks(each, write_latency) for each in step.writes) / per_step
            # The first tile is read before anything is written, and the last written after.
            memory = tiles * max(reading, writing, dram) + min(reading, writing) + starting
            return self.table_clocks + max(unit, memory)

        return TilePrice(total(latency_factor=1), total(latency_factor=2))

    def _unit_clocks(self, tiles: int, steps: int) -> float:
        word = self.problem.word
        words_in = self.bytes_in / word
        # A tile can enter while the one before it leaves, as far as both fit the ring.
        crowding = max(2 * words_in + SPARE_BEATS + RELEASE_CLOCKS - RING_BEATS, 0)
        per_tile = max(words_in, self.words_out + crowding, self.bytes_written / word, TILE_CLOCKS)
        # Between steps the ring runs empty, and must fill again.
        filling = costs.SHUFFLE_STEP_CLOCKS + max(min(words_in, self.words_out) - crowding, 0)
        return tiles * per_tile + steps * filling

    def _patterns(
        self, walks: Sequence[Walk], footprints: Sequence[Footprint], counts: Sequence[int]
    ) -> list[Pattern]:
        patterns = []
        for walk, footprint in zip(walks, footprints):
            first = footprint.pattern
            outer = [
                (count, cover.pitch * stride)
                for count, cover, stride in zip(counts, self.covers, walk.strides)
            ]
            if len(walks) == 1:
                inner = [(loop.count, loop.stride) for loop in first.loops]
                patterns.append(pattern(first.address, first.length, inner + outer))
            else:
                # Walks take turns by tiles, and a turn must end where a loop does.
                loops = first.loops + merged_loops(outer)
                patterns.append(Pattern(first.address, first.length, loops))
        return patterns

    def _repeating_table(self) -> tuple[int, int] | None:
        """Return the rows and the step of a table that repeats along the outermost axis written.

        To interleave two planes of bytes, the table goes 0, n, 1, n + 1, 2, ... With words of 8
        bytes, one row is enough, with a step of 4.
        """
        word, target_strides = self.problem.word, self.targets[0].packed_strides
        if len(self.targets) > 1 or not any(target_strides):
            return None
        axis = max(range(len(target_strides)), key=lambda k: abs(target_strides[k]))
        spans_the_tile = target_strides[axis] * self.tile[axis] == self.bytes_written
        source_strides = {source.packed_strides[axis] for source in self.sources}
        if not spans_the_tile or len(source_strides) > 1 or min(source_strides) < 0:
            return None
        position_bytes = self.bytes_out // self.tile[axis]
        positions = word // gcd(word, position_bytes)  # The fewest that fill whole words.
        if positions >= self.tile[axis]:
            return None
        return position_bytes * positions // word, positions * min(source_strides)
