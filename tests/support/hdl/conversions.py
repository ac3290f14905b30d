"""Jobs for the Convert unit, with their right results."""

import numpy as np

from streampe import golden
from streampe.abi import convert_command
from streampe.abi.conversions import ROUNDINGS
from streampe.sim import UnitJob
from support.hdl.patterns import any_bits

FLOATS, BYTES = ("float32", "float16"), ("int8", "uint8")
WIDE_INTEGERS = ("int16", "uint16", "int32", "uint32")
PAIRS = [
    FLOATS,
    FLOATS[::-1],
    *((a, b) for a in (*BYTES, *WIDE_INTEGERS) for b in FLOATS),
    *((a, b) for a in FLOATS for b in (*BYTES, "int16")),
]


def case(x, target, **options):
    job = UnitJob(convert_command(x.shape, x.dtype.name, target, **options), x)
    scale = 2.0 ** options.pop("exponent", 0)
    if x.dtype.name in FLOATS and target not in FLOATS:
        return job, golden.quantize(x, scale, dtype=target, **options)
    if x.dtype.name not in FLOATS and target in FLOATS:
        return job, golden.dequantize(x, scale, dtype=target)
    return job, golden.convert(x, target)


def random_case(rng, source, target, count):
    """Half the floats are any bits; the others lie in the target's range, many of them on ties.

    Integers have every length.
    """
    x, options, exponent = any_bits(rng, count, source).copy(), {}, int(rng.integers(-26, 6))
    if source in FLOATS:
        near, reach = rng.random(count) < 0.5, 140_000 if target == "int16" else 1100
        with np.errstate(over="ignore"):
            x[near] = np.ldexp(rng.integers(-reach, reach, near.sum()), exponent - 2)
        if target not in FLOATS:
            options = {"exponent": exponent, "rounding": str(rng.choice(ROUNDINGS))}
        if target in BYTES:
            options["zero_point"] = int(any_bits(rng, 1, target)[0])
    elif target in FLOATS:
        x >>= rng.integers(0, 8 * x.itemsize, count).astype(source)
        options = {"exponent": exponent}
    return case(x, target, **options)
