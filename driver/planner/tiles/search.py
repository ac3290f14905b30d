"""Find a good tile in a few hundred trials, however large the tensor."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import ceil, gcd, inf, prod

from ....abi.shuffle import RING_BEATS
from .geometry import Cover, Tile, TileProblem, Walk
from .tiling import MAX_OUTPUT_WORDS, TOO_LARGE, TilePrice, Tiling

RUN_WORDS = (0, 1, 2, 4, 5.5, 8, 16, 32, 64, 128, 240, 512)
"""The run lengths to aim for on each side."""

SLOW_WEIGHT = 0.05
"""The weight of a tile's time on a slow memory: enough to refuse short runs that gain little."""

NUDGED_TILES = 2
"""So many of the fastest tiles are nudged, along with the one that scores best."""

NUDGES_PER_KIND = 2
FARTHEST_NUDGE = 48
"""A nudge changes a tile's length along an axis by at most this many elements."""

RAGGED_PENALTY = 1.01
"""Breaks ties against a length that needs a step for its last tile."""

TRIMS = (0.85, 0.9, 0.94, 0.97, 1.03, 1.06, 1.1, 1.15)
"""Factors on the number of tiles along an axis, which are tried last."""


def best_tile(problem: TileProblem) -> tuple[float, Tile]:
    """Return the fewest clocks found, which may be infinite, and the tile that takes them."""

    def relative(walks: tuple[Walk, ...]) -> tuple[Walk, ...]:
        """Keep only the alignment, so that the same move elsewhere is found in the cache."""
        return tuple(walk._replace(address=walk.address % problem.port.grain) for walk in walks)

    return _search(
        problem._replace(sources=relative(problem.sources), targets=relative(problem.targets))
    )


@lru_cache(maxsize=4096)
def _search(problem: TileProblem) -> tuple[float, Tile]:
    """Grow tiles until both sides have long runs, then nudge the best to fit the extents."""
    trials = _Trials(problem)
    for_reads, for_writes = _grown(problem.sources, problem), _grown(problem.targets, problem)
    for read, write in product(for_reads, for_writes):  # The smallest tile that holds both.
        trials.add(tuple(map(max, read, write)))

    for seed in [*trials.fastest(NUDGED_TILES), trials.best()]:
        if trials.clocks(seed) < inf:
            lengths = [_nudges(axis, length, problem) for axis, length in enumerate(seed)]
            for tile in product(*lengths):
                trials.add(tile)

    # Where the port and the ring limit a tile from two sides, the best lies between the nudges.
    for tile in _trimmed(trials.best(), problem):
        trials.add(tile)
    best = trials.best()
    return trials.clocks(best), best


class _Trials:
    """The tiles that have been priced."""

    def __init__(self, problem: TileProblem) -> None:
        self._problem = problem
        self._prices: dict[Tile, TilePrice] = {}
        self._bytes_out = problem.before_conversion(sum(walk.nbytes for walk in problem.targets))
        self._read_axes = [
            k for k in range(len(problem.extents)) if any(x.strides[k] for x in problem.sources)
        ]

    def add(self, tile: Tile) -> None:
        if tile not in self._prices:
            may_fit = self._may_fit(tile)
            self._prices[tile] = Tiling(self._problem, tile).price() if may_fit else TOO_LARGE

    def clocks(self, tile: Tile) -> float:
        return self._prices[tile].clocks

    def fastest(self, count: int) -> list[Tile]:
        return sorted(self._prices, key=self.clocks)[:count]

    def best(self) -> Tile:
        return min(self._prices, key=self._score)

    def _score(self, tile: Tile) -> float:
        price = self._prices[tile]
        return price.clocks + SLOW_WEIGHT * price.slow_clocks

    def _may_fit(self, tile: Tile) -> bool:
        """A quick test that spares most tiles their pricing."""
        word = self._problem.word
        least_in = self._problem.source_size * prod(tile[k] for k in self._read_axes)
        bytes_out = self._bytes_out * prod(tile)
        return least_in < RING_BEATS * word and bytes_out <= MAX_OUTPUT_WORDS * word


def _grown(walks: tuple[Walk, ...], problem: TileProblem) -> list[Tile]:
    """Return the smallest tile that gives the narrowest of ``walks`` each of the run lengths."""
    narrowest = min(walks, key=lambda walk: walk.nbytes)
    tiles = (_with_runs_of(words * problem.word, narrowest, problem) for words in RUN_WORDS)
    return list(dict.fromkeys(tiles))


def _with_runs_of(run_bytes: float, walk: Walk, problem: TileProblem) -> Tile:
    """Take whole axes, from the smallest stride on, until a part of one is enough."""
    tile, nbytes = [1] * len(problem.extents), walk.length
    inner = sorted((abs(stride), extent) for extent, stride in walk.inner)
    shared = sorted((abs(stride), k) for k, stride in enumerate(walk.strides) if stride)
    for stride, k in shared:
        while inner and inner[0][0] < stride:
            _, inner_extent = inner.pop(0)
            nbytes *= inner_extent
        extent = problem.extents[k]
        needed = max(ceil(run_bytes / nbytes), 1)
        tiles_along = max(extent // needed, 1)
        tile[k] = ceil(extent / tiles_along)
        if tile[k] < extent:
            break
        nbytes *= extent
    return tuple(tile)


def _nudges(axis: int, length: int, problem: TileProblem) -> list[int]:
    """Return lengths near ``length`` that divide the axis, keep runs aligned, or waste little."""
    extent = problem.extents[axis]
    if length in (1, extent):
        return [length]
    reach = min(length // 2 + 1, FARTHEST_NUDGE)
    near = range(max(length - reach, 1), min(length + reach, extent) + 1)
    nearest_first = sorted(near, key=lambda n: abs(n - length))
    strides = (walk.strides[axis] for walk in (*problem.sources, *problem.targets))
    aligned_length = problem.port.grain // gcd(problem.port.grain, *strides)

    def waste(n: int) -> float:
        cover = Cover.of(extent, n)
        return cover.tiles * n / extent * (RAGGED_PENALTY if cover.ragged else 1)

    kinds = (
        [n for n in nearest_first if extent % n == 0],
        [n for n in nearest_first if n % aligned_length == 0],
        sorted((n for n in nearest_first if n > length), key=waste),
        sorted((n for n in nearest_first if n < length), key=waste),
    )
    nudged = [n for kind in kinds for n in kind[:NUDGES_PER_KIND]]
    return list(dict.fromkeys([length, *nudged]))


def _trimmed(tile: Tile, problem: TileProblem) -> Iterator[Tile]:
    """Yield tiles that cover one axis in slightly more or fewer pieces."""
    for k, (length, extent) in enumerate(zip(tile, problem.extents)):
        if 1 < length < extent:
            for factor in TRIMS:
                pieces = max(round(ceil(extent / length) * factor), 1)
                yield (*tile[:k], ceil(extent / pieces), *tile[k + 1 :])
