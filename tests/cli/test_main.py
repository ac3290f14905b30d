import os
import subprocess
import sys
from importlib import metadata

import pytest

from streampe.cli import demo, main
from streampe.cli.commands import COMMANDS
from streampe.driver import DeviceError

MODULE = [sys.executable, "-m", "streampe"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: streampe {command}")


def test_no_command_lists_them_all(capsys):
    assert main([]) == 2
    assert set(COMMANDS) <= set(capsys.readouterr().err.split())


def test_a_usage_error_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", "--device"])
    assert capsys.readouterr().err == (
        "streampe demo: error: argument --device: expected one argument "
        "(see streampe demo --help)\n"
    )


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (ValueError("two\n  lines"), 1, "error: two lines"),
        (DeviceError("stuck"), 1, "error: stuck"),
        (
            FileNotFoundError(2, "No such file", "x.npy"),
            1,
            "error: [Errno 2] No such file: 'x.npy'",
        ),
        (MemoryError(), 1, "error: MemoryError"),
        (
            ValueError(f"{'a' * 600}{'b' * 10**6}{'c' * 600}"),
            1,
            f"error: {'a' * 600} ... {'c' * 600}",
        ),
        (
            ModuleNotFoundError("No module named 'amaranth'"),
            1,
            "error: this command needs a package that is not installed: No module named 'amaranth'",
        ),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_failure_is_one_line_and_a_status(error, status, line, monkeypatch, capsys):
    def fail(args):
        raise error

    monkeypatch.setattr(demo, "run", fail)
    assert main(["demo"]) == status
    assert capsys.readouterr() == ("", f"streampe: {line}\n")


def test_runs_as_a_module():
    version = subprocess.check_output([*MODULE, "--version"], text=True)
    assert version.strip() == metadata.version("streampe")


def test_a_closed_pipe_is_not_a_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*MODULE, "boards"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
