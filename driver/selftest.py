"""Check a device's results, byte for byte."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ..golden.shapes import Array
from .device import Device
from .errors import DeviceError
from .pe import Program
from .pes import ConcatPE, CropPE

__all__ = ["Verdict", "check_operators"]

SPECIAL_FLOAT16 = [0x0000, 0x8000, 0x0001, 0x8001, 0x3C00, 0x7C00, 0xFC00, 0x7E00, 0xFD7E]
"""Zeros, subnormals, one, infinities and NaNs."""


@dataclass(frozen=True)
class Verdict:
    """A check that needs a unit which the engine lacks is ``skipped``."""

    name: str
    skipped: bool = False
    problem: str | None = None


@dataclass(frozen=True)
class _Check:
    name: str
    units: tuple[str, ...]
    run: Callable[[], list[tuple[Any, Array]]]
    """Returns pairs of a result and what it should be."""


def check_operators(device: Device, golden: Any) -> Iterator[Verdict]:
    """Run every operator on small, awkward tensors. ``golden`` has the models to compare with."""
    for check in _Checks(device, golden).all():
        if not set(check.units) <= set(device.parameters.operators):
            yield Verdict(check.name, skipped=True)
            continue
        try:
            problems = [_difference(np.asarray(got), expected) for got, expected in check.run()]
        except DeviceError as error:
            problems = [str(error)]
            if error.fault is None:  # Not the engine's report: no later check can work either.
                raise
        yield Verdict(check.name, problem=next(filter(None, problems), None))


def _difference(got: Array, expected: Array) -> str | None:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"the result is {got.dtype} {got.shape}, not {expected.dtype} {expected.shape}"
    ours, theirs = (np.frombuffer(each.tobytes(), np.uint8) for each in (got, expected))
    wrong = np.flatnonzero(ours != theirs)
    if not len(wrong):
        return None
    return (
        f"{len(wrong):,} of {len(ours):,} bytes differ; byte {wrong[0]:,} is "
        f"{ours[wrong[0]]:#04x}, not {theirs[wrong[0]]:#04x}"
    )


class _Checks:
    def __init__(self, device: Device, golden: Any) -> None:
        self.device, self.golden, self.rng = device, golden, np.random.default_rng(0)

    def all(self) -> Iterator[_Check]:
        yield _Check("concat", ("concat",), self.concat)
        yield _Check("concat, aligned rows", ("concat",), self.aligned)
        yield _Check("crop", ("crop",), self.crop)
        yield _Check("split", ("crop",), self.split)
        yield _Check("slice", ("crop",), self.slice)
        yield _Check("sequence_expand", ("sequence_expand",), self.sequence_expand)
        for op in LOGICAL_TABLES:
            yield _Check(f"logical_{op}", ("logical",), partial(self.mask, f"logical_{op}"))
        for op in COMPARE_TABLES:
            yield _Check(op, ("logical",), partial(self.mask, op))
        yield _Check("a program, run twice", ("concat", "crop"), self.program)

    def array(self, *shape: int, dtype: Any = np.float16) -> Array:
        """Return random bits. In float16, half of the elements are special values."""
        size = int(np.prod(shape))
        array = np.frombuffer(self.rng.bytes(size * np.dtype(dtype).itemsize), dtype).copy()
        if dtype is np.float16:
            special = self.rng.random(size) < 0.5
            array.view(np.uint16)[special] = self.rng.choice(SPECIAL_FLOAT16, size)[special]
        return array.reshape(shape)

    def both(self, method: str, *arguments: Any, **options: Any) -> tuple[Any, Any]:
        device, golden = (getattr(each, method) for each in (self.device, self.golden))
        return device(*arguments, **options), golden(*arguments, **options)

    def concat(self, aligned: bool = False) -> list[tuple[Any, Array]]:
        images = [self.array(1, channels, 5, 7) for channels in (3, 1)]
        tensors = [self.device.tensor(x, channels_last=True, aligned=aligned) for x in images]
        pairs = [(self.device.concat(tensors, 1), self.golden.concat(images, 1))]
        if not aligned:
            many = [self.array(3, n, dtype=np.int8) for n in range(1, 10)]
            pairs.append(self.both("concat", many, -1))
        return pairs

    def aligned(self) -> list[tuple[Any, Array]]:
        return self.concat(aligned=True)

    def crop(self) -> list[tuple[Any, Array]]:
        return [
            self.both("crop", self.array(2, 6, 7, 3), [0, 1, 2, 1], [2, 4, -1, 2]),
            self.both("crop", self.array(3, 40, dtype=np.int64), [1, 3], [2, 33]),
        ]

    def split(self) -> list[tuple[Any, Array]]:
        return list(zip(*self.both("split", self.array(9, 8), [3, -1, 1], 1)))

    def slice(self) -> list[tuple[Any, Array]]:
        return [self.both("slice", self.array(8, 10, 3), [0, 1], [1, 0], [8, -1], [2, 2])]

    def sequence_expand(self) -> list[tuple[Any, Array]]:
        x, x_lod, y_lod = self.array(6, 5), [[0, 2, 3, 6]], [[0, 2, 2, 5]]
        result = self.device.sequence_expand(self.device.tensor(x, lod=x_lod), y_lod)
        return [(result, self.golden.sequence_expand(x, y_lod, x_lod=x_lod)[0])]

    def mask(self, method: str) -> list[tuple[Any, Array]]:
        x, y = self.array(3, 21), self.array(3, 21)
        if method == "logical_not":
            return [self.both(method, x), self.both(method, x, dtype=np.float16)]
        return [self.both(method, x, y), self.both(method, x, y[:1], dtype=np.float16)]

    def program(self) -> list[tuple[Any, Array]]:
        """New data in the same buffers shows whether the caches are kept in step."""
        x, offsets, shape = self.device.empty((12, 10), np.float16), [2, 1], [9, 6]
        crop = CropPE(self.device, input=x, offsets=offsets, shape=shape)
        crop.init()
        concat = ConcatPE(self.device, inputs=[crop.param.output] * 2, axis=1)
        program = Program(self.device, [crop, concat])
        program.apply()
        pairs = []
        for frame in self.array(2, 12, 10):
            x.write(frame)
            program.dispatch()
            expected = self.golden.concat([self.golden.crop(frame, offsets, shape)] * 2, 1)
            pairs.append((np.asarray(concat.param.output), expected))
        return pairs
