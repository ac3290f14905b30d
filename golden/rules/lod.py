"""Levels of detail: how the rows of a tensor are grouped into sequences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import numpy.typing as npt

from .arguments import (
    MAX_LIST,
    Array,
    Integers,
    Shape,
    integer,
    integers,
    is_list,
    require_rank,
    show,
)

Lod = list[list[int]]
LodLike = Sequence[Integers] | Array

MAX_LOD_OFFSET = (1 << 31) - 1
"""Every offset fits the index type of a 32-bit host."""


def check_lod(name: str, lod: LodLike | None, rows: int | None = None) -> Lod:
    """Return a copy of ``lod`` as lists. With ``rows``, its last level must end there."""
    if lod is None:
        return []
    if not is_list(lod) or not all(map(is_list, lod)):
        raise TypeError(f"{name} must be a list of levels, like [[0, 2, 5]], not {show(lod)}")
    levels = [list(integers(f"{name}[{k}]", level)) for k, level in enumerate(lod)]
    for k, level in enumerate(levels):
        if level[:1] != [0]:
            raise ValueError(f"{name}[{k}] must list offsets that start at 0, not {show(level)}")
        if level != sorted(level):
            high, low = next((a, b) for a, b in pairwise(level) if a > b)
            raise ValueError(f"{name}[{k}] must never decrease, but {low} follows {high}")
        _require_offset(f"{name}[{k}]", level[-1])
    if levels and rows is not None and levels[-1][-1] != rows:
        raise ValueError(f"{name} must end at the number of rows, {rows}, not at {levels[-1][-1]}")
    return levels


def concat_lod(lods: Sequence[Sequence[Sequence[int]]], axis: int) -> Lod:
    """Return the LoD of a concat along dimension ``axis``, given each input's."""
    if axis != 0 or not all(lods):
        return [list(level) for level in lods[0]]
    for k, lod in enumerate(lods):
        if len(lod) != len(lods[0]):
            raise ValueError(
                f"the lod of inputs[{k}] has {len(lod)} levels, "
                f"but that of inputs[0] has {len(lods[0])}"
            )
    merged: Lod = [[0] for _ in lods[0]]
    for k, (level, parts) in enumerate(zip(merged, zip(*lods))):
        _require_offset(f"level {k} of the merged lod", sum(offsets[-1] for offsets in parts))
        sequences = sum(len(offsets) - 1 for offsets in parts)
        if sequences + 1 > MAX_LIST:
            raise ValueError(f"the merged lod is too long; the limit of a list is {MAX_LIST:,}")
        for offsets in parts:
            base = level[-1]
            level += [base + offset for offset in offsets[1:]]
    return merged


@dataclass(frozen=True)
class Expansion:
    """What sequence_expand writes: ``repeats[i]`` copies of sequence i, of ``lengths[i]`` rows."""

    lengths: npt.NDArray[np.int64]
    repeats: npt.NDArray[np.int64]
    shape: Shape
    has_lod: bool

    def lod(self) -> Lod:
        """Return the result's LoD: an entry for each copy, if the input had a LoD."""
        if not self.has_lod:
            return []
        copies = np.repeat(self.lengths, self.repeats.astype(np.intp))
        return [[0, *np.cumsum(copies).tolist()]]


def expansion(shape: Shape, y_lod: LodLike, ref_level: int, x_lod: LodLike | None) -> Expansion:
    """Check the arguments of sequence_expand, for an ``x`` of ``shape``."""
    require_rank("x", shape)
    if len(shape) < 2:
        raise ValueError(f"x must have rank 2 or more, not shape {shape}")
    x_levels = check_lod("the lod of x", x_lod, shape[0])
    if len(x_levels) > 1:
        raise ValueError(f"the lod of x must have at most one level, not {len(x_levels)}")
    y_levels = check_lod("y_lod", y_lod)
    if not y_levels:
        raise ValueError(f"y_lod must have at least one level, not {show(y_lod)}")
    level = integer("ref_level", ref_level)
    if not -1 <= level < len(y_levels):
        raise ValueError(
            f"ref_level must be -1 or a level of y_lod, 0 to {len(y_levels) - 1}, not {level}"
        )

    repeats = _lengths(y_levels[level])
    sequences = len(x_levels[0]) - 1 if x_levels else shape[0]
    if len(repeats) != sequences:
        raise ValueError(
            f"x has {sequences} sequences, but y_lod[{level}] has {len(repeats)}: "
            f"{show(y_levels[level])}"
        )
    lengths = _lengths(x_levels[0]) if x_levels else np.ones_like(repeats)
    rows = int(lengths @ repeats)
    return Expansion(lengths, repeats, (rows, *shape[1:]), has_lod=bool(x_levels))


def _require_offset(name: str, end: int) -> None:
    if end > MAX_LOD_OFFSET:
        raise ValueError(f"{name} ends at {end:,}; the limit of an offset is {MAX_LOD_OFFSET:,}")


def _lengths(offsets: list[int]) -> Array:
    return np.diff(np.array(offsets, np.int64))
