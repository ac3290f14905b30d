"""Where the bytes of a tile lie, and how tiles cover an axis."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, prod
from typing import NamedTuple

from ....abi.descriptors import Loop, Pattern
from .. import costs

Tile = tuple[int, ...]
"""An extent along each axis that the walks share."""


class Walk(NamedTuple):
    """Where the bytes of one source or target lie: runs of ``length``, repeated along axes.

    The ``inner`` axes, as (extent, stride), are this walk's own, and every tile holds them whole.
    The axes that all walks share are cut into tiles; ``strides`` are this walk's along those.
    """

    address: int
    length: int
    inner: tuple[tuple[int, int], ...]
    strides: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        """The bytes at one position of the shared axes."""
        return self.length * prod(extent for extent, _ in self.inner)


class TileProblem(NamedTuple):
    """All that the choice of a tile depends on. The sizes are an element's bytes on each side."""

    extents: tuple[int, ...]
    sources: tuple[Walk, ...]
    targets: tuple[Walk, ...]
    source_size: int
    target_size: int
    port: costs.Port

    @property
    def word(self) -> int:
        return self.port.word

    def before_conversion(self, written: int) -> int:
        """Return the bytes that leave Shuffle for ``written`` bytes of the target."""
        return written // self.target_size * self.source_size


class Cover(NamedTuple):
    """``regular`` tiles along an axis, ``pitch`` apart. If ``ragged``, one more ends with the axis.

    Tiles may overlap, and then write some elements twice. So all are alike and share one table.
    Tiles of 4 cover 10 elements at a pitch of 3, from 0, 3 and 6; and 11 from 0 and 4, and then 7.
    """

    regular: int
    pitch: int
    ragged: bool = False

    @classmethod
    def of(cls, extent: int, length: int) -> Cover:
        tiles, last_start = ceil(extent / length), extent - length
        if tiles == 1:
            return cls(1, last_start)
        if last_start % (tiles - 1) == 0:
            return cls(tiles, last_start // (tiles - 1))
        return cls(tiles - 1, length, ragged=True)

    @property
    def tiles(self) -> int:
        return self.regular + 1 if self.ragged else self.regular

    def steps(self, most: int) -> int:
        """Return the steps that hold ``most`` tiles each. A ragged tile needs one of its own."""
        steps = ceil(self.regular / most)
        return steps + 1 if self.ragged else steps


class Footprint(NamedTuple):
    """The ``pattern`` that visits the first tile of a walk, from its lowest byte on.

    Among the bytes in that order, the shared axis k has the stride ``packed_strides[k]``.
    """

    pattern: Pattern
    packed_strides: tuple[int, ...]

    @classmethod
    def of(cls, walk: Walk, tile: Tile, *, reading_word: int | None = None) -> Footprint:
        """With ``reading_word``, read through every gap that is cheaper to read than to jump."""
        axes = [*zip(tile, walk.strides), *walk.inner]
        moving = [k for k, (extent, stride) in enumerate(axes) if extent > 1 and stride]
        address, length, nbytes = walk.address, walk.length, walk.length
        loops: list[tuple[int, int]] = []
        packed = [0] * len(axes)
        for k in sorted(moving, key=lambda k: abs(axes[k][1])):
            extent, signed_stride = axes[k]
            stride = abs(signed_stride)
            if not loops and _extends_run(length, stride, reading_word):
                packed[k] = stride
                length += (extent - 1) * stride
                nbytes = length
            else:
                packed[k] = nbytes
                nbytes *= extent
                loops.append((extent, stride))
            if signed_stride < 0:
                address -= stride * (extent - 1)
                packed[k] = -packed[k]
        return cls(Pattern(address, length, merged_loops(loops)), tuple(packed[: len(tile)]))


def merged_loops(loops: Sequence[tuple[int, int]]) -> tuple[Loop, ...]:
    """Return the fewest loops for each (count, stride). The run stays as it is."""
    merged: list[Loop] = []
    for count, stride in loops:
        if merged and stride == merged[-1].count * merged[-1].stride:
            merged[-1] = Loop(merged[-1].count * count, merged[-1].stride)
        elif count > 1:
            merged.append(Loop(count, stride))
    return tuple(merged)


def _extends_run(length: int, stride: int, reading_word: int | None) -> bool:
    if stride == length:
        return True
    if reading_word is None:
        return False
    is_faster_than_a_burst = stride <= costs.BURST_CLOCKS * reading_word
    gap = stride - length
    return is_faster_than_a_burst or gap < reading_word
