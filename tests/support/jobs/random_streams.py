"""Random views through a user's core, under random stalls of the memory and of the core."""

import numpy as np

from support.hdl.toy_cores import AMOUNT, CORES, LASTS, STALLS
from support.jobs.guarded import Playground, open_compiled


def open_with_cores(**options):
    """Every test of cores opens this engine, so that it is compiled once for each width."""
    return open_compiled(operators=["crop"], cores=[core.imported() for core in CORES], **options)


def scattered(rng, tensor, array):
    """Return the same view of both: permuted, strided and flipped, with shape (..., 2, 8)."""
    order = [*rng.permutation(array.ndim - 2), array.ndim - 2, array.ndim - 1]
    if rng.random() < 0.5:
        order[-2:] = order[:-3:-1]
    steps = rng.choice([-2, -1, 1, 2], array.ndim)
    cuts = [slice(None, None, int(step)) for step in steps]
    sample = ..., slice(2), slice(8)
    return (x.transpose(*map(int, order))[tuple(cuts)][sample] for x in (tensor, array))


def stream_job(device, seed):
    rng, core = np.random.default_rng(seed), device.cores["bytes"]
    device.backend.configure(stall=rng.choice([0, 0.5]), seed=seed)
    amount = int(rng.integers(256))
    for offset, value in (AMOUNT, amount), (STALLS, int(rng.integers(2))), (LASTS, 0):
        core.write(offset, value)
    shape = (*rng.integers(1, 4, rng.integers(5)), 16, 16)
    array, ground = rng.integers(0, 256, shape, np.uint8), Playground(device, rng)
    view, x = scattered(rng, ground.input(array), array)
    out = ground.output((x + np.uint8(amount))[..., ::-1])
    device.stream(view, "bytes", out=out[..., ::-1])
    ground.check()
    assert core.read(LASTS) == 1
