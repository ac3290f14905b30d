"""Rewrite the manual's measured blocks, and its chart, from the benchmark.

``python docs/measure.py [OPTION...]`` runs ``streampe bench`` with those options, and keeps its
results in build/bench.json. ``python docs/measure.py FILE.json`` takes earlier results instead.
A block whose figures were not measured, such as the area without ``--synth``, stays as it is.
"""

import json
import re
import runpy
import sys
from pathlib import Path

from streampe.benchmark import chart, report
from streampe.benchmark import table as workloads
from streampe.cli import main

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(<!-- measured: (\w+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
table = runpy.run_path(DOCS / "generate.py")["table"]

HEADLINES = """
concat_1_1_1 concat_3_1 concat_5_7 concat_58_58 concat_256_512 yolov5_focus
crop_3_of_4_channels crop_rgb_window unet_crop and_fp16 padding_and_causal compare_threshold
expand_narrow_rows attention_states split_shufflenet split_csp slice_focus_even aligned_concat_3_1
"""
"""Of the many workloads with the tightest limits, those that the manual shows."""


def cycles(results, chosen):
    """Return a table with a column for each configuration that ran any of ``chosen``."""
    names = [workload.name for workload in chosen]
    default, *_ = found = [
        {row["name"]: row for row in results["workloads"].get(configuration, ())}
        for configuration in ("64_bits", "128_bits", "double_latency", "without_shuffle")
    ]
    if not default.keys() >= set(names):
        return None
    titles = "Share", "At 128 bits", "At twice the latency", "Without Shuffle"
    shares = {title: rows for title, rows in zip(titles, found) if rows.keys() & names}
    peers = {
        name: min(filter(None, default[name]["peer_cycles"].values()), default=0) for name in names
    }
    header = ["Workload", "Call and inputs", "Cycles", *shares]
    rows = [
        [
            f"`{workload.name}`" + f" ({workload.network})" * bool(workload.network),
            f"{workload.call}, {workload.dtype} {workload.describe_inputs()}"
            + (", aligned" if workload.aligned else ", channels last" * workload.channels_last),
            f"{default[name]['cycles']:,}",
            *(f"{rows[name]['share']:.1%}" if name in rows else "" for rows in shares.values()),
            *[f"{peers[name]:,}" if peers[name] else ""] * any(peers.values()),
        ]
        for name, workload in zip(names, chosen)
    ]
    return table(header + ["Best peer's cycles"] * any(peers.values()), rows)


def host(results):
    if "program" not in results:
        return None
    return table(["Figure", "Measured"], report.other_figures(results))


def area(results):
    if "synthesis" not in results:
        return None
    header, *rows = report.area_table(results["synthesis"])
    return table(header, rows)


BLOCKS = {
    "cycles": lambda results: cycles(results, [*map(workloads.WORKLOADS.get, HEADLINES.split())]),
    "moves": lambda results: cycles(results, workloads.MOVES),
    "conversions": lambda results: cycles(results, workloads.CONVERSIONS),
    "slow": lambda results: cycles(results, workloads.SLOW),
    "host": host,
    "area": area,
}


def render(page, results):
    return BLOCK.sub(lambda m: m[1] + (BLOCKS[m[2]](results) or m[3]) + m[4], page)


if __name__ == "__main__":
    options = sys.argv[1:]
    if len(options) == 1 and options[0].endswith(".json"):
        source = Path(options[0])
    else:
        source = DOCS.parent / "build" / "bench.json"
        if status := main(["bench", *options, "--json", str(source)]):
            sys.exit(status)
    results = json.loads(source.read_text())
    for path in DOCS.glob("*.md"):
        path.write_text(render(path.read_text("utf-8"), results), "utf-8")
    if {row["name"] for row in results["workloads"]["64_bits"]} >= set(chart.CHARTED):
        (DOCS / "share.svg").write_text(chart.chart(results["workloads"]), "utf-8")
