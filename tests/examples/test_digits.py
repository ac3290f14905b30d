"""The digit classifier, from training to its scores in the simulator."""

import re
import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.verify

SCRIPT = Path(__file__).parents[2] / "examples" / "cores" / "digits.py"


def test_the_core_equals_its_numpy_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(SCRIPT), run_name="__main__")
    printed = capsys.readouterr().out
    assert "(450, 10) matches numpy" in printed
    ours, numpys = map(float, re.findall(r"([\d.]+)%", printed))
    assert ours == numpys > 90
    assert float(re.search(r"([\d.]+) for each frame", printed)[1]) < 60
