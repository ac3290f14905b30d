"""What there is to do, as plain data. Operators emit nodes; the planner makes steps of them.

Views may have any rank, and their axes any order. Within a node no two target elements coincide,
and none is also a source.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ...abi import CoreParameters
from .view import View

Counts = npt.NDArray[np.int64]
ViewMap = Callable[[View], View]


class Span(NamedTuple):
    """``length`` positions along an axis, ``step`` apart. With no ``start``, the fill value."""

    start: int | None
    length: int
    step: int = 1


Pick = tuple[Span, ...]
"""The source position for each position along one axis of a target, in order."""


@dataclass(frozen=True)
class Scaling:
    """An integer stands for a multiple of ``2 ** exponent``.

    A float becomes one by division, ``rounding``, adding ``zero_point`` and saturating.
    """

    exponent: int
    zero_point: int = 0
    rounding: str = "half_even"


@dataclass(frozen=True, eq=False)
class Tables:
    """A byte becomes ``entries[k, byte]``, where k is the position along ``axis``, or 0."""

    entries: npt.NDArray[np.generic]
    axis: int | None = None


@dataclass(frozen=True)
class Move:
    """``target[i, j, ...] = source[picks[0][i], picks[1][j], ...]``

    Both have one rank. With no ``picks``, and on an axis whose pick is None, they have one extent.
    An element is ``fill``, in the source's type, if any axis picks the fill value for it.
    Reflecting two of five at each end is ``(Span(2, 2, -1), Span(0, 5), Span(3, 2, -1))``.

    Elements change to the target's type by ``conversion``, or else by a cast. A move through
    tables has no picks.
    """

    source: View
    target: View
    picks: tuple[Pick | None, ...] = ()
    fill: bytes = b""
    conversion: Scaling | Tables | None = None

    @property
    def converts(self) -> bool:
        return self.conversion is not None or self.source.dtype != self.target.dtype

    @property
    def has_table_per_channel(self) -> bool:
        return isinstance(self.conversion, Tables) and self.conversion.axis is not None


@dataclass(frozen=True, eq=False)
class Node(ABC):
    """Every node also clears ``zeros``: aligned tensors' padding, as views of (rows, bytes)."""

    zeros: tuple[View, ...] = field(default=(), kw_only=True)

    @abstractmethod
    def views(self) -> tuple[list[View], list[View]]:
        """Return the operands and the results."""

    @abstractmethod
    def with_views(self, source: ViewMap, target: ViewMap) -> Node:
        """Return this node with the functions applied to its operands and to its results."""

    @property
    def sources(self) -> list[View]:
        """What it reads. Neither this nor :attr:`targets` lists an empty view."""
        return [view for view in self.views()[0] if view.size]

    @property
    def targets(self) -> list[View]:
        return [view for view in (*self.views()[1], *self.zeros) if view.size]


@dataclass(frozen=True)
class Copy(Node):
    """Do ``moves`` in any order. The planner joins those that interleave or share a source."""

    moves: tuple[Move, ...]

    def views(self) -> tuple[list[View], list[View]]:
        return [move.source for move in self.moves], [move.target for move in self.moves]

    def with_views(self, source: ViewMap, target: ViewMap) -> Node:
        moves = (replace(m, source=source(m.source), target=target(m.target)) for m in self.moves)
        return replace(self, moves=tuple(moves))


@dataclass(frozen=True)
class Mask(Node):
    """``target = op(x, y)``. The views have one shape; a number ``y`` is exact in x's type."""

    op: str
    x: View
    y: View | float | None
    target: View

    def views(self) -> tuple[list[View], list[View]]:
        return [each for each in (self.x, self.y) if isinstance(each, View)], [self.target]

    def with_views(self, source: ViewMap, target: ViewMap) -> Node:
        y = source(self.y) if isinstance(self.y, View) else self.y
        return replace(self, x=source(self.x), y=y, target=target(self.target))


@dataclass(frozen=True, eq=False)
class _OneToOne(Node):
    source: View
    target: View

    def views(self) -> tuple[list[View], list[View]]:
        return [self.source], [self.target]

    def with_views(self, source: ViewMap, target: ViewMap) -> Node:
        return replace(self, source=source(self.source), target=target(self.target))


@dataclass(frozen=True, eq=False)
class Expand(_OneToOne):
    """Write sequence n of ``source``, ``lengths[n]`` positions of axis 0, ``repeats[n]`` times."""

    lengths: Counts
    repeats: Counts


@dataclass(frozen=True, eq=False)
class Stream(_OneToOne):
    """Send ``source`` through a user's ``core`` into ``target``, both in logical order.

    A core may have state, so a stream is never dropped, repeated, cut or moved past another.
    """

    core: CoreParameters
