"""20,000 seeded chains of views equal numpy's, a tenth of them on the released engine."""

import pytest

from support.compat.release import open_released_engine
from support.jobs.guarded import open_compiled
from support.jobs.view_chains import view_chain_job


def run_chains(device, seeds):
    with device:
        for seed in seeds:
            try:
                view_chain_job(device, seed)
            except Exception as error:
                raise AssertionError(f"the chain of seed {seed} failed") from error


@pytest.mark.verify
def test_on_todays_engine():
    run_chains(open_compiled(), range(18_000))


@pytest.mark.compat
def test_on_the_released_engine():
    run_chains(open_released_engine("3f55871", progress=False), range(18_000, 20_000))
