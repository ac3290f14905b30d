"""Each folder imports only from those below it, no import is circular, and the driver is light."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ONNX_LIBRARIES = ["google.protobuf", "onnx", "onnx_ir", "onnxruntime"]
ALLOWED = {
    "abi": [],
    "golden": ["abi", "numpy"],
    "hdl": ["abi", "amaranth"],
    "driver": ["abi", "golden.rules", "numpy"],
    "synth": ["abi", "hdl", "amaranth", "amaranth_boards", "jinja2", "numpy", "tomli", "tomllib"],
    "model": ["abi", "driver", "golden", "numpy", *ONNX_LIBRARIES],
    "sim": ["abi", "driver", "golden", "hdl", "synth", "amaranth", "numpy"],
    "benchmark": ["abi", "driver", "golden", "hdl", "model", "sim", "synth", "numpy", "onnx"],
    "cli": ["abi", "benchmark", "driver", "golden", "hdl", "model", "sim", "synth", "numpy"],
}
BOARD_LIBRARIES = ["pynq", "serial"]
HOST_LIBRARIES = ["cv2", "onnx"]
"""For the parts of models, and loaded only if a host asks for them."""
HEAVY = {
    *("amaranth", "jinja2", "wasmtime", *BOARD_LIBRARIES, *HOST_LIBRARIES, *ONNX_LIBRARIES),
    *("streampe.benchmark", "streampe.hdl", "streampe.model", "streampe.sim", "streampe.synth"),
}
FOLDERS = sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))


def imports(source, package):
    """Yield the full name of all that ``source`` imports, wherever in the file."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
            yield from (f"absolute {name}" if "streampe" in name else name for name in names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            prefix = "absolute " if module.startswith("streampe") and not node.level else ""
            yield from (f"{prefix}{module}.{alias.name}" for alias in node.names)


def forbidden(source, package):
    folder = package.split(".")[1]
    allowed = [folder, *ALLOWED[folder], *sys.stdlib_module_names]
    if package == "streampe.driver.boards":
        allowed += BOARD_LIBRARIES
    if package == "streampe.driver.runtime":
        allowed += HOST_LIBRARIES
    names = (name.removeprefix("streampe.") for name in imports(source, package))
    return [name for name in names if not any(f"{name}.".startswith(f"{a}.") for a in allowed)]


def sources(folder):
    """Return the text of each file, by a dotted name such as ``streampe.abi.__init__``."""
    found = {
        ".".join(("streampe", *path.relative_to(ROOT).with_suffix("").parts)): path.read_text(
            "utf-8"
        )
        for path in (ROOT / folder).rglob("*.py")
    }
    assert found
    return found


def cycle(files):
    """Return files that import each other in a circle, or None."""

    def file_of(name):
        candidates = name, f"{name}.__init__", (parent := name.rpartition(".")[0])
        return next((file for file in (*candidates, f"{parent}.__init__") if file in files), None)

    graph = {
        file: {*map(file_of, imports(source, file.rpartition(".")[0]))} - {None}
        for file, source in files.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_what_it_may(folder):
    found = {
        file: forbidden(source, file.rpartition(".")[0]) for file, source in sources(folder).items()
    }
    assert {file: names for file, names in found.items() if names} == {}


def test_the_rules_themselves_have_no_cycle():
    for position, (folder, allowed) in enumerate(ALLOWED.items()):
        assert not {name.split(".")[0] for name in allowed} & {*list(ALLOWED)[position:]}, folder


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_has_no_import_cycle(folder):
    assert cycle(sources(folder)) is None


@pytest.mark.parametrize(
    ("line", "circular"),
    [
        ("from ..a import A", True),
        ("from .. import a", True),
        ("from .. import A", True),
        ("if TYPE_CHECKING:\n  from ..a import A", True),
        ("def f():\n  from ..a import A", True),
        ("from . import B", True),
        ("from .. import c", False),
    ],
)
def test_the_check_sees_a_hidden_cycle(line, circular):
    files = {
        "streampe.x.__init__": "from .a import A",
        "streampe.x.a": "from .room import B",
        "streampe.x.c": "",
        "streampe.x.room.__init__": "from .b import B",
        "streampe.x.room.b": line,
    }
    assert (cycle(files) is not None) == circular


@pytest.mark.parametrize(
    "line",
    [
        "from ..sim import record",
        "from .. import golden",
        "from ..golden import concat",
        "def f():\n  import amaranth.hdl",
        "from streampe.abi import Word",
        "import streampe.abi",
    ],
)
def test_the_check_sees_a_forbidden_import(line):
    assert len(forbidden(line, "streampe.driver")) == 1


def modules_after(code):
    script = f"import sys; before = {{*sys.modules}}; {code}; print(*sys.modules.keys() - before)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    return set(output.splitlines()[-1].split())


def test_the_package_itself_loads_nothing():
    assert modules_after("import streampe") == {"streampe"}


@pytest.mark.parametrize("module", ["streampe.driver", "streampe.golden", "streampe.abi"])
def test_loads_numpy_and_nothing_heavier(module):
    loaded = modules_after(f"import numpy; before = {{*sys.modules}}; import {module}")
    assert not loaded & HEAVY
    assert {name.split(".")[0] for name in loaded} <= {
        "streampe",
        "numpy",
        *sys.stdlib_module_names,
    }


def test_the_command_line_loads_simulators_and_tools_only_to_use_them():
    assert not modules_after("from streampe.cli import main; main([])") & HEAVY
