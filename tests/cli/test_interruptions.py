"""A command that is stopped, or cannot write, says so in one line and leaves every file alone."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streampe.driver import open_device
from support.hdl.puppet import needs_compiler

MODULE = [sys.executable, "-m", "streampe"]
X = np.arange(1000, dtype=np.float16)

pytestmark = needs_compiler


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    open_device("cxxrtl").close()  # Compiled now, not under a limit.
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "name", "limit"),
    [
        ("run concat x.npy -o x.npy", "x.npy", 1024),
        ("run split x.npy --sections 1,999 -o x.npy -o rest.npy", "rest.npy", 1024),
        ("run concat x.npy x.npy -o x.npy --timeline t.svg", "t.svg", 1024),
        ("run concat x.npy -o x.npy --vcd w.vcd --device amaranth", "w.vcd", 20_000),
        ("bench --only slow_crop_5_of_10 --json x.npy", "x.npy", 100),
    ],
)
def test_a_write_that_fails_changes_no_file(command, name, limit):
    before = files()
    done = subprocess.run(
        [*MODULE, *command.split()],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 1
    assert done.stderr.endswith(f"streampe: error: cannot write {name}: File too large\n")
    assert "Traceback" not in done.stderr
    assert files() == before


def test_a_name_that_standard_output_cannot_encode_is_escaped():
    environment = {**os.environ, "PYTHONUTF8": "1", "PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output([*MODULE, "run", "not", "x.npy", "-o", "é"], env=environment)
    assert output.startswith(rb"\xe9: bool[1000]")
    assert np.load("é").sum() == 1


def test_arrays_come_and_go_through_pipes():
    command = [*MODULE, "run", "concat", "/dev/stdin", "-o", "/dev/stdout"]
    assert subprocess.check_output(command, input=files()["x.npy"]) == files()["x.npy"]


SIGNAL_AT = """
import signal, sys
from streampe.cli import main

def watch(frame, event, argument):
    if frame.f_code.co_name == "{function}" and "{file}" in frame.f_code.co_filename:
        sys.setprofile(None)
        signal.raise_signal({number})

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.setprofile(watch)
sys.exit(main(["run", "not", "x.npy", "-o", "x.npy"]))
"""


@pytest.mark.parametrize(
    ("number", "file", "function", "line"),
    [
        (signal.SIGINT, "numpy", "<module>", "interrupted"),
        (signal.SIGTERM, "compiled.py", "run", "terminated"),
        (signal.SIGHUP, "npy.py", "save", "terminated"),
    ],
)
def test_a_signal_leaves_one_line_and_no_scratch_file(number, file, function, line):
    before = files()
    script = SIGNAL_AT.format(number=int(number), file=file, function=function)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + number, f"streampe: {line}\n")
    assert files() == before
