import json
import runpy
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from streampe.benchmark import chart, cycles, growth, host, report, table
from streampe.benchmark.table import WORKLOADS
from streampe.cli import main
from streampe.sim.svg import BLUE, ORANGE, SKY
from support.hdl.puppet import needs_compiler


@needs_compiler
def test_prints_json_and_draws_the_chart_from_it(capsys, tmp_path):
    svg = tmp_path / "chart.svg"
    assert main(["bench", "--only", "concat_3_1", "loop_*", "--json", "--chart", str(svg)]) == 0
    workloads = json.loads(capsys.readouterr().out)["workloads"]
    assert list(workloads) == ["64_bits", "128_bits", "double_latency", "pynq_z2_125_mhz"]
    default, wide, slow, _ = (rows[0] for rows in workloads.values())
    assert (default["bound"], default["limit"], wide["bound"]) == (4096, 4336, 2048)
    assert wide["cycles"] < default["cycles"] < slow["cycles"]

    boxes = list(ElementTree.parse(svg).iterfind("{*}rect"))
    widths = {box.get("fill"): float(box.get("width")) for box in boxes}
    assert widths[BLUE] / widths[ORANGE] == pytest.approx(32_526 / default["cycles"], rel=1e-3)


@needs_compiler
def test_the_report_has_every_figure(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "QUICK_BOUND", 100)
    monkeypatch.setattr(host, "SPEED_PIXELS", {"cxxrtl": 20_000, "amaranth": 4})
    monkeypatch.setattr(growth, "CASES", [case._replace(size=20) for case in growth.CASES])
    area = {"luts": 1234, "flip_flops": 56, "ramb36": 0.5, "ecp5_mhz": 201.5}
    monkeypatch.setattr("streampe.synth.measure.measure_all", lambda **_: {"concat": area})
    assert main(["bench", "--quick", "--synth", "--json", str(tmp_path / "bench.json")]) == 0
    results, text = json.loads((tmp_path / "bench.json").read_text()), capsys.readouterr().out
    assert results["synthesis"] == {"concat": area}
    assert results["simulator"]["ratio"] > 1
    for phrase in "loop_condition", "Program of 100", "Idle clocks", "Python calls", "cycles/s":
        assert phrase in text
    assert f"{growth.CASES[0].name}, N = 200 against 20: " in text
    assert "concat 1,234 56 0.5 201.5" in " ".join(text.split())


@needs_compiler
def test_the_manuals_tables_and_the_chart_follow_from_the_results(monkeypatch):
    monkeypatch.setattr(cycles, "CONFIGURATIONS", [cycles.DEFAULT, cycles.WITHOUT_SHUFFLE])
    chosen = [WORKLOADS["layout_to_nhwc"]]
    results = report.measure(chosen, only_workloads=True)
    (fast,), (plain,) = results["workloads"].values()
    assert abs(fast["estimate"] / fast["cycles"] - 1) < 0.1

    measure = runpy.run_path(Path(__file__).parents[2] / "docs" / "measure.py")
    assert set(measure["HEADLINES"].split()) <= WORKLOADS.keys()
    monkeypatch.setattr(table, "SLOW", chosen)
    page = "".join(f"<!-- measured: {name} -->\nold\n<!-- end -->\n" for name in measure["BLOCKS"])
    page = measure["render"](page, results)
    figures = f"| {fast['cycles']:,} | {fast['share']:.1%} | 48,645 |"
    assert f"| `layout_to_nhwc` | int8 [1,128,28,28] {figures}\n" in page
    assert page.count("\nold\n") == len(measure["BLOCKS"]) - 1

    boxes = ElementTree.fromstring(chart.chart(results["workloads"])).iterfind("{*}rect")
    widths = {box.get("fill"): float(box.get("width")) for box in boxes}
    assert widths[BLUE] / widths[SKY] == pytest.approx(plain["cycles"] / fast["cycles"], rel=1e-2)


@needs_compiler
def test_a_board_gives_times_and_rates(capsys):
    arguments = "bench --only copy_256k concat_3_1 --board zedboard --clock 50"
    assert main([*arguments.split(), "--json"]) == 0
    results = json.loads(capsys.readouterr().out)
    [[_, row]] = results["workloads"].values()
    assert row["microseconds"] == pytest.approx(row["cycles"] / 50, abs=0.1)
    assert 390 < row["megabytes_per_second"] < 8 * 50
    rate = results["rates"]["zedboard_50_mhz"]
    assert (rate["workloads"], rate["least"]) == (1, None)
    assert rate["megabytes_per_second"] == pytest.approx(row["megabytes_per_second"], abs=0.5)

    rate["least"] = 400
    assert report.misses(results) == [
        f"zedboard_50_mhz, MB/s: {rate['megabytes_per_second']} < 400"
    ]
    assert main(arguments.split()) == 0
    assert capsys.readouterr().out.splitlines()[0].split()[-2:] == ["us", "MB/s"]


@needs_compiler
def test_check_fails_on_a_count_over_its_limit(capsys, monkeypatch):
    monkeypatch.setattr(cycles, "CONFIGURATIONS", [replace(cycles.DEFAULT, slack=(1, 0))])
    assert main(["bench", "--only", "loop_condition"]) == 0
    assert main(["bench", "--only", "loop_condition", "--check"]) == 1
    assert "over its limit: loop_condition (64_bits), cycles" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--only", "nothing"],
            f"no workload matches 'nothing'; there are {next(iter(WORKLOADS))}",
        ),
        (["--only", "unet_crop", "--quick"], "--quick leaves out every workload"),
        (["--only", "not_bool", "--chart", "chart.svg"], "--chart needs a workload"),
        (["--board", "kv260"], "there is no model of the memory of board 'kv260'"),
        (["--clock", "100"], "--clock needs --board"),
        (["--board", "pynq_z2", "--chart", "chart.svg"], "--chart cannot go with --board"),
        (["--json", "no/such/folder.json"], "cannot write no/such/folder.json: No such file"),
    ],
)
def test_refuses_bad_arguments_before_any_work(arguments, message, capsys):
    assert main(["bench", *arguments]) == 1
    assert capsys.readouterr().err.startswith(f"streampe: error: {message}")
