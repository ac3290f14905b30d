"""The operators through the unmodified back ends, over a cache that is not coherent."""

import numpy as np
import pytest

from streampe import golden
from streampe.abi.zynq import ZYNQ_FAMILIES
from streampe.driver.selftest.checks import check_operators
from support.boards.doubler import noise
from support.boards.pynq_releases import VERSIONS
from support.boards.zynq_system import needs_simulator, with_pynq

pytestmark = needs_simulator

SETUPS = [
    *(("linux", family) for family in ZYNQ_FAMILIES),
    *(("pynq", family, version) for family in ZYNQ_FAMILIES for version in VERSIONS),
]


@pytest.mark.parametrize(
    "setup", [with_pynq(each) if "pynq" in each else each for each in SETUPS], ids="-".join
)
def test_every_operator_equals_golden(make_zynq, setup):
    verdicts = list(check_operators(make_zynq(*setup).open(), golden))
    assert len(verdicts) > 15
    assert [verdict for verdict in verdicts if verdict.skipped or verdict.problem] == []


@pytest.mark.parametrize("polls", [False, True])
def test_random_jobs_in_recycled_memory_under_stalls(zynq, rng, polls):
    device = zynq.open(interrupt=None) if polls else zynq.open()
    zynq.engine.configure(stall=0.3)
    for dtype in np.float16, np.int8, np.float32, np.int64:
        rows, columns, more = rng.integers(2, 30, 3).tolist()
        x, y = noise(rng, rows, columns, dtype=dtype), noise(rng, rows, more, dtype=dtype)
        offsets, y_lod = [1, columns // 2], [np.cumsum([0, *rng.integers(0, 3, rows - 1)])]

        joined = device.concat([x, y], 1)
        cropped = device.crop(joined, offsets, [-1, more])
        expanded = device.sequence_expand(cropped, y_lod)
        mask = device.logical_xor(expanded, y[:1])

        expected = golden.crop(golden.concat([x, y], 1), offsets, [-1, more])
        expected, _ = golden.sequence_expand(expected, y_lod)
        assert expanded.numpy().tobytes() == expected.tobytes()
        assert mask.numpy().tobytes() == golden.logical_xor(expected, y[:1]).tobytes()
