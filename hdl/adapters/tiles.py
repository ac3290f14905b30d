# amaranth: UnusedElaboratable=no
"""Any fixed rearrangement within tiles, as a Shuffle with a built-in table."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, lcm, prod
from typing import Any, NamedTuple

from amaranth import Module
from amaranth.utils import ceil_log2

from ...abi.parameters import MAX_TENSOR_BYTES
from ...abi.shuffle import SPARE_BEATS, TILE_BITS
from ..units.shuffle import Shuffle
from .chain import ChainStage
from .fixed import FixedShape
from .folding import grain_for, lanes_for
from .jobs import Shape
from .link import regroup
from .packetizer import bare_port, fixed_packets
from .rewire import Rewire
from .wrapper import Wrapper, payloads

MAX_TILE = 1 << 16
"""Of the Shuffle's elements: in an input tile, and in the table."""

MAX_TILE_BYTES = 1 << 18
_SHALLOWEST_RING = 8
_TILE_CLOCKS = 3
"""The least that Shuffle spends on a tile."""

_MAX_MERGED_TILES, _MAX_MERGED_ELEMENTS = 64, 1024
"""How many small tiles may be taken as one, and how large that may be."""

_TURNAROUND_BEATS = 16
"""More than the clocks from the end of one output tile to the next, if its input has come."""


class Dimension(NamedTuple):
    """One of the output's: the input ``axis`` that it runs along, and the index at each step."""

    axis: int
    indices: Sequence[int]


def rearranged(
    shape: Shape, dimensions: Sequence[Dimension], bits: int, beats: Sequence[int]
) -> ChainStage:
    """Return a core that gives ``dimensions`` of a tensor of ``shape``, at ``beats`` in and out."""
    # A tile is the dimensions from the first that changes. One that fits a beat is only wired.
    moved = [at for at, each in enumerate(dimensions) if each != (at, range(shape[at]))]
    first, end = (moved[0], moved[-1] + 1) if moved else (0, 0)
    tile_in, run = prod(shape[first:end]), prod(shape[end:])
    wired = tile_in * run <= beats[0] or not moved
    grain = 1 if wired else grain_for([run], max(beats))

    # What lies inside the last dimension that changes moves as a whole, a grain at a time.
    run = run // grain if moved else 1
    strides = [prod(shape[axis + 1 : end]) * run for axis, _ in dimensions[first:end]] + [1]
    steps = [indices for _, indices in dimensions[first:end]] + [range(run)]
    tile_in, extents = tile_in * run, [*map(len, steps)]
    _require_tile(tile_in, prod(extents), grain, bits)
    places = [0]
    for stride, indices in zip(strides, steps):
        places = [place + at * stride for place in places for at in indices]

    if wired and len(places) * (beats[0] // tile_in) <= 2 * max(beats):
        count = ceil(beats[0] / tile_in)
        core = Rewire(
            lanes=[count * tile_in], places=[_repeated(places, tile_in, count)], element_bits=bits
        )
        return ChainStage(core, [prod(shape) * bits])
    tiles = prod(shape) // (tile_in * grain)
    lanes = lanes_for(max(beats), grain)
    return ChainStage(
        _shuffle(tiles, tile_in, places, extents, lanes, grain * bits), [prod(shape) * bits]
    )


def _shuffle(
    tiles: int, tile_in: int, places: list[int], extents: list[int], lanes: int, bits: int
) -> Wrapper:
    def clocks(count: int) -> int:
        return tiles // count * max(ceil(count * len(places) / lanes), _TILE_CLOCKS)

    # Small or ragged tiles waste clocks, so take several as one.
    most = min(_MAX_MERGED_TILES, _MAX_MERGED_ELEMENTS // max(tile_in, len(places)))
    counts = [n for n in range(1, most + 1) if tiles % n == 0]
    count = min(counts, key=clocks, default=1)
    table, step = _period(_repeated(places, tile_in, count), extents, lanes)
    if len(table) > MAX_TILE:
        raise ValueError(
            f"this move needs a table of {len(table):,} entries; at most {MAX_TILE:,} fit"
        )

    beats = ceil(count * tile_in / lanes)
    tiles, tile_in, tile_out = tiles // count, count * tile_in, count * len(places)
    whole = tile_out % lanes == 0 and tiles * tile_in % lanes == 0
    tensors = MAX_TENSOR_BYTES // (tiles * tile_in) if whole else 1
    depth = beats + SPARE_BEATS
    if tiles * tensors > 1:
        # One tile fills while another empties. Beside large tiles, a short wait costs less than
        # the memory that would hide it.
        depth = 2 * beats
        if beats < 64 * _TURNAROUND_BEATS:
            depth += _TURNAROUND_BEATS
    depth = max(1 << ceil_log2(depth), _SHALLOWEST_RING)
    unit = Shuffle(lanes=lanes, element_bits=bits, depth=depth, table=table, whole=whole)
    core = FixedShape(unit, (tensors, tiles, tile_in), tile_out=tile_out, step=step)
    return Batched(core) if whole else core


class Batched(Wrapper):
    """Hide that ``core`` takes many tensors, its first dimension, as one packet.

    A Shuffle overlaps tiles only within a command. Each tensor must be whole beats, in and out.
    """

    def __init__(self, core: FixedShape) -> None:
        self._core = core
        super().__init__(core, inputs=payloads([core.i]), outputs=payloads([core.o]))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        for name, source, sink, shape in [
            ("join", self.i, core.i, core.input_shapes[0]),
            ("part", core.o, self.o, core.output_shape[1:]),
        ]:
            bare = bare_port(name, self.lanes, self.element_bits)
            regroup(m, source, bare)
            regroup(m, fixed_packets(m, name, bare, prod(shape)), sink)
        m.d.comb += self.status.eq(core.status)
        return m


def _repeated(places: list[int], tile_in: int, count: int) -> list[int]:
    return [n * tile_in + place for n in range(count) for place in places]


def _period(places: list[int], extents: list[int], lanes: int) -> tuple[list[int], int]:
    """Return the fewest whole rows of ``places`` that give the rest, and the step between them."""
    for inner in reversed(range(len(extents) + 1)):
        length = lcm(prod(extents[inner:]), lanes)
        steps = {later - place for place, later in zip(places, places[length:])}
        if len(steps) == 1 and min(steps) >= 0:
            return places[:length], min(steps)
    return places, 0


def _require_tile(tile_in: int, tile_out: int, grain: int, bits: int) -> None:
    most = min(MAX_TILE, MAX_TILE_BYTES * 8 // (grain * bits))
    if tile_in > most or tile_out >= 1 << TILE_BITS:
        raise ValueError(
            f"this move turns tiles of {tile_in * grain:,} elements into {tile_out * grain:,}; "
            f"at these widths a core holds at most {most * grain:,}, "
            f"and makes fewer than {grain << TILE_BITS:,} of them"
        )
