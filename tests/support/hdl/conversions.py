"""Jobs for the Convert unit, with their right results."""

import numpy as np

from streampe import golden
from streampe.abi import convert_command
from streampe.sim import UnitJob
from support.hdl.patterns import any_bits

FLOATS, BYTES = ("float32", "float16"), ("int8", "uint8")
PAIRS = [
    FLOATS,
    FLOATS[::-1],
    *((a, b) for a in BYTES for b in FLOATS),
    *((a, b) for a in FLOATS for b in BYTES),
]


def case(x, target, **options):
    job = UnitJob(convert_command(x.shape, x.dtype.name, target, **options), x)
    if x.dtype.kind != "f" or target not in BYTES:
        return job, golden.convert(x, target)
    return job, golden.quantize(x, 2.0 ** options.pop("exponent", 0), dtype=target, **options)


def random_case(rng, source, target, count):
    """Half the floats are any bits; the others lie in the target's range, many of them on ties."""
    x, options, exponent = any_bits(rng, count, source).copy(), {}, int(rng.integers(-26, 6))
    if source in FLOATS:
        near = rng.random(count) < 0.5
        x[near] = np.ldexp(rng.integers(-1100, 1100, near.sum()), exponent - 2)
        if target in BYTES:
            options = {
                "exponent": exponent,
                "zero_point": int(any_bits(rng, 1, target)[0]),
                "rounding": str(rng.choice(["half_even", "half_up"])),
            }
    return case(x, target, **options)
