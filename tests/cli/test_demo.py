import re

import numpy as np
import pytest

from streampe import golden
from streampe.abi import UNITS
from streampe.abi.commands import COMPARE_TABLES
from streampe.benchmark.table import DEMO, SMALL_DEMO
from streampe.cli import demo, main, selftest
from streampe.driver import open_device
from streampe.driver.selftest.workloads import samples
from streampe.sim import record
from support.hdl import saboteur
from support.hdl.puppet import needs_compiler


def rows(text):
    return [line.split() for line in text.splitlines() if " equal " in line]


@needs_compiler
def test_runs_large_tensors_near_the_bus_limit(capsys):
    assert main(["demo"]) == 0
    found = rows(capsys.readouterr().out)
    assert [row[0] for row in found] == [workload.call for workload in DEMO]
    assert all(int(row[-2].replace(",", "")) > 4000 for row in found)
    assert all(75 < float(row[-1].rstrip("%")) <= 100 for row in found)


@needs_compiler
def test_a_board_adds_times_and_rates(capsys):
    assert main(["demo", "--small", "--board", "pynq_z2", "--clock", "100"]) == 0
    found = rows(capsys.readouterr().out)
    assert len(found) == len(SMALL_DEMO)
    for row in found:
        cycles, share, microseconds, rate = (float(x.strip("%").replace(",", "")) for x in row[-4:])
        assert microseconds == pytest.approx(cycles / 100, abs=0.06)
        assert rate == pytest.approx(8 * share, abs=1)


def test_a_wrong_result_is_a_failure(capsys, monkeypatch):
    monkeypatch.setattr(golden, "concat", lambda inputs, axis: np.concatenate(inputs[::-1], axis))
    assert main(["demo", "--small"]) == 1
    output, errors = capsys.readouterr()
    assert rows(output) == []
    assert errors.endswith(f"{SMALL_DEMO[0].name}: the device's result differs from numpy's\n")


@needs_compiler
@pytest.mark.parametrize(
    "workloads", [DEMO, SMALL_DEMO, [x for _, x in samples(16)]], ids=["demo", "small", "selftest"]
)
def test_every_unit_takes_part(workloads):
    with open_device("cxxrtl") as device, record(device) as timeline:
        for workload in workloads:
            workload.run(device, golden)
    used = {unit for step in timeline.steps for unit in re.findall("[a-z_]+", step.name)}
    if any(x.call in COMPARE_TABLES and x.dtype != "float16" for x in workloads):
        used.add("compare")
    if any("int16" in (x.dtype, x.arguments.get("dtype")) for x in workloads):
        used.add("fixed_point")
    assert used - {"copy"} == set(UNITS)


@pytest.mark.verify
@pytest.mark.parametrize("command", ["demo", "demo --small", "selftest --patience 0"])
@pytest.mark.parametrize("unit", [None, *saboteur.UNITS])
def test_fails_if_any_one_unit_is_broken(unit, command, monkeypatch, capsys):
    for module in demo, selftest:
        monkeypatch.setattr(module, "open_device", lambda *_, **__: saboteur.open_broken(unit))
    status = main(command.split())
    said = "".join(capsys.readouterr())
    broken = unit is not None
    assert status == (1 if broken else 0)
    assert ("differ" in said or "not numpy's" in said) == broken
