"""The operators through the unmodified back ends, over a cache that is not coherent."""

import numpy as np
import pytest

from streampe import golden
from streampe.driver.selftest import check_operators
from support.boards.fake_pynq import VERSIONS
from support.boards.rigs import needs_simulator, noise

pytestmark = needs_simulator

SETUPS = [
    ("linux", "zynq7000"),
    ("linux", "zynqmp"),
    *(("pynq", "zynq7000", version) for version in VERSIONS[:2]),
    ("pynq", "zynqmp", VERSIONS[2]),
]


@pytest.mark.parametrize("setup", SETUPS, ids="-".join)
def test_every_operator_equals_golden(make_rig, setup):
    verdicts = list(check_operators(make_rig(*setup).open(), golden))
    assert len(verdicts) > 15
    assert [verdict for verdict in verdicts if verdict.skipped or verdict.problem] == []


@pytest.mark.parametrize("polls", [False, True])
def test_random_jobs_in_recycled_memory_under_stalls(rig, rng, polls):
    device = rig.open(interrupt=None) if polls else rig.open()
    rig.engine.configure(stall=0.3)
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
