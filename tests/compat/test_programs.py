"""What was written against the release runs on today's package: examples, manual and commands."""

import json
import re
import runpy
import shlex

import numpy as np
import pytest

from streampe.cli import main
from support.compat.release import released_tree, run_released
from support.jobs.guarded import random_array

pytestmark = pytest.mark.compat

CODE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXAMPLES = "amaranth_pipeline beam_search score_mask shufflenet_unit unet_skip yolov5_focus"
PAGES = "../README boards export extending migrating programming python simulation units"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page(name):
    return (released_tree() / "docs" / f"{name}.md").read_text()


def commands(verb):
    text = "".join(map(page, [*PAGES.split(), "building"])).replace("\\\n", " ")
    lines = re.findall(rf"^(?:\$ )?streampe ({verb} .*)", text, re.MULTILINE)
    assert lines
    return [shlex.split(line, comments=True) for line in lines]


def test_nothing_is_left_out():
    tree = released_tree()
    assert {path.stem for path in tree.glob("examples/*.py")} == set(EXAMPLES.split())
    with_code = {path.stem for path in tree.glob("docs/*.md") if CODE.search(path.read_text())}
    assert with_code == set(PAGES.split()[1:])


@pytest.mark.parametrize("name", EXAMPLES.split())
def test_an_example(name, capsys):
    runpy.run_path(str(released_tree() / "examples" / f"{name}.py"), run_name="__main__")
    assert "matches numpy" in capsys.readouterr().out


def test_the_notebook(capsys):
    cells = json.loads((released_tree() / "examples/notebook.ipynb").read_text())["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})
    assert "(1, 4, 32, 32) in " in capsys.readouterr().out


@pytest.mark.parametrize("name", PAGES.split())
def test_the_code_of_a_page(name):
    """The pages assert their own results."""
    namespace = {"__name__": "__main__"}
    for block in CODE.findall(page(name)):
        exec(compile(block, name, "exec"), namespace)


def test_the_manuals_runs_write_the_same_files(rng, tmp_path):
    shapes = {"rgb": (1, 3, 8, 8), "mask": (1, 1, 8, 8), "x": (3, 3, 8, 8), "scores": (9, 5)}
    arrays = {name: random_array(rng, shape) for name, shape in shapes.items()}
    for number, command in enumerate(commands("run")):
        if "--vcd" in command:  # A model with a waveform is another compilation of each engine.
            command = [*command, "--device", "amaranth"]
        results = []
        for who in "released", "today":
            (folder := tmp_path / f"{who}-{number}").mkdir()
            for name, array in arrays.items():
                np.save(folder / name, array)
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(folder)
                if who == "today":
                    assert main(command) == 0
                else:
                    run_released("-m", "streampe", *command)
            files = folder.iterdir()
            results.append({p.name: p.suffix == ".npy" and p.read_bytes() for p in files})
        assert results[0] == results[1], command


def interface(folder):
    """Return the ports of each exported core, and the constants of its header."""
    found = set()
    for path in folder.rglob("*.v"):
        top = re.search(rf"^module {path.stem}\b.*?\);", path.read_text(), re.DOTALL | re.MULTILINE)
        ports = re.findall(r"^\s*((?:input|output)\b[^,\n]*)", top[0], re.MULTILINE)
        assert ports
        found |= {(path.name, *port.split()) for port in ports}
    headers = "".join(path.read_text() for path in folder.rglob("*.h"))
    constants = re.findall(r"^#define (\w+) +(\S+)", headers, re.MULTILINE)
    return found, set(constants)


def test_the_manuals_exports_have_the_same_ports_and_constants(tmp_path, monkeypatch):
    units = [["export", unit] for unit in ("concat", "crop", "logical", "sequence_expand")]
    for number, command in enumerate([*commands("export"), *units]):
        released, today = tmp_path / f"released-{number}", tmp_path / f"today-{number}"
        run_released("-m", "streampe", *command, "-o", released)
        assert main([*command, "-o", str(today)]) == 0
        (old_ports, old_constants), (ports, constants) = interface(released), interface(today)
        assert old_ports == ports != set(), command
        assert old_constants <= constants, command
        assert {path.name for path in released.iterdir()} <= {p.name for p in today.iterdir()}
