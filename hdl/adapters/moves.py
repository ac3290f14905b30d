# amaranth: UnusedElaboratable=no
"""Transpose, pad and upsample, for one shape."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from operator import index
from typing import Any

from amaranth import Const, Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import LANES, MAX_TENSOR_BYTES, require_choice
from ...abi.shuffle import TILE_BITS
from ..parts.fifo import Fifo
from ..parts.guard import PacketGuard
from ..parts.layouts import ELEMENT_WIDTHS, STATUS, beat
from ..parts.stage import assign
from ..units.concat import Concat
from .chain import ChainStage, add_chain
from .fixed import checked_shape, describe_job
from .folding import fold
from .jobs import Shape
from .lines import LineBuffer, RowOrder
from .tiles import Dimension, rearranged
from .wrapper import pass_through


class FixedMove(wiring.Component, ABC):
    """Turn each packet on ``i`` into one on ``o``. Shapes are in stream order.

    A short or long packet is padded or cut, and pulses ``status``. The dimensions from the first
    one that changes make a *tile*, which a Shuffle stores whole before any of it leaves.

    Throughput: a beat per clock on the busier side. If tiles do not give whole beats, tensors do
    not overlap: each takes as long again as its first tile needs to come in, and up to ``GAP``.
    """

    i: stream.Interface
    o: stream.Interface
    status: data.View

    GAP = 24

    def __init__(
        self, shape: Shape, result: Shape, lanes: int, element_bits: int, **arguments: Any
    ) -> None:
        require_choice("lanes", lanes, LANES)
        require_choice("element_bits", element_bits, ELEMENT_WIDTHS)
        if prod(result) > MAX_TENSOR_BYTES:
            raise ValueError(
                f"an output has at most {MAX_TENSOR_BYTES:,} elements; {result} has more"
            )
        self.lanes, self.element_bits, self.arguments = lanes, element_bits, arguments
        self.input_shapes, self.output_shapes, self.output_shape = [shape], [result], result
        beats = stream.Signature(beat(lanes, element_bits))
        super().__init__({"i": In(beats), "o": Out(beats), "status": Out(STATUS)})

    @abstractmethod
    def fold(self, *beats: int) -> list[ChainStage]:
        """Return cores that, one after another, do the move at ``beats`` in and out."""

    def elaborate(self, platform: Any) -> Module:
        stages, m = self.fold(self.lanes, self.lanes), Module()
        m.submodules.guard = guard = PacketGuard(lanes=self.lanes, element_bits=self.element_bits)
        m.submodules.queue = queue = Fifo(self.i.payload.shape())
        pass_through(m, self.i, guard.i)
        wiring.connect(m, guard.o, queue.i)
        m.d.comb += assign(guard.expect, valid=1, payload=prod(self.input_shapes[0]))
        bits = prod(self.output_shape) * self.element_bits
        status = add_chain(m, [queue.o], stages, [self.o], [bits])
        m.d.comb += self.status.eq(status | guard.status.as_value())
        return m


class Transpose(FixedMove):
    """``numpy.transpose(x, axes)``."""

    def __init__(
        self,
        shape: Sequence[int],
        /,
        *,
        axes: Sequence[int],
        lanes: int = 4,
        element_bits: int = 16,
    ) -> None:
        shape = checked_shape(shape)
        self._axes = [axis + len(shape) if axis < 0 else axis for axis in map(index, axes)]
        if sorted(self._axes) != [*range(len(shape))]:
            raise ValueError(f"axes must name each dimension of {shape} once, not be {list(axes)}")
        result = tuple(shape[axis] for axis in self._axes)
        super().__init__(shape, result, lanes, element_bits, axes=axes)

    def fold(self, *beats: int) -> list[ChainStage]:
        # A dimension of one element may go anywhere, and must not make the tile larger.
        shape = self.input_shapes[0]
        kept = [axis for axis, size in enumerate(shape) if size > 1]
        dimensions = [Dimension(kept.index(n), range(shape[n])) for n in self._axes if n in kept]
        return [rearranged(tuple(shape[n] for n in kept), dimensions, self.element_bits, beats)]


class Upsample(FixedMove):
    """Repeat each element, by a whole factor along each dimension."""

    def __init__(
        self,
        shape: Sequence[int],
        /,
        *,
        factors: Sequence[int],
        lanes: int = 4,
        element_bits: int = 16,
    ) -> None:
        shape, self._factors = checked_shape(shape), [*map(index, factors)]
        if len(self._factors) != len(shape) or min(self._factors) < 1:
            raise ValueError(
                f"factors must hold a number above zero for each dimension of {shape}, "
                f"not {self._factors}"
            )
        result = tuple(size * factor for size, factor in zip(shape, self._factors))
        super().__init__(shape, result, lanes, element_bits, factors=factors)

    def fold(self, *beats: int) -> list[ChainStage]:
        # Each repeat is a dimension of its own, of one input element: so a tile is a single row.
        shape = tuple(n for size in self.input_shapes[0] for n in (size, 1))
        if max(self._factors) >= 1 << TILE_BITS:
            raise ValueError(f"factors must stay below {1 << TILE_BITS:,}")
        dimensions = [Dimension(axis, range(size)) for axis, size in enumerate(shape)]
        for axis, factor in enumerate(self._factors):
            if factor > 1:
                dimensions[2 * axis + 1] = Dimension(2 * axis + 1, [0] * factor)
        return [rearranged(shape, dimensions, self.element_bits, beats)]


def _reflected(at: int, size: int) -> int:
    """Reflection walks up to the last position and down again, over and over."""
    period = max(2 * (size - 1), 1)
    return min(at % period, -at % period)


_BORDERS: dict[str, Callable[[int, int], int]] = {
    "edge": lambda at, size: min(max(at, 0), size - 1),
    "reflect": _reflected,
    "wrap": lambda at, size: at % size,
}


class Pad(FixedMove):
    """``numpy.pad``, with a (before, after) for each dimension. ``value`` is an element's bits.

    A constant border stores no tile: it is a Concat with constant inputs for each dimension.
    An edge or a reflection stores a few rows of each dimension.
    """

    def __init__(
        self,
        shape: Sequence[int],
        /,
        *,
        pad_width: Sequence[Sequence[int]],
        mode: str = "constant",
        value: int = 0,
        lanes: int = 4,
        element_bits: int = 16,
    ) -> None:
        shape, self._widths = checked_shape(shape), [[*map(index, pair)] for pair in pad_width]
        if [*map(len, self._widths)] != [2] * len(shape) or min(map(min, self._widths)) < 0:
            raise ValueError(
                f"pad_width must hold two numbers of 0 or more for each dimension of {shape}, "
                f"not {self._widths}"
            )
        require_choice("mode", mode, ["constant", *_BORDERS])
        if value and mode != "constant":
            raise ValueError(f"mode {mode!r} takes no value")
        result = tuple(size + sum(pair) for size, pair in zip(shape, self._widths))
        super().__init__(
            shape, result, lanes, element_bits, pad_width=self._widths, mode=mode, value=value
        )
        if not -(2 ** (element_bits - 1)) <= index(value) < 2**element_bits:
            raise ValueError(f"value {value} does not fit {element_bits} bits")

    def fold(self, *beats: int) -> list[ChainStage]:
        shape, mode = self.input_shapes[0], self.arguments["mode"]
        if mode == "constant" and shape != self.output_shape:
            return self._constant(*beats)
        dimensions = [self._border(axis, mode) for axis in range(len(shape))]
        bits = self.element_bits
        stages: list[ChainStage] = []
        # A Shuffle stores all that lies inside the outermost border. A line buffer needs only the
        # rows near it, so outer dimensions get one each for as long as that pays.
        for axis, extent in enumerate(self.output_shape):
            if extent == shape[axis]:
                continue
            rows = RowOrder(
                dimensions[axis].indices, shape[axis], prod(shape[axis + 1 :]), max(beats)
            )
            if not rows.suits_a_line_buffer:
                return [*stages, rearranged(shape, dimensions, bits, beats)]
            core = LineBuffer(rows, groups=prod(shape[:axis]), element_bits=bits)
            stages.append(ChainStage(core, [prod(shape) * bits]))
            shape = (*shape[:axis], extent, *shape[axis + 1 :])
            dimensions[axis] = Dimension(axis, range(extent))
        return stages or [rearranged(shape, dimensions, bits, beats)]

    def _border(self, axis: int, mode: str) -> Dimension:
        size, before = self.input_shapes[0][axis], self._widths[axis][0]
        extent = self.output_shape[axis]
        if extent == size:
            return Dimension(axis, range(size))
        if extent >= 1 << TILE_BITS:
            raise ValueError(
                f"in mode {mode!r}, a padded extent must stay below {1 << TILE_BITS:,}"
            )
        return Dimension(axis, [_BORDERS[mode](at - before, size) for at in range(extent)])

    def _constant(self, beat_in: int, beat_out: int) -> list[ChainStage]:
        shape, bits, stages = self.input_shapes[0], self.element_bits, []
        element = Const(self.arguments["value"] % (1 << bits), bits)
        for axis, (before, after) in reversed([*enumerate(self._widths)]):
            extents = [n for n in (before, shape[axis], after) if n]
            if len(extents) == 1:
                continue
            parts = [(*shape[:axis], n, *self.output_shape[axis + 1 :]) for n in extents]
            tensor = 1 if before else 0  # which of the Concat's inputs is not a border
            beats = [beat_out] * (len(parts) + 1)
            beats[tensor] = beat_in
            beat_in = beat_out
            (stage,) = fold(describe_job(Concat, parts, bits, {"axis": axis}), beats)
            constants = {k: element for k in range(len(parts)) if k != tensor}
            stages.append(stage._replace(constants=constants))
        return stages
