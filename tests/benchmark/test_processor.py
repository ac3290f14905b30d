import numpy as np
import pytest

from streampe import golden
from streampe.benchmark import cycles, text
from streampe.benchmark.processor import jobs
from streampe.benchmark.processor.estimates import PROCESSOR_MHZ, break_even, measure_processor
from streampe.sim.progress import ProgressReporter


@pytest.mark.parametrize("name", jobs.JOBS)
def test_numpy_and_the_engine_are_given_the_same_job(name):
    job = jobs.JOBS[name]
    workload = job.workload(3)
    [expected] = workload.expected(golden, workload.arrays())
    with np.errstate(invalid="ignore"):
        got = job.numpy(*workload.arrays())
    assert (got.shape, got.tobytes()) == (expected.shape, expected.tobytes())


def test_the_engine_wins_once_it_has_made_up_for_the_driver():
    def size(nbytes, numpy_microseconds):
        counts = {"numpy": numpy_microseconds * PROCESSOR_MHZ, "executable": 90 * PROCESSOR_MHZ}
        return {"bytes": nbytes, "instructions": counts, "engine_microseconds": nbytes / 1000}

    # numpy takes 10 us a kilobyte and the engine 1, so the driver's 90 are made up at 10 KB.
    sizes = [size(2000, 20), size(50_000, 500)]
    assert (break_even(sizes, "executable"), break_even(sizes, "c")) == (10_000, 0)
    assert break_even([size(2000, 1), size(50_000, 25)], "c") is None


@pytest.mark.verify
def test_numpy_costs_by_the_size_and_the_driver_does_not():
    found = measure_processor(cycles.PYNQ_Z2, ProgressReporter(False))
    for job in found["jobs"]:
        small, large = (size["instructions"] for size in job["sizes"])
        assert 5 < large["numpy"] / small["numpy"] < 16
        assert large["executable"] == pytest.approx(small["executable"], rel=0.2)
        assert large["executable"] < large["repeated_call"] < large["first_call"]
    assert len(text.instruction_table(found)) == len(text.break_even_table(found)) == 7
