"""Random arguments, from which each operator makes up its examples."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ...abi import MAX_RANK
from ...golden.rules.arguments import Array

T = TypeVar("T")

DTYPES = ("bool", "int8", "uint8", "int16", "float32", "int32", "int64", "float64")

SPECIAL_FLOAT16 = (0x0000, 0x8000, 0x0001, 0x8001, 0x3C00, 0x7C00, 0xFC00, 0x7E00, 0xFD7E)
"""Zeros, subnormals, one, infinities and NaNs."""


class Draw:
    """Choices that follow from ``seed``, with awkward values favoured.

    A shape has at most about ``size`` elements, and each extent is 0 with the chance ``empty``.
    """

    def __init__(self, seed: int, size: int = 1500, empty: float = 0.02) -> None:
        self.rng, self.size, self.empty = np.random.default_rng(seed), size, empty
        self.dtype = self.pick([*DTYPES, *["float16"] * 4, "int8"])
        """The type of arrays, unless another is asked for."""

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.number(0, len(choices) - 1)]

    def number(self, low: int, high: int) -> int:
        """Return an integer from ``low`` to ``high``, both included."""
        return int(self.rng.integers(low, high + 1))

    def axis(self, rank: int) -> int:
        return self.number(-rank, rank - 1)

    def permutation(self, count: int) -> list[int]:
        return [int(at) for at in self.rng.permutation(count)]

    def shape(self, ranks: range = range(1, MAX_RANK + 1), growth: int = 1) -> list[int]:
        """Return a shape, smaller if the result is to be ``growth`` times as large."""
        rank = 4 if 4 in ranks and self.chance(0.4) else self.pick(ranks)
        shape = [
            0 if self.chance(self.empty) else self.number(1, self.pick([2, 5, 5, 20, 90]))
            for _ in range(rank)
        ]
        while prod(max(extent, 1) for extent in shape) > max(self.size // growth, 1):
            shape[shape.index(max(shape))] //= 2
        return shape

    def factors(self, shape: Sequence[int]) -> list[int]:
        """Return a small factor for each extent, such that the result stays small."""
        factors = [1] * len(shape)
        for at in self.permutation(len(shape)):
            if prod(shape) * prod(factors) <= self.size:
                factors[at] = self.pick([1, 1, 2, 2, 3, 5])
        return factors

    def array(self, shape: Sequence[int] | None = None, dtype: DTypeLike | None = None) -> Array:
        """Return random bits. A third of the elements are 0, the sign bit, or special float16s."""
        extents = tuple(self.shape() if shape is None else shape)
        kind: np.dtype[Any] = np.dtype(self.dtype if dtype is None else dtype)
        if kind.kind == "b":
            return np.asarray(self.rng.random(extents) < 0.5)
        unsigned = np.dtype(f"u{kind.itemsize}")
        bits = np.frombuffer(self.rng.bytes(prod(extents) * kind.itemsize), unsigned)
        sign_bit = 1 << (8 * kind.itemsize - 1)
        special = SPECIAL_FLOAT16 if kind == np.float16 else (0, sign_bit)
        awkward = self.rng.choice(np.array(special, unsigned), bits.size)
        mixed = np.where(self.rng.random(bits.size) < 1 / 3, awkward, bits)
        return mixed.view(kind).reshape(extents)
