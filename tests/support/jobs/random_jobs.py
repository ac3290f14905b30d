"""Seeded jobs of any shape, type, layout, address and memory timing, checked on raw memory."""

import numpy as np

from streampe import golden
from streampe.driver import ConcatPE, CropPE, LogicalPE, SequenceExpandPE, SlicePE, SplitPE
from support.jobs.guarded import (
    ALIGNED,
    CHANNELS_LAST,
    COMPARES,
    DENSE,
    DTYPES,
    Playground,
    random_array,
    run,
)


class Case:
    """Choices follow from one seed: hypothesis's own would favour empty and tiny tensors."""

    def __init__(self, device, seed, min_rank=1):
        self.rng = rng = np.random.default_rng(seed)
        device.backend.configure(
            stall=self.pick([0, 0, 0.1, 0.5]),
            read_latency=self.pick([1, 3, 30]),
            write_latency=self.pick([1, 20]),
            jitter=self.pick([0, 0, 25]),
            seed=seed,
        )
        self.ground = Playground(device, rng, size=1 << 21)
        self.channels_last = rng.random() < 0.4
        self.rank = 4 if self.channels_last else int(rng.integers(min_rank, 7))
        self.dtype = self.pick(DTYPES + ["float16"] * 4)
        self.shape = [self.extent() for _ in range(self.rank)]
        while np.prod(np.maximum(self.shape, 1)) > 1500:
            self.shape[np.argmax(self.shape)] //= 2

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def extent(self):
        return 0 if self.rng.random() < 0.02 else self.number(1, self.pick([2, 5, 5, 20, 90]))

    def array(self, shape=None):
        return random_array(self.rng, self.shape if shape is None else shape, self.dtype)

    def _layout(self, array):
        four = self.channels_last and array.ndim == 4
        return self.pick([CHANNELS_LAST, ALIGNED]) if four else DENSE

    def input(self, array, lod=None):
        return self.ground.input(array, lod, **self._layout(array))

    def output(self, want):
        return self.ground.output(want, **self._layout(want))

    def check(self, pe):
        run(pe)
        self.ground.check()


def concat_job(device, seed):
    case = Case(device, seed)
    axis, arrays = case.number(-case.rank, case.rank - 1), []
    for _ in range(case.pick([1, 2, 2, 3, 4, 5, 9])):
        case.shape[axis] = case.number(0, case.pick([3, 3, 9]))
        arrays.append(case.array())
    inputs, output = list(map(case.input, arrays)), case.output(np.concatenate(arrays, axis))
    case.check(ConcatPE(device, inputs=inputs, output=output, axis=axis))


def crop_job(device, seed):
    case = Case(device, seed)
    x = case.array()
    offsets = [case.pick([0, case.number(0, max(size - 1, 0))]) for size in x.shape]
    rest = [size - offset for size, offset in zip(x.shape, offsets)]
    shape = [case.pick([-1, case.number(min(size, 1), size)]) for size in rest]
    output = case.output(golden.crop(x, offsets, shape))
    case.check(CropPE(device, input=case.input(x), output=output, offsets=offsets, shape=shape))


def slice_job(device, seed):
    case = Case(device, seed)
    x = case.array()
    axes = case.rng.permutation(case.rank)[: case.number(1, case.rank)].tolist()
    sizes = [x.shape[at] for at in axes]
    param = {
        "axes": axes,
        "starts": [case.pick([0, -n - 2, case.number(-n, n // 2)]) for n in sizes],
        "ends": [case.pick([n, 1 << 40, case.number(n // 2, n)]) for n in sizes],
        "steps": [case.pick([1, 2, 2, 3, 7]) for _ in sizes],
    }
    ones = [at for at, size in enumerate(golden.slice(x, **param).shape) if size == 1]
    param["decrease_axis"] = [at for at in ones if case.rng.random() < 0.3]
    output = case.output(golden.slice(x, **param))
    case.check(SlicePE(device, input=case.input(x), output=output, **param))


def split_job(device, seed):
    case = Case(device, seed)
    x, axis = case.array(), case.number(-case.rank, case.rank - 1)
    cuts = sorted(case.number(0, x.shape[axis]) for _ in range(case.number(0, 4)))
    outputs = list(map(case.output, np.split(x, cuts, axis)))
    sections = np.diff([0, *cuts, x.shape[axis]])
    case.check(SplitPE(device, input=case.input(x), outputs=outputs, axis=axis, sections=sections))


def logical_and_compare_job(device, seed):
    case = Case(device, seed)
    op = case.pick([case.pick(["and", "or", "xor", "not"]), case.pick(COMPARES)])
    if op in COMPARES:
        case.dtype = "float16"

    def operand():
        if case.rng.random() < 0.5:
            return case.array()
        first = 0 if case.channels_last else case.number(0, case.rank - 1)
        return case.array([case.pick([1, size]) for size in case.shape[first:]])

    arrays = [operand() for _ in range(1 if op == "not" else 2)]
    operands = list(map(case.input, arrays))
    if op in COMPARES and case.rng.random() < 0.3:
        arrays[1] = operands[1] = float(case.array([1])[0])
    dtype = case.pick([bool, np.float16])
    want = getattr(golden, op if op in COMPARES else f"logical_{op}")(*arrays, dtype=dtype)
    param = dict(zip("xy", operands), op=op, dtype=dtype, output=case.output(want))
    case.check(LogicalPE(device, **param))


def sequence_expand_job(device, seed):
    case = Case(device, seed, min_rank=2)
    x, x_lod = case.array(), []
    if case.rng.random() < 0.6:
        x_lod = [sorted([0, len(x), *(case.number(0, len(x)) for _ in range(case.number(0, 6)))])]
    count = len(x_lod[0]) - 1 if x_lod else len(x)
    repeats = case.rng.integers(0, case.pick([2, 4, 12]), count)
    y_lod = [[0, *np.cumsum(repeats)]]
    want, lod = golden.sequence_expand(x, y_lod, x_lod=x_lod)
    pe = SequenceExpandPE(device, x=case.input(x, x_lod), y_lod=y_lod, output=case.output(want))
    case.check(pe)
    assert pe.param.output.lod == lod


JOBS = [concat_job, crop_job, slice_job, split_job, logical_and_compare_job, sequence_expand_job]
