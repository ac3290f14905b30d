"""A workload: one operator on given shapes, with its numpy result and its bound."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import accumulate, repeat
from math import prod
from typing import Any

import numpy as np
import numpy.typing as npt

from ... import golden
from ...driver import Device, DeviceError, Tensor
from .bounds import Bus, TensorLayout

Array = npt.NDArray[Any]
Shape = tuple[int, ...]


class WrongResult(DeviceError):
    """The device's bytes are not numpy's."""


@dataclass(frozen=True)
class Workload(ABC):
    name: str
    shapes: Sequence[Shape]
    _: KW_ONLY
    dtype: str = "float16"
    channels_last: bool = False
    aligned: bool = False
    network: str | None = None
    peers: Mapping[str, int | None] = field(default_factory=dict)
    """Cycles that other DMA cores take on the default memory; ``None`` where one hangs."""

    @property
    @abstractmethod
    def operator(self) -> str:
        """The name that ``Device`` and ``golden`` share."""

    @abstractmethod
    def bound(self, bus: Bus) -> int:
        """Return the larger of the cycles for reading what is needed and for writing."""

    @abstractmethod
    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]: ...

    def describe_inputs(self) -> str:
        shapes = [f"[{','.join(map(str, shape))}]" for shape in self.shapes]
        alike = len(shapes) > 1 and len(set(shapes)) == 1
        return f"{len(shapes)} x {shapes[0]}" if alike else " ".join(shapes)

    def arrays(self) -> list[Array]:
        """Return seeded inputs of any bit pattern, half of them zero so that truth values vary."""
        rng, size = np.random.default_rng(0), np.dtype(self.dtype).itemsize
        arrays = []
        for shape in self.shapes:
            kept = rng.integers(2, size=shape, dtype=np.uint8)
            bits = np.frombuffer(rng.bytes(kept.size * size), f"u{size}").reshape(shape)
            arrays.append((kept if self.dtype == "bool" else bits * kept).view(self.dtype))
        return arrays

    def run(self, device: Device) -> int:
        """Return the engine's count of cycles, having checked its bytes against numpy's."""
        arrays = self.arrays()
        result = getattr(device, self.operator)(*self._arguments(self._tensors(device, arrays)))
        outputs = [result] if isinstance(result, Tensor) else result
        require_same(self.name, outputs, self._expected(arrays))
        return device.stats.cycles

    def _tensors(self, device: Device, arrays: Sequence[Array], **options: Any) -> list[Tensor]:
        options |= {"channels_last": self.channels_last, "aligned": self.aligned}
        return [device.tensor(array, **options) for array in arrays]

    def _expected(self, arrays: Sequence[Array]) -> Sequence[Array]:
        result = getattr(golden, self.operator)(*self._arguments(arrays))
        return [result] if isinstance(result, np.ndarray) else result

    @property
    def _layout(self) -> TensorLayout:
        return TensorLayout(np.dtype(self.dtype).itemsize, self.channels_last, self.aligned)


def require_same(name: str, outputs: Sequence[Tensor], expected: Sequence[Array]) -> None:
    def contents(array: Array) -> object:
        return array.shape, array.dtype, array.tobytes()

    if [contents(output.numpy()) for output in outputs] != list(map(contents, expected)):
        raise WrongResult(f"{name}: the device's result differs from numpy's")


def _with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


@dataclass(frozen=True)
class Concat(Workload):
    axis: int
    operator = "concat"

    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return inputs, self.axis

    def bound(self, bus: Bus) -> int:
        joined = _with_extent(self.shapes[0], self.axis, sum(s[self.axis] for s in self.shapes))
        reads = sum(self._layout.read_cycles(shape, bus) for shape in self.shapes)
        return max(reads, self._layout.write_cycles(joined, bus))


@dataclass(frozen=True)
class Split(Workload):
    sections: Sequence[int]
    axis: int
    operator = "split"

    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return inputs[0], self.sections, self.axis

    def bound(self, bus: Bus) -> int:
        parts = [_with_extent(self.shapes[0], self.axis, extent) for extent in self.sections]
        writes = sum(self._layout.write_cycles(part, bus) for part in parts)
        return max(self._layout.read_cycles(self.shapes[0], bus), writes)


@dataclass(frozen=True)
class _Selection(Workload):
    @abstractmethod
    def _ranges(self) -> list[range]: ...

    def bound(self, bus: Bus) -> int:
        reads = self._layout.read_cycles(self.shapes[0], bus, self._ranges())
        return max(reads, self._layout.write_cycles(list(map(len, self._ranges())), bus))


@dataclass(frozen=True)
class Crop(_Selection):
    offsets: Shape
    shape: Shape
    operator = "crop"

    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return inputs[0], self.offsets, self.shape

    def _ranges(self) -> list[range]:
        return [range(start, start + extent) for start, extent in zip(self.offsets, self.shape)]


@dataclass(frozen=True)
class Slice(_Selection):
    """From ``starts`` to the end of every dimension."""

    starts: Shape
    steps: Shape
    operator = "slice"

    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return inputs[0], list(range(len(self.starts))), self.starts, self.shapes[0], self.steps

    def _ranges(self) -> list[range]:
        return list(map(range, self.starts, self.shapes[0], self.steps))


@dataclass(frozen=True)
class Logical(Workload):
    """A logical operator or a comparison, whose second operand may be a ``scalar``."""

    op: str
    scalar: float | None = None

    @property
    def operator(self) -> str:
        return self.op

    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(inputs) if self.scalar is None else (*inputs, self.scalar)

    def bound(self, bus: Bus) -> int:
        """A broadcast operand counts as if it were expanded."""
        elements = prod(np.broadcast_shapes(*self.shapes))
        return len(self.shapes) * bus.words(elements * self._layout.itemsize)


@dataclass(frozen=True)
class SequenceExpand(Workload):
    """Sequence n has ``rows[n]`` rows; without ``rows`` there is no LoD, and it has one."""

    repeats: Sequence[int]
    rows: Sequence[int] = ()
    operator = "sequence_expand"

    def _arguments(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return inputs[0], [[0, *accumulate(self.repeats)]]

    @property
    def _lod(self) -> list[list[int]] | None:
        return [[0, *accumulate(self.rows)]] if self.rows else None

    def _tensors(self, device: Device, arrays: Sequence[Array], **options: Any) -> list[Tensor]:
        return super()._tensors(device, arrays, lod=self._lod)

    def _expected(self, arrays: Sequence[Array]) -> Sequence[Array]:
        x, y_lod = self._arguments(arrays)
        return [golden.sequence_expand(x, y_lod, x_lod=self._lod)[0]]

    def bound(self, bus: Bus) -> int:
        """Each copy, and each dropped sequence, counts in whole words."""
        row_bytes = prod(self.shapes[0][1:]) * self._layout.itemsize
        sequences = zip(self.rows or repeat(1), self.repeats)
        return sum(bus.words(rows * row_bytes) * max(copies, 1) for rows, copies in sequences)
