"""Comparisons for Logical, with their results from Python's own numbers."""

import numpy as np

from streampe.abi import logical_command
from streampe.sim import UnitJob
from support.relations import RELATIONS

TYPES = ["i1", "u1", "i2", "u2", "f2", "i4", "u4", "f4", "i8", "u8", "f8"]


def extremes(dtype):
    """Return the ends of a type's range and their neighbours, zeros, and NaNs of every lane."""
    size = np.dtype(dtype).itemsize
    sign = 1 << 8 * size - 1
    bits = {0, 1, sign >> 4 * size, sign - 2, sign - 1}
    if np.dtype(dtype).kind == "f":
        infinity = int(np.array(np.inf, dtype).view(f"u{size}"))
        bits = {0, 1, infinity - 1, infinity, infinity | (infinity & -infinity) >> 1}
        bits |= {infinity | 1 << at for at in range(0, 8 * size - 15, 16)}
    return np.array(sorted(bits | {each | sign for each in bits}), f"u{size}").view(dtype)


def case(lanes, op, x, y):
    """Return a job and its results. y is an array, shorter than x if held, or a number."""
    streamed = isinstance(y, np.ndarray)
    hold = x.size // y.size if streamed else 1
    command = logical_command(
        str(op),
        x.shape,
        scalar=None if streamed else y,
        hold=hold,
        element_bytes=x.itemsize,
        floating=x.dtype.kind == "f",
        signed=x.dtype.kind == "i",
        mask=False,
        lanes=lanes,
    )
    others = np.repeat(y, hold).tolist() if streamed else [y] * x.size
    return UnitJob(command, x, y if streamed else None), list(
        map(RELATIONS[op], x.tolist(), others)
    )
