"""Every fp16 and every 16-bit value through the engine, to and from fixed point."""

import numpy as np
import pytest

from streampe import golden
from streampe.abi.conversions import ROUNDINGS
from streampe.driver import open_device
from support.hdl.puppet import needs_compiler

pytestmark = needs_compiler

EVERY_PATTERN = np.arange(1 << 16, dtype=np.uint16)
EVERY_FP16 = EVERY_PATTERN.view(np.float16)
FLOATS = ["float16", "float32"]


@pytest.fixture(scope="module")
def device():
    with open_device("sim") as opened:
        yield opened


def assert_both_give(expected, device, call):
    for each in device, golden:
        got = np.asarray(call(each))
        assert (got.dtype, got.tobytes()) == (expected.dtype, expected.tobytes())


def in_fixed_point(exponent, dtype, rounding):
    """Round every fp16 value with integers alone: each is a whole number of 2 ** -24."""
    with np.errstate(invalid="ignore"):
        finite = np.nan_to_num(np.float64(EVERY_FP16), posinf=2.0**30, neginf=-(2.0**30))
    step = 1 << (24 + exponent)
    whole, rest = np.divmod((finite * 2**24).astype(np.int64), step)
    if rounding == "half_up":
        whole += 2 * rest >= step
    elif rounding == "half_even":
        whole += (2 * rest > step) | ((2 * rest == step) & (whole % 2 == 1))
    return whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize(
    ("dtype", "rounding"),
    [*(("int16", rounding) for rounding in ROUNDINGS), ("int8", "floor"), ("uint8", "floor")],
)
def test_every_fp16_value_becomes_an_integer(device, source, dtype, rounding):
    x = golden.convert(EVERY_FP16, source)
    for exponent in -23, -10, 2:
        assert_both_give(
            in_fixed_point(exponent, dtype, rounding),
            device,
            lambda d, scale=2.0**exponent: d.quantize(x, scale, dtype=dtype, rounding=rounding),
        )


@pytest.mark.parametrize("target", FLOATS)
@pytest.mark.parametrize("source", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_every_16_bit_value_becomes_the_nearest_float(device, rng, source, target):
    if np.dtype(source).itemsize == 4:
        # Each value as it is, and as the top half of a longer one.
        low = EVERY_PATTERN.view(source.replace("32", "16")).astype(source)
        x = np.concatenate([low, low << 16 | rng.permutation(EVERY_PATTERN)]).astype(source)
    else:
        x = EVERY_PATTERN[: 1 << np.iinfo(source).bits].astype(source)
    # Results that are subnormal as fp16, that are normal, and that overflow it.
    for exponent in -30, -10, 3:
        with np.errstate(over="ignore", under="ignore"):
            expected = np.ldexp(np.float64(x), exponent).astype(target)
        assert_both_give(
            expected, device, lambda d, scale=2.0**exponent: d.dequantize(x, scale, dtype=target)
        )
