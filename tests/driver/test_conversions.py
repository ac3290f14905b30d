"""Conversions through the whole engine, against numpy's own arithmetic."""

import numpy as np
import pytest

from streampe import golden
from streampe.driver import DequantizePE, LookupPE, Program, QuantizePE, open_device
from support.hdl.puppet import needs_compiler

pytestmark = needs_compiler

EVERY_FP16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
BYTES, FLOATS = ["int8", "uint8"], ["float16", "float32"]


@pytest.fixture(scope="module")
def device():
    with open_device("sim") as opened:
        yield opened


def every_byte(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def with_neighbours(x):
    """Return these positive float32 numbers, the next on either side, and all their negatives."""
    bits = (np.float32(x).view(np.int32)[:, None] + np.int32([-1, 0, 1])).ravel()
    return np.concatenate([bits.view(np.float32), -bits.view(np.float32)])


def assert_bytes(tensor, expected):
    got = np.asarray(tensor)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


def assert_converts(device, x, dtype):
    got = device.copy(x, dtype=dtype).numpy()
    assert_bytes(got, golden.copy(x, dtype=dtype))
    with np.errstate(all="ignore"):
        assert_bytes(got[x == x], x[x == x].astype(dtype))
    assert np.isnan(got[x != x]).all()


def quantized(x, scale, zero_point, dtype, rounding):
    with np.errstate(invalid="ignore"):
        ratio = np.nan_to_num(np.float64(x), posinf=1e60, neginf=-1e60) / scale
    rounded = np.rint(ratio) if rounding == "half_even" else np.floor(ratio + 0.5)
    return np.clip(rounded + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def test_every_fp16_value_survives_the_way_to_fp32_and_back(device):
    assert_converts(device, EVERY_FP16, np.float32)
    single = device.copy(EVERY_FP16, dtype=np.float32)
    assert_bytes(device.copy(single, dtype=np.float16), EVERY_FP16)


def test_fp32_rounds_at_every_boundary_and_beside_it(device):
    steps = np.float64([*EVERY_FP16[:0x7C00], 65536])
    assert_converts(device, with_neighbours((steps[:-1] + steps[1:]) / 2), np.float16)


def test_every_fp32_exponent_and_every_bit_of_a_nan(device):
    fractions = np.uint32([0, *(1 << n for n in range(23)), (1 << 23) - 1])
    x = np.arange(512, dtype=np.uint32)[:, None] << 23 | fractions
    assert_converts(device, x.view(np.float32), np.float16)


@pytest.mark.parametrize("target", FLOATS)
@pytest.mark.parametrize("source", BYTES)
def test_every_byte_is_copied_dequantised_and_looked_up(device, rng, source, target):
    x = every_byte(source)
    assert_converts(device, x, target)
    for scale, zero_point in (0.0371, 3), (-1e-7, 100), (700, -5):
        with np.errstate(over="ignore"):
            expected = (np.float32(np.int32(x) - zero_point) * np.float32(scale)).astype(target)
        assert_bytes(device.dequantize(x, scale, zero_point, dtype=target), expected)
        assert_bytes(golden.dequantize(x, scale, zero_point, dtype=target), expected)
    for table in rng.standard_normal(256).astype(target), rng.permutation(x):
        assert_bytes(device.lookup(x, table), table[x])


@pytest.mark.parametrize("rounding", ["half_even", "half_up"])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", 0), ("int8", -128), ("uint8", 201)])
def test_every_fp16_value_is_quantised(device, dtype, zero_point, rounding):
    x = device.tensor(EVERY_FP16)
    for exponent in -126, -31, -24, -6, 0, 9, 17, 127:
        expected = quantized(EVERY_FP16, 2.0**exponent, zero_point, dtype, rounding)
        for each, source in (device, x), (golden, EVERY_FP16):
            got = each.quantize(source, 2.0**exponent, zero_point, dtype=dtype, rounding=rounding)
            assert_bytes(got, expected)


@pytest.mark.parametrize("rounding", ["half_even", "half_up"])
@pytest.mark.parametrize("exponent", [-126, -6, 0, 119])
def test_fp32_is_quantised_at_every_tie_and_beside_it(device, exponent, rounding):
    x = with_neighbours([*np.arange(1, 520) / 2 * 2.0**exponent, 1e-44, 3e38, np.inf])
    for dtype, zero_point in ("int8", 0), ("int8", 127), ("uint8", 0):
        got = device.quantize(x, 2.0**exponent, zero_point, dtype=dtype, rounding=rounding)
        assert_bytes(got, quantized(x, 2.0**exponent, zero_point, dtype, rounding))


def test_half_up_is_the_dpus_rule(device):
    got = device.quantize(np.float16([5, -5, 255]), 2, rounding="half_up")
    assert_bytes(got, np.int8([3, -2, 127]))


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_scale_per_channel_in_either_layout(device, rng, axis, channels_last):
    x = rng.integers(0, 256, (2, 11, 3, 5), np.uint8)
    scale, zero_point = np.float32(rng.random(x.shape[axis])), rng.integers(0, 256, x.shape[axis])
    got = device.dequantize(
        device.tensor(x, channels_last=channels_last), scale, zero_point, axis=axis
    )
    expected = np.float16(np.float32(np.moveaxis(x, axis, -1) - zero_point) * scale)
    assert_bytes(got, np.moveaxis(expected, -1, axis))
    assert got.channels_last == channels_last


def test_a_change_of_type_and_layout_is_one_pass(device, rng):
    x = np.float32(rng.standard_normal((1, 3, 64, 64)))
    got = device.copy(x, dtype=np.float16, channels_last=True)
    assert got.view().tobytes() == np.float16(x.transpose(0, 2, 3, 1)).tobytes()
    assert device.stats.write_beats == got.view().nbytes // 8
    assert device.stats.cycles <= 1.1 * x.nbytes / 8 + 600


def test_scale_and_lod_follow_each_call(device):
    options = {"lod": [[0, 1, 4]], "scale": (0.5, 2)}
    floats, octets = (device.tensor(np.ones((4, 2), t), **options) for t in ("f2", "i1"))
    expected = [
        (device.copy(floats, dtype="float32"), (0.5, 2)),
        (device.copy(octets, dtype="int8"), (0.5, 2)),
        (device.copy(octets, dtype="float32"), None),
        (device.quantize(floats, 0.25), (0.25, 4)),
        (device.quantize(floats, 0.25, 1), None),
        (device.dequantize(octets, 0.125), (0.125, 8)),
        (device.dequantize(octets, 0.125, 1), None),
        (device.dequantize(octets, [1, 2]), None),
        (device.dequantize(octets, 0), None),
        (device.lookup(octets, every_byte("int8")), None),
    ]
    assert [(t.lod, t.scale) for t, _ in expected] == [([[0, 1, 4]], s) for _, s in expected]


def test_steps_of_a_program_convert_each_in_their_own_way(device, rng):
    x, table = device.empty((3, 7), np.float32), rng.permutation(every_byte("int8"))
    steps = [QuantizePE(device, input=x, scale=0.125)]
    for pe, options in (LookupPE, {"table": table}), (DequantizePE, {"scale": 3}):
        steps[-1].init()
        steps.append(pe(device, input=steps[-1].param.output, **options))
    steps.append(QuantizePE(device, input=x, scale=2, zero_point=9, dtype="uint8"))
    program = Program(device, steps)
    program.apply()
    for values in np.float32(rng.standard_normal((2, 3, 7)) * 9):
        x.write(values)
        program.dispatch()
        assert_bytes(steps[2].param.output, np.float16(table[golden.quantize(values, 0.125)]) * 3)
        assert_bytes(steps[3].param.output, quantized(values, 2, 9, "uint8", "half_even"))
    table[0] += 1
    with pytest.raises(ValueError, match="apply"):
        program.dispatch()


HALVES, OCTETS = np.ones((2, 3), np.float16), np.ones((2, 3), np.int8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: d.quantize(HALVES, 0.1), ValueError, "nearest are 0.0625 and 0.125"),
        (lambda d: d.quantize(HALVES, -2), ValueError, "positive power of two"),
        (lambda d: d.quantize(HALVES, float("nan")), ValueError, "positive power of two"),
        (lambda d: d.quantize(HALVES, 2**5000), ValueError, r"to 2\*\*127"),
        (lambda d: d.quantize(HALVES, [1, 2, 4]), TypeError, "scale must be one number"),
        (lambda d: d.quantize(HALVES, 1, 128), ValueError, r"-128\.\.127, not 128"),
        (lambda d: d.quantize(HALVES, 1, 0.5), TypeError, "zero_point must be an integer"),
        (lambda d: d.quantize(HALVES, 1, rounding="up"), ValueError, "rounding must be"),
        (lambda d: d.quantize(HALVES, 1, dtype="int32"), TypeError, "uint8 or int16, not int32"),
        (lambda d: d.quantize(HALVES, 1, 1, dtype="int16"), ValueError, "int16 must be 0, not 1"),
        (lambda d: d.quantize(OCTETS, 1), TypeError, "float16 or float32, not int8"),
        (lambda d: d.copy(HALVES, dtype="int8"), TypeError, "quantize gives"),
        (lambda d: d.copy(OCTETS, dtype="uint8"), TypeError, "int8 to uint8"),
        (lambda d: d.copy(np.ones(3), dtype="float16"), TypeError, "float64 to float16"),
        (lambda d: d.dequantize(HALVES, 1), TypeError, "int32 or uint32, not float16"),
        (lambda d: d.dequantize(OCTETS, [1, 2]), ValueError, "scale has 2 values"),
        (lambda d: d.dequantize(OCTETS, 1, []), ValueError, "zero_point has 0 values"),
        (lambda d: d.dequantize(OCTETS, [1, 2], axis=2), ValueError, "axis must lie"),
        (lambda d: d.dequantize(OCTETS, 1e39), ValueError, "finite"),
        (lambda d: d.dequantize(OCTETS, None), TypeError, "scale must be one number"),
        (lambda d: d.dequantize(OCTETS, 1, np.nan), ValueError, "zero_point must be finite"),
        (lambda d: d.dequantize(np.int16([1]), 0.1), ValueError, "int16 must be a power of two"),
        (lambda d: d.dequantize(np.int32([1, 2]), [1, 2], axis=0), ValueError, "one power of two"),
        (lambda d: d.dequantize(np.uint16([1]), 1, 5), ValueError, "uint16 must be 0, not 5"),
        (lambda d: d.dequantize(OCTETS, 1, 2**40), ValueError, "fit int32"),
        (lambda d: d.dequantize(OCTETS, range(10**12)), ValueError, "limit is 65,536"),
        (lambda d: d.lookup(OCTETS, OCTETS), ValueError, r"shape \(256,\)"),
        (lambda d: d.lookup(OCTETS, np.ones(256)), TypeError, "1, 2 or 4 bytes, not float64"),
    ],
)
def test_the_device_and_the_models_name_a_bad_argument(device, call, error, message):
    for each in device, golden:
        with pytest.raises(error, match=message):
            call(each)


def test_an_engine_without_the_unit_names_the_build_option():
    with open_device("amaranth", operators=["logical"]) as device:
        for unit, call in [
            ("convert", lambda: device.copy(HALVES, dtype="float32")),
            ("convert", lambda: device.quantize(HALVES, 1)),
            ("shuffle", lambda: device.dequantize(OCTETS, 1)),
            ("compare", lambda: device.equal(OCTETS, 1)),
        ]:
            with pytest.raises(ValueError, match=f"--operators logical,{unit}"):
                call()
