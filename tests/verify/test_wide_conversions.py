"""A 128-bit engine converts and compares, and needs no Shuffle for it."""

import numpy as np
import pytest

from streampe import golden
from streampe.abi import UNITS
from streampe.driver import open_device
from support.hdl.conversions import FLOATS, PAIRS
from support.hdl.patterns import any_bits
from support.jobs.random_jobs import JOBS

pytestmark = pytest.mark.verify


def opened():
    units = [unit for unit in UNITS if unit not in ("shuffle", "sequence_expand")]
    return open_device("cxxrtl", progress=False, data_width=128, operators=units)


@pytest.mark.parametrize("job", ["copy", "quantize", "less_than"])
def test_random_jobs(job):
    with opened() as device:
        for seed in range(100):
            JOBS[job](device, seed)


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_the_wider_side_moves_a_word_in_every_clock(rng, source, target):
    x = any_bits(rng, 60_001, source)
    with opened() as device:
        got, want = (
            each.copy(x, dtype=target) if target in FLOATS else each.quantize(x, 1, dtype=target)
            for each in (device, golden)
        )
        assert np.asarray(got).tobytes() == want.tobytes()
        assert device.stats.cycles <= max(x.nbytes, want.nbytes) / 16 + 200
