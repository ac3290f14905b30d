"""Random shapes, types, layouts and byte addresses, checked on the raw bytes of memory."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.hdl.rig import ENGINES
from support.jobs.guarded import open_compiled
from support.jobs.random_jobs import JOBS


@pytest.fixture(scope="module", params=ENGINES)
def device(request):
    with open_compiled(**ENGINES[request.param]) as device:
        yield device


@pytest.mark.parametrize("seeds", [40, pytest.param(120, marks=pytest.mark.verify)])
@pytest.mark.parametrize("job", JOBS)
def test_memory_holds_goldens_bytes_and_nothing_else_changes(device, job, seeds):
    @settings(max_examples=seeds)
    @given(seed=st.integers(0, 2**31 - 1))
    def check(seed):
        JOBS[job](device, seed)

    check()
