import json
from xml.etree import ElementTree

import pytest

from streampe.cli import main
from streampe.sim.benchmark import cycles, host, report
from streampe.sim.benchmark.table import WORKLOADS
from streampe.sim.svg import BLUE, ORANGE
from support.hdl.puppet import needs_compiler


@needs_compiler
def test_prints_json_and_draws_the_chart_from_it(capsys, tmp_path):
    chart = tmp_path / "chart.svg"
    assert main(["bench", "--only", "concat_3_1", "loop_*", "--json", "--chart", str(chart)]) == 0
    workloads = json.loads(capsys.readouterr().out)["workloads"]
    assert list(workloads) == ["64_bits", "128_bits", "double_latency"]
    default, wide, slow = (rows[0] for rows in workloads.values())
    assert (default["bound"], default["limit"], wide["bound"]) == (4096, 4336, 2048)
    assert wide["cycles"] < default["cycles"] < slow["cycles"]

    boxes = list(ElementTree.parse(chart).iterfind("{*}rect"))
    widths = {box.get("fill"): float(box.get("width")) for box in boxes}
    assert widths[BLUE] / widths[ORANGE] == pytest.approx(32_526 / default["cycles"], rel=1e-3)


@needs_compiler
def test_the_report_has_every_figure(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "QUICK_BOUND", 100)
    monkeypatch.setattr(host, "SPEED_PIXELS", {"cxxrtl": 20_000, "amaranth": 4})
    monkeypatch.setattr(host, "SCALING_PIXELS", 4096)
    area = {"luts": 1234, "flip_flops": 56, "ramb36": 0.5, "ecp5_mhz": 201.5}
    monkeypatch.setattr("streampe.synth.measure.measure_all", lambda **_: {"concat": area})
    assert main(["bench", "--quick", "--synth", "--json", str(tmp_path / "bench.json")]) == 0
    results, text = json.loads((tmp_path / "bench.json").read_text()), capsys.readouterr().out
    assert results["synthesis"] == {"concat": area}
    assert results["simulator"]["ratio"] > 1
    for phrase in "loop_condition", "Program of 100", "Idle clocks", "Python calls", "cycles/s":
        assert phrase in text
    assert "concat 1,234 56 0.5 201.5" in " ".join(text.split())


@needs_compiler
def test_check_fails_on_a_count_over_its_limit(capsys, monkeypatch):
    monkeypatch.setattr(cycles, "CONFIGURATIONS", [cycles.Configuration("strict", (1, 0))])
    assert main(["bench", "--only", "loop_condition"]) == 0
    assert main(["bench", "--only", "loop_condition", "--check"]) == 1
    assert "over its limit: loop_condition (strict), cycles" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--only", "nothing"],
            f"no workload matches 'nothing'; there are {next(iter(WORKLOADS))}",
        ),
        (["--only", "unet_crop", "--quick"], "--quick leaves out every workload"),
        (["--only", "not_bool", "--chart", "chart.svg"], "--chart needs a workload"),
        (["--json", "no/such/folder.json"], "cannot write no/such/folder.json: No such file"),
    ],
)
def test_refuses_bad_arguments_before_any_work(arguments, message, capsys):
    assert main(["bench", *arguments]) == 1
    assert capsys.readouterr().err.startswith(f"streampe: error: {message}")
