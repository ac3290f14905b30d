"""Engines with other inputs and units run every job that they accept."""

import pytest

from streampe.driver import open_device
from support.jobs.random_jobs import JOBS, logical_and_compare_job

pytestmark = pytest.mark.verify


@pytest.mark.parametrize(
    "parameters",
    [{"inputs": 7, "operators": ["concat", "logical"]}, {"operators": ["sequence_expand"]}],
    ids=["seven inputs", "sequence_expand alone"],
)
def test_random_jobs(parameters):
    with open_device("cxxrtl", progress=False, **parameters) as device:
        for job in JOBS:
            if job is logical_and_compare_job and "logical" not in parameters["operators"]:
                with pytest.raises(ValueError, match="needs the logical unit"):
                    device.logical_not([True])
                continue
            for seed in range(60):
                job(device, seed)
