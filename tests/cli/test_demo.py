import numpy as np

from streampe import golden
from streampe.cli import main
from support.hdl.puppet import needs_compiler


def rows(text):
    return [line.split() for line in text.splitlines() if " equal " in line]


@needs_compiler
def test_runs_every_operator_on_large_tensors_near_the_bus_limit(capsys):
    assert main(["demo"]) == 0
    found = rows(capsys.readouterr().out)
    assert {row[0] for row in found} == {"concat", "crop", "logical_and", "sequence_expand"}
    assert all(int(row[-2].replace(",", "")) > 50_000 for row in found)
    assert all(98 < float(row[-1].rstrip("%")) <= 100 for row in found)


def test_a_wrong_result_is_a_failure(capsys, monkeypatch):
    monkeypatch.setattr(golden, "concat", lambda inputs, axis: np.concatenate(inputs[::-1], axis))
    assert main(["demo", "--small"]) == 1
    output, errors = capsys.readouterr()
    assert rows(output) == []
    assert errors.endswith("streampe: error: rgb_mask: the device's result differs from numpy's\n")
