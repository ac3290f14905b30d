"""Seeded random functions of a device's calls, each with what numpy and the golden models give."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from streampe import golden
from streampe.driver import Form, trace
from streampe.driver.operators import Draw
from support.jobs.guarded import ALIGNED, CHANNELS_LAST, DENSE, assert_same, stored_bytes

MOST_ELEMENTS = 6000
FLOATS, BYTES = ("float16", "float32"), ("int8", "uint8")


class Numpy:
    """The ``d`` that gives the right answers."""

    def __getattr__(self, name):
        return getattr(golden, name)

    def sequence_expand(self, x, y_lod):
        return golden.sequence_expand(x, y_lod)[0]

    def tensor(self, array, **layout):
        return array.copy()


class RandomFunction:
    """Call it as ``function(d, **inputs)``. On ``inputs`` it must give ``expected``."""

    def __init__(self, seed):
        self._draw = draw = Draw(seed, size=400, empty=0.003)
        shape = draw.shape()
        count = draw.number(1, 3)
        shapes = [shape if draw.chance(0.7) else draw.shape() for _ in range(count)]
        self.inputs = {f"x{k}": draw.array(each) for k, each in enumerate(shapes)}
        self.forms = {
            name: Form(x.shape, x.dtype, **self._layout(x)) for name, x in self.inputs.items()
        }
        self._values, self._steps = list(self.inputs.values()), []
        self._used = set()
        for _ in range(draw.number(1, 9)):
            self._add_step()
        made = range(len(self._values))
        ends = [k for k in made if k not in self._used and draw.chance(0.8)]
        self._results = [made[-1], *ends, *(k for k in made if draw.chance(0.08))]
        self.expected = self(Numpy(), **self.inputs)

    def __call__(self, d, **inputs):
        values = list(inputs.values())
        for step, operands in self._steps:
            result = step(d, *(values[k] for k in operands))
            values += result if isinstance(result, list) else [result]
        return {f"y{n}": values[k] for n, k in enumerate(self._results)}

    def executable(self, engine=None):
        return trace(self, self.forms, engine=engine)

    def _layout(self, x):
        return self._draw.pick([DENSE, CHANNELS_LAST, ALIGNED]) if x.ndim == 4 else DENSE

    def _add_step(self):
        draw, values = self._draw, self._values
        while True:
            at = len(values) - 1 if draw.chance(0.7) else draw.number(0, len(values) - 1)
            kind = draw.pick(KINDS)
            with suppress(ValueError, TypeError), np.errstate(all="ignore"):
                operands = [at, *self._partners(values[at])] if kind in BINARY else [at]
                step = kind(draw, *(values[k] for k in operands))
                result = step(Numpy(), *(values[k] for k in operands))
                results = result if isinstance(result, list) else [result]
                if all(y.size <= MOST_ELEMENTS and 1 <= y.ndim <= 6 for y in results):
                    break
        self._steps.append((step, operands))
        self._used.update(operands)
        values += results

    def _partners(self, x):
        alike = [k for k, y in enumerate(self._values) if (y.ndim, y.dtype) == (x.ndim, x.dtype)]
        return [self._draw.pick(alike) for _ in range(self._draw.number(1, 3))]


def call(name, *arguments, **options):
    return lambda d, x: getattr(d, name)(x, *arguments, **options)


def random_slices(draw, shape):
    def one(size):
        low, high = draw.number(0, size // 3), size - draw.number(0, size // 3)
        step = draw.pick([1, 1, 1, 2, 3, -1, -2])
        return slice(low, high, step) if step > 0 else slice(high, low or None, step)

    return tuple(one(size) if draw.chance(0.5) else slice(None) for size in shape)


def sliced_view(draw, x):
    key = random_slices(draw, x.shape)
    return lambda d, x: x[key]


def transposed_view(draw, x):
    axes = draw.permutation(x.ndim)
    return lambda d, x: x.transpose(axes)


def transpose(draw, x):
    return call("transpose", draw.permutation(x.ndim))


def reshape(draw, x):
    shape, left = [], x.size
    for _ in range(draw.number(0, 4) if left else 0):
        shape.append(draw.pick([n for n in range(1, left + 1) if left % n == 0]))
        left //= shape[-1]
    return call("reshape", [*shape, left])


def flip(draw, x):
    return call("flip", draw.axis(x.ndim))


def repeat(draw, x):
    return call(draw.pick(["tile", "upsample"]), draw.factors(x.shape))


def blocks(draw, x):
    name = draw.pick(["depth_to_space", "space_to_depth", "channel_shuffle"])
    return call(name, draw.pick([2, 2, 3]))


def split(draw, x):
    axis = draw.axis(x.ndim)
    first = draw.number(0, x.shape[axis])
    return call("split", draw.pick([2, 3, [first, -1]]), axis)


def pad(draw, x):
    widths = [
        [draw.number(0, 3) for _ in range(2)] if draw.chance(0.4) else [0, 0] for _ in x.shape
    ]
    mode = draw.pick(["constant", "constant", "edge", "reflect", "wrap"])
    return call("pad", widths, mode, draw.pick([0, 1]))


def take(draw, x):
    axis = draw.axis(x.ndim)
    return call("take", draw.rng.integers(0, x.shape[axis], draw.pick([1, 3, 7, 20])), axis)


def resize(draw, x):
    return call("resize", [draw.number(1, 2 * n + 1) if draw.chance(0.4) else n for n in x.shape])


def relayout(draw, x):
    return call("copy", **(draw.pick([CHANNELS_LAST, ALIGNED]) if x.ndim == 4 else {}))


def convert(draw, x):
    if x.dtype.name in FLOATS and draw.chance(0.5):
        return call("quantize", 2.0 ** draw.number(-6, 3), dtype=draw.pick([*BYTES, "int16"]))
    if x.dtype.name in BYTES and draw.chance(0.7):
        axis = draw.pick([None, None, draw.axis(x.ndim)])
        shape = [256] if axis is None else [x.shape[axis], 256]
        table = draw.array(shape, draw.pick([*BYTES, "float16"]))
        return draw.pick([call("lookup", table, axis=axis), call("dequantize", 0.25)])
    return call("copy", dtype=draw.pick(FLOATS))


def expand(draw, x):
    return call("sequence_expand", [np.cumsum([0, *draw.rng.integers(0, 3, len(x))]).tolist()])


def fitted(d, y, shape):
    """Return a view of ``y`` with this shape, resized if need be."""
    return (y if y.shape == tuple(shape) else d.resize(y, shape))[...]


def concat(draw, x, *others):
    axis = draw.number(0, x.ndim - 1)
    shapes = [[*x.shape[:axis], y.shape[axis], *x.shape[axis + 1 :]] for y in others]
    constant = [draw.array(x.shape, x.dtype)] if draw.chance(0.15) else []

    def step(d, x, *others):
        parts = [fitted(d, y, shape) for y, shape in zip(others, shapes)]
        return d.concat([x[...], *parts, *constant], axis)

    return step


def mask(draw, x, y, *_):
    name = draw.pick(["logical_and", "logical_xor", "less_than", "equal"])
    shape = [draw.pick([1, n, n]) for n in x.shape]
    return lambda d, x, y, *_: getattr(d, name)(x[...], fitted(d, y, shape))


def overwrite(draw, x, y, *_):
    """Write into part of a tensor, which is read both before and after."""
    key, start = random_slices(draw, x.shape), draw.pick([None, draw.array(x.shape, x.dtype)])

    def step(d, x, y, *_):
        canvas = d.copy(x) if start is None else d.tensor(start)
        before = d.flip(canvas)
        patch = fitted(d, y, canvas[key].shape)
        if isinstance(d, Numpy):
            canvas = canvas.copy()
            canvas[key] = patch
        else:
            d.copy(patch, out=canvas[key])
        return [before, canvas]

    return step


BINARY = [concat, concat, concat, mask, overwrite]
KINDS = [
    *BINARY,
    *[sliced_view, transposed_view, transpose, reshape, pad, convert] * 2,
    *[flip, repeat, blocks, split, take, resize, relayout, expand],
]


def traced_job(device, seed):
    """Trace, save, load and run a random function; compare each result, padding included."""
    function = RandomFunction(seed)
    with TemporaryDirectory() as folder:
        function.executable(device.parameters).save(path := Path(folder, "function.spe"))
        loaded = device.load(path)
    results = loaded.run(None, function.inputs)
    for got, (name, want) in zip(results, function.expected.items(), strict=True):
        assert_same(got, want)
        if (y := loaded.outputs[name]).aligned and y.size:
            raw = device.from_address(y.device_address, y.nbytes, np.uint8).numpy()
            assert raw.tobytes() == stored_bytes(want, **ALIGNED)
