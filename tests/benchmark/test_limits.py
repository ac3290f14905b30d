"""Cycle counts must not regress."""

import sys

import pytest

from streampe.benchmark import cycles, growth, host, report
from streampe.benchmark.table import WORKLOADS
from streampe.driver import open_device
from support.hdl.puppet import needs_compiler

QUICK = report.select(quick=True)


@pytest.fixture(scope="module")
def devices():
    opened = {}
    yield opened
    for device in opened.values():
        device.close()


@pytest.mark.parametrize(
    ("configuration", "workload"),
    [
        pytest.param(
            configuration,
            workload,
            id=f"{configuration.name}-{name}",
            marks=needs_compiler if workload in QUICK else pytest.mark.verify,
        )
        for configuration in cycles.CONFIGURATIONS
        for name, workload in WORKLOADS.items()
        if configuration.slack and configuration.suits(workload)
    ],
)
def test_a_workload_is_right_and_within_its_limit(devices, configuration, workload):
    if configuration not in devices:
        devices[configuration] = configuration.open()
    row = configuration.measure(workload, devices[configuration])
    if row["limit"] is not None:
        assert row["bound"] < row["cycles"] <= row["limit"]


@needs_compiler
def test_a_programs_steps_overlap():
    with cycles.DEFAULT.open() as device:
        found = cycles.measure_program(device)
    assert found["data_cycles"] == 1600
    assert 0 < found["cycles_per_step"] <= 40


def test_stream_units_hardly_pause_between_tensors():
    clocks = {unit: found["clocks"] for unit, found in cycles.measure_idle_clocks().items()}
    assert len(clocks) == 4
    assert max(clocks.values()) <= 4, clocks


@needs_compiler
def test_dispatch_costs_the_same_few_calls_at_any_size():
    with open_device("cxxrtl") as device:
        small, large = host.measure_dispatch(device)["sizes"]
    assert 3 <= large["register_accesses"] <= small["register_accesses"] <= 6
    assert 10 <= large["python_calls"] <= small["python_calls"] <= 60


@needs_compiler
@pytest.mark.parametrize("case", growth.CASES, ids=lambda case: case.name)
def test_memory_grows_no_faster_than_the_job(case, monkeypatch):
    monkeypatch.setattr(growth, "REPEATS", 1)
    found = growth.measure_growth(case._replace(size=case.size // 20), cycles.DEFAULT.open)
    assert 0.5 < found["memory_ratio"] <= 15


def test_memory_includes_the_objects_that_python_recycles():
    def prepare(device, count):
        def work():
            return [(device, device) for _ in range(count)]

        work()  # Python keeps the freed tuples for the next ones.
        return work

    found = growth.measure_growth(growth.Case("pairs", 100, prepare), cycles.DEFAULT.open)
    for count, nbytes in zip(found["sizes"], found["memory_bytes"]):
        assert nbytes >= count * sys.getsizeof((None, None))


@pytest.mark.verify
def test_the_workloads_fill_a_pynq_z2s_memory():
    large = [x for x in WORKLOADS.values() if cycles.PYNQ_Z2.bus.bound(x) >= cycles.RATE_BOUND]
    results = report.measure(large, only_workloads=True, configurations=[cycles.PYNQ_Z2])
    assert 830 <= results["rates"]["pynq_z2_125_mhz"]["megabytes_per_second"] < 1000
