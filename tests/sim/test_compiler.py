import os
import shutil
import subprocess
import sys

import pytest

from streampe.driver import DeviceError
from streampe.sim.fast import compiler
from streampe.sim.fast.compiler import ENGINE_SOURCES, PACKAGE, Blueprint, load_model
from streampe.sim.progress import ProgressReporter
from support.hdl.puppet import needs_compiler

COUNTER = """
from amaranth import Module
from amaranth.lib.wiring import Component, Out

class Counter(Component):
    count: Out(8)

    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.count.eq(self.count + self.scale * STEP)
        return m
"""
LOOP = """
#include "clock.h"
#include "design.h"

EXPORT int count() {
  cxxrtl_design::p_top top;
  streampe::Clock<cxxrtl_design::p_top> clock{top};
  int seen;
  for (int n = 0; n <= CYCLES; n++) clock.cycle([&] { seen = top.p_count.get<uint8_t>(); });
  return seen;
}
"""


@pytest.fixture
def counter(tmp_path, monkeypatch):
    """Return a function that writes a design, and counts ten cycles with its model."""
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path / "a cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.syspath_prepend(tmp_path)

    def count(step=1, scale=1, loop=LOOP, progress=False):
        (tmp_path / "counter.py").write_text(f"STEP = {step}{COUNTER}")
        (tmp_path / "loop.cpp").write_text(loop)
        design = Blueprint("counter:Counter", [tmp_path / "counter.py"], {"scale": scale})
        options = {"constants": {"CYCLES": 10}, "progress": ProgressReporter(progress)}
        return load_model(design, tmp_path / "loop.cpp", **options).count()

    return count


@needs_compiler
def test_a_model_is_rebuilt_when_its_source_or_arguments_change_and_only_then(counter):
    said = []
    counts = [counter(*arguments, progress=said.append) for arguments in [(1, 1), (2, 1), (2, 3)]]
    assert counts == [10, 20, 60]
    assert sum("later runs reuse it" in message for message in said) == 3
    said.clear()
    assert (counter(progress=said.append), said) == (10, [])


@needs_compiler
@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_builds_a_model_too(counter, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    assert counter() == 10


@needs_compiler
def test_a_compiler_error_is_quoted(counter):
    with pytest.raises(DeviceError, match=r"compiling the simulator failed .*no good"):
        counter(loop="#error no good")


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_stops_a_tool_and_its_children(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    readers = []

    class Impatient(ProgressReporter):
        def update(self, message):
            readers.append(pipe.open())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compiler._run(
            "compiling", ["sh", "-c", "(sleep 60; echo alive) >pipe; :"], tmp_path, Impatient()
        )
    with readers[0] as reader:
        assert reader.read() == ""


def test_the_cache_key_covers_every_module_of_the_engine():
    script = """import sys, streampe.hdl
for name, module in sys.modules.items():
    if name.startswith("streampe."):
        print(module.__file__)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    paths = [PACKAGE / path for path in loaded]
    assert len(paths) > 20
    assert [p for p in paths if not any(map(p.is_relative_to, ENGINE_SOURCES))] == []
