"""The example notebook runs as it is, and on a board with its one call changed."""

import json
from pathlib import Path

from support.boards.zynq_system import needs_simulator

pytestmark = needs_simulator

NOTEBOOK = Path(__file__).parents[3] / "examples/notebook.ipynb"


def run_cells(device=None):
    """With ``device``, use the call that the notebook has commented out for it."""
    namespace = {}
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        source = "".join(cell["source"])
        if device is not None:
            call = f'device = open_device("{device}"'
            source = source.replace('device = open_device("sim")', "").replace(f"# {call}", call)
        if cell["cell_type"] == "code":
            exec(source, namespace)
    return namespace


def test_in_simulation(capsys):
    run_cells()
    assert "(1, 4, 32, 32) in " in capsys.readouterr().out


def test_on_a_zynq(zynq, monkeypatch):
    monkeypatch.chdir(zynq.bitstream.parent)
    assert run_cells(zynq.name)["expected"].shape == (1, 4, 24, 24)
    assert zynq.board.accesses > 0
