"""Each folder imports only from the folders below it, and the driver stays light."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED = {
    "golden": ["numpy"],
    "abi": [],
    "hdl": ["abi", "amaranth"],
    "driver": ["abi", "golden.shapes", "numpy"],
    "sim": ["abi", "driver", "golden", "hdl", "amaranth", "numpy"],
    "synth": ["abi", "hdl", "amaranth", "amaranth_boards", "jinja2"],
    "cli": ["abi", "driver", "golden", "hdl", "sim", "synth", "numpy"],
}
BOARD_LIBRARIES = ["pynq", "serial"]
HEAVY = {"amaranth", "wasmtime", "pynq", "serial", "streampe.hdl", "streampe.sim", "streampe.synth"}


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
    names = (name.removeprefix("streampe.") for name in imports(source, package))
    return [name for name in names if not any(f"{name}.".startswith(f"{a}.") for a in allowed)]


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_imports_only_what_it_may(folder):
    paths = [path.relative_to(ROOT) for path in (ROOT / folder).rglob("*.py")]
    found = {
        str(path): forbidden(
            (ROOT / path).read_text("utf-8"), ".".join(("streampe", *path.parts[:-1]))
        )
        for path in paths
    }
    assert paths
    assert {path: names for path, names in found.items() if names} == {}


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
