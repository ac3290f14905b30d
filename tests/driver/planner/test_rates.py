"""Shapes that nobody tuned for come within 1.05 x their bound + 400 cycles."""

import numpy as np
import pytest

from streampe import golden
from streampe.benchmark.bounds import MemoryPort
from streampe.driver.selftest.workloads import Workload, lod_of
from support.jobs.guarded import open_compiled

ELEMENTS = 60_000


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


def extent(rng, most):
    """Favour small extents, where engines are slow."""
    return int(np.exp(rng.uniform(0, np.log(most + 1))))


def concat(rng):
    widths = [extent(rng, 500) for _ in range(rng.integers(2, 5))]
    dtype = rng.choice(["float16", "float16", "float32", "int64"])
    rows = max(ELEMENTS // sum(widths) * 2 // np.dtype(dtype).itemsize, 1)
    return Workload(
        "concat", "concat", [(rows, width) for width in widths], {"axis": 1}, dtype=dtype
    )


def wide_concat(rng):
    widths = [int(width) for width in rng.integers(170, 700, rng.integers(5, 9))]
    return Workload("wide", "concat", [(40, width) for width in widths], {"axis": 1}, dtype="uint8")


def aligned_concat(rng):
    channels = [extent(rng, 70) for _ in range(rng.integers(2, 5))]
    width = int(rng.integers(13, 60))
    height = max(ELEMENTS // (sum(channels) * width), 1)
    shapes = [(1, each, height, width) for each in channels]
    return Workload("aligned", "concat", shapes, {"axis": 1}, channels_last=True, aligned=True)


def crop(rng):
    inner = [extent(rng, 40) for _ in range(rng.integers(1, 4))]
    source = (max(ELEMENTS // int(np.prod(inner)), 1), *inner)
    shape = [int(rng.integers(max(n // 3, 1), n + 1)) for n in source]
    offsets = [int(rng.integers(0, n - kept + 1)) for n, kept in zip(source, shape)]
    return Workload("crop", "crop", [source], {"offsets": offsets, "shape": shape})


def logical(rng):
    dtype = rng.choice(["bool", "float16", "float32", "int64"])
    columns = int(rng.integers(200, 400))
    rows = 50_000 // (columns * np.dtype(dtype).itemsize)
    other = [(rows, columns), (rows, 1), (1, columns), (1, 1)][rng.integers(4)]
    shapes = [(rows, columns), other][:: rng.choice([1, -1])]
    return Workload("xor", "logical_xor", shapes, dtype=dtype)


def expand(rng):
    width, most = extent(rng, 6000), rng.choice([1, 1, 2, 5])
    repeats = rng.integers(0, most + 1, max(20_000 // max(width, 4), 4)).tolist()
    y_lod = lod_of([1, *repeats[1:]])
    return Workload("expand", "sequence_expand", [(len(repeats), width)], {"y_lod": y_lod})


def ragged_expand(rng):
    rows = rng.integers(1, extent(rng, 8) + 2, 3000).tolist()
    repeats = rng.integers(0, rng.choice([1, 1, 2, 4]) + 1, len(rows) - 1).tolist()
    shapes, y_lod = [(sum(rows), extent(rng, 8))], lod_of([1, *repeats])
    return Workload("ragged", "sequence_expand", shapes, {"y_lod": y_lod}, lod=lod_of(rows))


def lone_gaps(workload):
    """Count a crop's single unwanted words. They come and go from row to row, and are read."""
    if workload.call != "crop":
        return 0
    words = np.arange(np.prod(workload.shapes[0])).reshape(workload.shapes[0]) // 4
    wanted = np.unique(golden.crop(words, **workload.arguments))
    return int((np.diff(wanted) == 2).sum())


@pytest.mark.parametrize(
    "make", [concat, wide_concat, aligned_concat, crop, logical, expand, ragged_expand]
)
@pytest.mark.parametrize(
    "seeds", [range(6), pytest.param(range(6, 40), marks=pytest.mark.verify)], ids=["few", "many"]
)
def test_any_shape_is_near_its_bound(device, make, seeds):
    slow = []
    for seed in seeds:
        workload = make(np.random.default_rng(seed))
        cycles = workload.run(device, golden)
        bound = MemoryPort().bound(workload, expanded=True) + lone_gaps(workload)
        if cycles > 1.05 * bound + 400:
            slow.append(f"{workload}: {cycles} cycles, bound {bound}"[:300])
    assert not slow, "\n".join(slow)


@pytest.mark.parametrize(
    ("rows", "widths"),
    [
        (123, [24, 64, 4]),  # The last two would write runs of a burst and a word.
        (40, [252, 148, 50, 256]),
        (8, [432, 5, 732, 8]),  # After a copy, the widest input would read far ahead.
        (75, [76, 8, 46, 22]),
        (18, [2, 301, 794, 10]),  # In one step, a wide input would wait for the other.
    ],
)
def test_a_small_concat_is_cut_into_the_steps_that_wait_least(device, rows, widths):
    workload = Workload("small", "concat", [(rows, width) for width in widths], {"axis": 1})
    assert workload.run(device, golden) <= 1.01 * MemoryPort().bound(workload) + 200


def test_a_run_starts_where_it_costs_no_extra_word(device):
    window = {"offsets": (199, 1, 1), "shape": (795, 12, 2)}
    workload = Workload("inner", "crop", [(1000, 20, 3)], window)
    assert workload.run(device, golden) <= MemoryPort().bound(workload) + 200
