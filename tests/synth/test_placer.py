"""The placer, on a made-up chip. test_signoff has nextpnr route what it makes of a real one."""

import json
import re
from collections import defaultdict
from itertools import pairwise
from types import SimpleNamespace

import pytest

from streampe.synth import ToolError, tools
from streampe.synth.xc7 import placer

pytestmark = pytest.mark.skipif(tools.find_compiler() is None, reason="needs a C++ compiler")

STAGES, ENABLES, CARRIES = 120, 7, 4


def chip(folder, columns=12, rows=12):
    """Every third column can hold memory."""
    (folder / "timings").mkdir(exist_ok=True)
    (folder / "timings/PSS2.sdf").write_text("")
    grid = {"INT_L_X0Y0": {"type": "INT_L", "grid_x": 0, "grid_y": 0}}
    for x in range(1, columns + 1):
        kind = "CLBLL_L" if x % 3 else "CLBLM_L"
        grid |= {f"{kind}_X{x}Y{y}": {"type": kind, "grid_x": x, "grid_y": y} for y in range(rows)}
    return SimpleNamespace(grid=grid, folder=folder)


def cell(kind, was, inputs, outputs, bel=None, pins=()):
    ports = {"inputs": inputs, "outputs": outputs, "pins": dict(pins)}
    return {"kind": kind, "was": was, "bel": bel, **ports}


def lut(source, result):
    return cell("SLICE_LUTX", "LUT1", {"A1": source}, {"O6": result})


def design():
    """A pipeline from the processor, with a LUT before every other stage; an adder; a LUT RAM."""
    cells = {"processor": cell("PS7_PS7", "PS7", {}, {"OUT": "q0"}, "X0Y0/PS7", {"OUT": [0, 0]})}
    for n in range(STAGES):
        if n % 2:
            cells[f"lut{n}"] = lut(f"q{n}", f"d{n}")
        inputs = {"D": f"d{n}" if n % 2 else f"q{n}", "CE": f"enable{n % ENABLES}"}
        cells[f"ff{n}"] = cell("SLICE_FFX", "FDRE", inputs, {"Q": f"q{n + 1}"})
    for n in range(CARRIES):
        cells[f"sum{n}"] = lut(f"q{n + 1}", f"s{n}")
        inputs = {"S0": f"s{n}"} | ({"CIN": f"c{n - 1}"} if n else {})
        cells[f"carry{n}"] = cell("CARRY4", "CARRY4", inputs, {"CO3": f"c{n}"})
    cells["ram/DPR2"] = cell("SLICE_LUTX", "RAMD64E", {"A1": "q9"}, {"O6": "word"})
    return cells


def place(folder, cells, seed=1, **size):
    (folder / "packed.json").write_text(json.dumps(cells))
    return placer.place(folder / "packed.json", chip(folder, **size), seed, tools.silent)


def test_a_placement_is_legal_short_and_the_same_every_time(tmp_path):
    bels = place(tmp_path, cells := design())
    assert bels == place(tmp_path, cells)
    assert bels.keys() == cells.keys()
    assert len(set(bels.values())) == len(bels)

    def position(name):
        return tuple(map(int, re.match(r"X(\d+)Y(\d+)/SLICE_X(\d)", bels[name]).groups()))

    enables = defaultdict(set)
    for n in range(STAGES):
        enables[position(f"ff{n}")].add(n % ENABLES)
        if n % 2:
            assert bels[f"lut{n}"] == bels[f"ff{n}"].replace("FF", "6LUT")
    assert {len(each) for each in enables.values()} == {1}

    x, y, side = position("carry0")
    for n in range(CARRIES):
        assert position(f"carry{n}") == (x, y + n, side)
        assert bels[f"sum{n}"] == bels[f"carry{n}"].replace("CARRY4", "A6LUT")
    assert position("ram/DPR2")[0] % 3 == 0
    assert bels["ram/DPR2"].endswith("SLICE_X0Y0.C6LUT")

    # Two places at random are 8 apart on average.
    stages = [position(f"ff{n}") for n in range(STAGES)]
    assert sum(abs(a[0] - b[0]) + abs(a[1] - b[1]) for a, b in pairwise(stages)) < 2 * STAGES


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        ({"columns": 3, "rows": 3}, "needs 20 of 18 slices of logic"),
        ({"columns": 2, "rows": 9}, "needs 1 of 0 slices of memory"),
        ({"columns": 9, "rows": 3}, "no room for a carry chain of 16 bits"),
    ],
)
def test_what_does_not_fit_is_named(tmp_path, size, cause):
    with pytest.raises(ToolError, match=cause):
        place(tmp_path, design(), **size)


def test_more_enables_than_slices(tmp_path):
    cells = design()
    for n in range(STAGES):
        cells[f"ff{n}"]["inputs"]["CE"] = f"enable{n}"
    with pytest.raises(ToolError, match="too few slices for the flip-flops' different enables"):
        place(tmp_path, cells, columns=6, rows=6)
