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

from streampe.benchmark import chart, text
from streampe.benchmark import table as workloads
from streampe.benchmark.cycles import PYNQ_Z2
from streampe.cli import main

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(<!-- measured: (\w+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
table = runpy.run_path(DOCS / "generate.py")["table"]

HEADLINES = """
concat_1_1_1 concat_3_1 concat_58_58 concat_256_512 crop_3_of_4_channels crop_rgb_window unet_crop
and_fp16 compare_threshold attention_states split_shufflenet transpose_camera transpose_ssd_head
transpose_tokens transpose_audio layout_to_nhwc pad_reflect to_half_nhwc to_fixed16
dequantize_camera
"""
"""The workloads that the manual shows."""

SHARES = {"64_bits": "Share", "128_bits": "At 128 bits"}


def cycles(results, chosen):
    """Return a row for each of ``chosen``. A column that none has a figure for is left out."""
    measured = {
        configuration: {row["name"]: row for row in rows}
        for configuration, rows in results["workloads"].items()
    }
    default = measured.get("64_bits", {})
    if any(workload.name not in default for workload in chosen):
        return None
    rows = []
    for workload in chosen:
        name, inputs = workload.name, f"{workload.dtype} {workload.describe_inputs()}"
        found = {key: each[name] for key, each in measured.items() if name in each}
        row = {
            "Workload": f"`{name}`",
            "Inputs": f"{inputs}, channels last" if workload.channels_last else inputs,
            "Cycles": f"{default[name]['cycles']:,}",
        }
        row |= {
            title: f"{found[key]['share']:.1%}" for key, title in SHARES.items() if key in found
        }
        if PYNQ_Z2.name in found:
            row["MB/s on a PYNQ-Z2"] = f"{found[PYNQ_Z2.name]['megabytes_per_second']:,.0f}"
        if peers := [count for count in default[name]["peer_cycles"].values() if count]:
            row["Best peer's cycles"] = f"{min(peers):,}"
        rows.append(row)
    header = list(max(rows, key=len))
    return table(header, ([row.get(title, "") for title in header] for row in rows))


def host(results):
    if "program" not in results:
        return None
    # The sessions' ratios stand in models.md.
    return table(["Figure", "Measured"], text.other_figures({**results, "sessions": ()}))


def optional(key, make_rows):
    """Return what makes a table of a part of the results that only some runs have."""

    def block(results):
        if key not in results:
            return None
        header, *rows = make_rows(results[key])
        return table(header, rows)

    return block


BLOCKS = {
    "cycles": lambda results: cycles(results, [*map(workloads.WORKLOADS.get, HEADLINES.split())]),
    "slow": lambda results: cycles(results, workloads.SLOW),
    "host": host,
    "area": optional("synthesis", text.area_table),
    "instructions": optional("processor", text.instruction_table),
    "break_even": optional("processor", text.break_even_table),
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
