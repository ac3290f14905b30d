"""Find a good tile in a few hundred trials, however large the tensor."""

from __future__ import annotations

from functools import lru_cache
from itertools import product
from math import gcd, inf, prod

from ....abi.shuffle import RING_BEATS
from .tiling import MAX_OUTPUT_WORDS, Cut, Problem, Tile, Tiling, Walk

RUN_WORDS = (0, 1, 2, 4, 5.5, 8, 16, 32, 64, 128, 240, 512)
"""The run lengths to aim for on each side."""

SLOW_WEIGHT = 0.05
"""How much a slower memory counts: enough to refuse short runs that gain only a few clocks."""

REFINED = 2
NEIGHBOURS = 2
TRIMS = (0.85, 0.9, 0.94, 0.97, 1.03, 1.06, 1.1, 1.15)


def best_tile(problem: Problem) -> tuple[float, Tile]:
    """Return the fewest clocks found, which may be infinite, and the tile that takes them."""

    def aligned(walks: tuple[Walk, ...]) -> tuple[Walk, ...]:
        return tuple(walk._replace(address=walk.address % problem.word) for walk in walks)

    return _search(
        problem._replace(sources=aligned(problem.sources), targets=aligned(problem.targets))
    )


@lru_cache(maxsize=4096)
def _search(problem: Problem) -> tuple[float, Tile]:
    """Grow tiles until both sides have long runs, then nudge the best to fit the extents."""
    clocks: dict[Tile, float] = {}
    scores: dict[Tile, float] = {}
    written = sum(walk.nbytes for walk in problem.targets) // problem.sizes[1] * problem.sizes[0]
    moving = [any(walk.strides[k] for walk in problem.sources) for k in range(len(problem.extents))]

    def attempt(tile: Tile) -> None:
        if tile not in clocks:
            read = problem.sizes[0] * prod(n for n, moves in zip(tile, moving) if moves)
            fits = read < RING_BEATS * problem.word
            fits &= written * prod(tile) <= MAX_OUTPUT_WORDS * problem.word
            clocks[tile], slow = Tiling(problem, tile).clocks() if fits else (inf, inf)
            scores[tile] = clocks[tile] + SLOW_WEIGHT * slow

    reads, writes = (_growth(side, problem) for side in (problem.sources, problem.targets))
    for read, write in product(reads, writes):
        attempt(tuple(map(max, read, write)))
    seeds = [*sorted(clocks, key=clocks.__getitem__)[:REFINED], min(scores, key=scores.__getitem__)]
    for seed in seeds:
        if clocks[seed] < inf:
            for tile in product(*(_nudges(k, length, problem) for k, length in enumerate(seed))):
                attempt(tile)
    # Where the port and the ring limit a tile from two sides, the best lies between the nudges.
    near = min(scores, key=scores.__getitem__)
    for k, (length, extent) in enumerate(zip(near, problem.extents)):
        tiles = -(-extent // length)
        for change in TRIMS if 1 < length < extent else ():
            attempt((*near[:k], -(-extent // max(round(tiles * change), 1)), *near[k + 1 :]))
    best = min(scores, key=scores.__getitem__)
    return clocks[best], best


def _growth(walks: tuple[Walk, ...], problem: Problem) -> list[Tile]:
    """Return the smallest tile that gives the narrowest of ``walks`` each of the run lengths."""
    walk = min(walks, key=lambda each: each.nbytes)
    order = sorted((abs(stride), k) for k, stride in enumerate(walk.strides) if stride)
    tiles = []
    for words in RUN_WORDS:
        tile, nbytes = [1] * len(problem.extents), walk.length
        inner = sorted((abs(stride), extent) for extent, stride in walk.inner)
        for stride, k in order:
            while inner and inner[0][0] < stride:
                nbytes *= inner.pop(0)[1]
            extent = problem.extents[k]
            tiles_along = max(extent // max(int(-(-words * problem.word // nbytes)), 1), 1)
            tile[k] = -(-extent // tiles_along)
            if tile[k] < extent:
                break
            nbytes *= extent
        tiles.append(tuple(tile))
    return list(dict.fromkeys(tiles))


def _nudges(axis: int, length: int, problem: Problem) -> list[int]:
    """Return lengths near ``length`` that divide the axis, keep runs aligned, or waste little."""
    extent = problem.extents[axis]
    if length in (1, extent):
        return [length]
    reach = min(length // 2 + 1, 48)
    near = range(max(length - reach, 1), min(length + reach, extent) + 1)
    near_first = sorted(near, key=lambda n: abs(n - length))
    strides = (walk.strides[axis] for walk in (*problem.sources, *problem.targets))
    grain = problem.word // gcd(problem.word, *strides)

    def waste(n: int) -> float:
        cut = Cut.of(extent, n)
        return (cut.tiles + cut.ragged) * n / extent * (1.01 if cut.ragged else 1)

    kinds = (
        [n for n in near_first if extent % n == 0],
        [n for n in near_first if n % grain == 0],
        sorted((n for n in near_first if n > length), key=waste),
        sorted((n for n in near_first if n < length), key=waste),
    )
    return list(dict.fromkeys([length, *(n for kind in kinds for n in kind[:NEIGHBOURS])]))
