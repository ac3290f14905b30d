"""Random graphs of data-moving nodes, with a few for the host between them."""

import numpy as np
from onnx import TensorProto

from .graphs import Builder

MAX_ELEMENTS = 6000


def random_graph(seed, length=10, quantised=False):
    """Return a builder and its outputs.

    A value is tracked as its name and an array of the same shape and type. Each of ``STEPS`` takes
    the builder, one value's name and array, and all values so far, and yields new values.
    If it is ``quantised``, most floats are quantised and dequantised, at a few scales.
    """
    g = Builder(seed=seed)
    rng = g.rng
    shape = rng.choice([1, 2, 3, 4, 6, 8], rng.choice([1, 2, 3, 4, 4, 4]))
    dtype = rng.choice(["f4", "u1"] if quantised else ["f4", "f4", "f2", "u1"])
    values = [(g.input(shape.tolist(), dtype), np.empty(shape, dtype))]
    while len(values) < length:
        name, x = values[-1] if rng.random() < 0.75 else values[rng.integers(len(values))]
        step = STEPS[rng.integers(len(STEPS))]
        if step in (reshape, host, conversion) or x.ndim:
            values += [
                made for made in step(g, name, x, values) if 0 < made[1].size <= MAX_ELEMENTS
            ]
        if quantised and values[-1][1].dtype == "f4" and rng.random() < 0.6:
            values[-1] = rounded(g, *values[-1])
    extra = [name for name, _ in values[1:-1] if rng.random() < 0.1]
    return g, [values[-1][0], *extra]


def rounded(g, name, x):
    axis = some_axis(g, x) if x.ndim and g.rng.random() < 0.2 else None
    count = () if axis is None else x.shape[axis]
    scale = g.rng.choice(np.float32([0.5, 0.7, 1.3]), count)
    zero = g.rng.choice([0, 0, 9], count).astype(g.rng.choice(["i1", "i1", "u1"]))
    options = {} if axis is None else {"axis": axis}
    integers = g.QuantizeLinear(name, scale, zero, **options)
    return g.DequantizeLinear(integers, scale, zero, **options), x


def some_axis(g, x):
    return int(g.rng.integers(-x.ndim, x.ndim))


def host(g, name, x, _):
    yield g.Max(name, np.array(1, x.dtype)), x


def reshape(g, name, x, _):
    shape, rest = [], x.size
    for _ in range(g.rng.choice([0, 1, 2, 3, 3, 3, 4])):
        shape.append(int(g.rng.choice([n for n in range(1, 13) if rest % n == 0])))
        rest //= shape[-1]
    shape = g.rng.permutation([*shape, rest])
    yield g.Reshape(name, shape), x.reshape(shape)


def transpose(g, name, x, _):
    axes = g.rng.permutation(x.ndim).tolist()
    yield g.Transpose(name, perm=axes), x.transpose(axes)


def concat(g, name, x, values):
    axis = some_axis(g, x)

    def can_join(y):
        if y.dtype != x.dtype or y.ndim != x.ndim:
            return False
        return np.array_equal(np.delete(y.shape, axis), np.delete(x.shape, axis))

    joinable = [(other, y) for other, y in values if can_join(y)]
    parts = [(name, x), *joinable[-2:]]
    if g.rng.random() < 0.6:
        shape = list(x.shape)
        shape[axis] = int(g.rng.choice([1, 2, 3, shape[axis]]))
        y = np.empty(shape, x.dtype)
        parts[-1:] = host(g, g.input(shape, x.dtype), y, values)
    names, arrays = zip(*(parts[k] for k in g.rng.permutation(len(parts))))
    yield g.Concat(*names, axis=axis), np.concatenate(arrays, axis)


def slice_(g, name, x, _):
    axis, step = some_axis(g, x), int(g.rng.choice([1, 1, 2, 3, -1, -2]))
    n = x.shape[axis]
    low, high = int(g.rng.integers(0, n // 2 + 1)), int(g.rng.integers(n // 2, n + 2))
    start, end = (low, high) if step > 0 else (high, low - n - 1)
    kept = np.arange(n)[start:end:step]
    yield g.Slice(name, [start], [end], [axis], [step]), x.take(kept, axis)


def split(g, name, x, _):
    axis = some_axis(g, x)
    first = int(g.rng.integers(x.shape[axis] + 1))
    names = g.Split(name, [first, x.shape[axis] - first], axis=axis, results=2)
    yield from zip(names, np.split(x, [first], axis))


def gather(g, name, x, _):
    axis = some_axis(g, x)
    n = x.shape[axis]
    indices = g.rng.integers(-n, n, [(), (3,), (2, 2)][g.rng.integers(3)])
    yield g.Gather(name, indices, axis=axis), np.asarray(x.take(indices, axis))


def pad(g, name, x, _):
    mode = str(g.rng.choice(["constant", "constant", "edge", "reflect", "wrap"]))
    widths = np.minimum(g.rng.choice([0, 0, 0, 1, 2], (2, x.ndim)), np.array(x.shape) - 1)
    fill = np.array(g.rng.integers(2), x.dtype)
    yield g.Pad(name, widths.ravel(), fill, mode=mode), np.pad(np.zeros_like(x), widths.T)


def resize(g, name, x, _):
    if x.dtype != "f2":
        sizes = [int(g.rng.choice([n, n, n, 2 * n, n + 1, max(n // 2, 1)])) for n in x.shape]
        yield g.Resize(name, "", "", sizes), np.empty(sizes, x.dtype)


def tile(g, name, x, _):
    repeats = g.rng.choice([1, 1, 2], x.ndim)
    if x.dtype != "f2":
        yield g.Tile(name, repeats), np.tile(x, repeats)


def expand(g, name, x, _):
    shape = [3 if n == 1 else n for n in x.shape]
    if x.ndim < 4:
        shape.insert(0, 2)
    yield g.Expand(name, shape), np.empty(shape, x.dtype)


def blocks(g, name, x, _):
    if x.ndim == 4 and x.dtype == "f4":
        n, c, h, w = x.shape
        if c % 4 == 0:
            mode = str(g.rng.choice(["DCR", "CRD"]))
            yield g.DepthToSpace(name, blocksize=2, mode=mode), x.reshape(n, -1, 2 * h, 2 * w)
        if h % 2 == w % 2 == 0:
            yield g.SpaceToDepth(name, blocksize=2), x.reshape(n, -1, h // 2, w // 2)


def conversion(g, name, x, _):
    choice = g.rng.integers(3)
    if x.dtype == "u1":
        channels = x.shape[:1] if choice == 0 else ()
        scale = g.rng.uniform(0.1, 2, channels).astype("f4")
        zero = g.rng.integers(0, 256, channels).astype("u1")
        yield g.DequantizeLinear(name, scale, zero, axis=0), np.empty(x.shape, "f4")
    elif x.dtype == "f2":
        yield g.Cast(name, to=TensorProto.FLOAT), np.empty(x.shape, "f4")
    elif choice == 0:
        yield g.QuantizeLinear(name, np.float32(0.5), np.uint8(100)), np.empty(x.shape, "u1")
    elif choice == 1:
        yield g.Cast(name, to=TensorProto.FLOAT16), np.empty(x.shape, "f2")
    else:
        yield g.Where(g.Less(name, np.float32(3)), name, np.float32(0)), x


STEPS = [
    *[reshape, transpose, concat, slice_] * 3,
    *(host, host, split, gather, pad, resize, tile, expand, blocks, conversion),
]
