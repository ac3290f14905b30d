"""What there is to do, as plain data. Operators and models emit nodes; the planner makes steps.

Views may have any rank, and their axes any order. Within a node no two target elements coincide,
and none is also a source. Every node writes zeros to each of its ``zeros``: the padding of an
aligned tensor, as a uint8 view of (rows, bytes).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from .view import View

Counts = npt.NDArray[np.int64]


class Span(NamedTuple):
    """``length`` positions along an axis, ``step`` apart. With no ``start``, the fill value."""

    start: int | None
    length: int
    step: int = 1


Pick = tuple[Span, ...]
"""The source position for each position along one axis of a target, in order."""


@dataclass(frozen=True)
class Move:
    """``target[i, j, ...] = source[picks[0][i], picks[1][j], ...]``

    Both have one rank. With no ``picks``, and on an axis whose pick is None, they have one extent.
    An element is ``fill``, in the source's type, if any axis picks the fill value for it.
    Reflecting two of five at each end is ``(Span(2, 2, -1), Span(0, 5), Span(3, 2, -1))``.
    """

    source: View
    target: View
    picks: tuple[Pick | None, ...] = ()
    fill: bytes = b""


@dataclass(frozen=True)
class Quantization:
    """Divide by ``2 ** exponent``, round, add ``zero_point`` and saturate."""

    exponent: int
    zero_point: int
    rounding: str


@dataclass(frozen=True)
class Copy:
    """Do ``moves`` in any order, converting where a target's type is not its source's.

    The planner joins moves that interleave in one target, or that share a source.
    """

    moves: tuple[Move, ...]
    quantization: Quantization | None = None
    zeros: tuple[View, ...] = ()


@dataclass(frozen=True, eq=False)
class Lookup:
    """``target = tables[k, source's byte]``, where k is the position along ``axis``, or 0.

    ``tables`` has the target's type and rows of 256, indexed by the unsigned byte.
    """

    source: View
    target: View
    tables: npt.NDArray[np.generic]
    axis: int | None = None
    zeros: tuple[View, ...] = ()


@dataclass(frozen=True)
class Mask:
    """``target = op(x, y)``. The views have one shape; a number ``y`` is exact in x's type."""

    op: str
    x: View
    y: View | float | None
    target: View
    zeros: tuple[View, ...] = ()


@dataclass(frozen=True, eq=False)
class Expand:
    """Write sequence n of ``source``, ``lengths[n]`` positions of axis 0, ``repeats[n]`` times."""

    source: View
    target: View
    lengths: Counts
    repeats: Counts
    zeros: tuple[View, ...] = ()


Node = Copy | Lookup | Mask | Expand
