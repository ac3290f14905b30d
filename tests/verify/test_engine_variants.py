"""Engines with other inputs and units run every job that they accept."""

import re
from itertools import product

import pytest

from streampe.abi import UNITS
from streampe.driver import open_device
from support.jobs.random_jobs import JOBS

pytestmark = pytest.mark.verify


@pytest.mark.parametrize(
    "parameters",
    [{"inputs": 7, "operators": ["concat", "logical"]}, {"operators": ["sequence_expand"]}],
    ids=["seven inputs", "sequence_expand alone"],
)
def test_random_jobs(parameters):
    with open_device("cxxrtl", progress=False, **parameters) as device:
        lacking = "|".join(set(UNITS) - set(parameters["operators"]))
        for job, seed in product(JOBS.values(), range(30)):
            try:
                job(device, seed)
            except ValueError as error:
                assert re.search(f"needs the ({lacking}) unit", str(error))
