"""Calls on given shapes, for the selftest, the demo and the benchmark to run and to check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from ...golden.rules.arguments import Array, Shape
from ..device import Device
from ..errors import DeviceError
from ..operators import Form, Op, Operand
from ..operators.calls import CALLS
from ..runtime.tensor import Tensor


class WrongResult(DeviceError):
    """The device's bytes are not numpy's."""


@dataclass(frozen=True, eq=False)
class Workload:
    """``device.<call>`` on tensors of ``shapes``, with the other ``arguments`` by name.

    The driver does not import the golden models, so methods that need them are given them.
    """

    name: str
    call: str
    shapes: Sequence[Shape]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    dtype: str = "float16"
    channels_last: bool = False
    aligned: bool = False
    lod: Sequence[Sequence[int]] | None = None
    network: str | None = None

    def describe_inputs(self) -> str:
        shapes = [f"[{','.join(map(str, shape))}]" for shape in self.shapes]
        alike = len(shapes) > 1 and len(set(shapes)) == 1
        return f"{len(shapes)} x {shapes[0]}" if alike else " ".join(shapes)

    def arrays(self) -> list[Array]:
        """Return seeded inputs of any bit pattern, half of them zero so that truth values vary."""
        rng = np.random.default_rng(0)
        itemsize = np.dtype(self.dtype).itemsize
        arrays = []
        for shape in self.shapes:
            kept = rng.integers(2, size=shape, dtype=np.uint8)
            bits = np.frombuffer(rng.bytes(kept.size * itemsize), f"u{itemsize}").reshape(shape)
            arrays.append((kept if self.dtype == "bool" else bits * kept).view(self.dtype))
        return arrays

    def operands(self) -> list[Operand]:
        """Return the inputs without memory, for planning."""
        forms = (Form(shape, np.dtype(self.dtype), **self._layout) for shape in self.shapes)
        return [Operand.of(form, lod=self.lod) for form in forms]

    def tensors(self, device: Device) -> list[Tensor]:
        """Return the inputs, not yet written."""
        return [device.empty(x, self.dtype, lod=self.lod, **self._layout) for x in self.shapes]

    def keywords(self, inputs: Sequence[Any]) -> dict[str, Any]:
        """Return all of the call's arguments by name, with ``inputs`` as its operands."""
        names = CALLS[self.call].operand_fields
        operands = [inputs] if "inputs" in names else inputs  # As concat, it may take one list.
        return {**dict(zip(names, operands)), **self.arguments}

    def op(self, inputs: Sequence[Any]) -> Op:
        return CALLS[self.call](**self.keywords(inputs))

    def expected(self, golden: Any, arrays: Sequence[Array]) -> list[Array]:
        model, declaration = getattr(golden, self.call), CALLS[self.call]
        keywords = self.keywords(arrays)
        if declaration.plans_by_lod:
            return [model(**keywords, x_lod=self.lod)[0]]
        return model(**keywords) if declaration.many else [model(**keywords)]

    def run(self, device: Device, golden: Any) -> int:
        """Return the engine's count of cycles, having checked its bytes against numpy's."""
        arrays, tensors = self.arrays(), self.tensors(device)
        for tensor, array in zip(tensors, arrays):
            tensor.write(array)
        op = self.op(tensors)
        result = device.run(op)
        results = [each.numpy() for each in (result if op.many else [result])]
        require_same(self.name, results, self.expected(golden, arrays))
        return device.stats.cycles

    @property
    def _layout(self) -> dict[str, Any]:
        return {"channels_last": self.channels_last, "aligned": self.aligned}


def are_same(results: Sequence[Array], expected: Sequence[Array]) -> bool:
    def contents(arrays: Sequence[Array]) -> object:
        return [(array.shape, array.dtype, array.tobytes()) for array in arrays]

    return contents(results) == contents(expected)


def require_same(name: str, results: Sequence[Array], expected: Sequence[Array]) -> None:
    if not are_same(results, expected):
        raise WrongResult(f"{name}: the device's result differs from numpy's")


def lod_of(counts: Sequence[int]) -> list[list[int]]:
    """Return the LoD of sequences of these lengths, or with these repeats."""
    return [[0, *accumulate(counts)]]


def samples(side: int) -> list[tuple[str | None, Workload]]:
    """Return workloads on images of ``side`` pixels a side, each after the unit that it is for.

    None stands for a workload that needs no unit.
    """
    pixels, square = side * side, (side, side)
    window = {"offsets": (1, 1, 0), "shape": (-1, -1, 3)}
    repeats = {"y_lod": lod_of([n % 4 + 1 for n in range(pixels // 4)])}
    # fmt: off
    return [
        (None, Workload("concat, 64+64 channels", "concat", [(pixels // 32, 64)] * 2, {"axis": 1})),
        ("concat", Workload("concat, 3+1 channels", "concat", [(*square, 3), (*square, 1)],
                            {"axis": 2})),
        ("crop", Workload("crop, 3 of 4 channels", "crop", [(*square, 4)], window)),
        ("logical", Workload("logical_and", "logical_and", [(side, 2 * side)] * 2)),
        ("sequence_expand", Workload("sequence_expand", "sequence_expand", [(pixels // 4, 8)],
                                     repeats)),
        ("shuffle", Workload("transpose, to planes", "transpose", [(*square, 3)],
                             {"axes": (2, 0, 1)})),
        ("convert", Workload("quantize", "quantize", [(*square, 4)], {"scale": 2**-4})),
        ("compare", Workload("less_than, int32", "less_than", [square] * 2, dtype="int32")),
        ("fixed_point", Workload("dequantize, int16", "dequantize", [(*square, 4)],
                                 {"scale": 2**-10}, dtype="int16")),
    ]
    # fmt: on
