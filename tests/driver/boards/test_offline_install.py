"""The manual's way onto a board that has no network, and no package but numpy."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/boards.md").read_text()


@pytest.mark.verify
def test_the_manuals_commands_install_a_working_program(tmp_path):
    source, board = tmp_path / "source", tmp_path / "board"
    ignored = shutil.ignore_patterns(".*", "build", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=ignored)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(command, cwd):
        return subprocess.run(
            command, shell=True, cwd=cwd, env=environment, capture_output=True, text=True
        )

    (make_wheel,) = re.findall(r"^pip wheel .*", PAGE, re.MULTILINE)
    (install,) = set(re.findall(r"^pip install .*\.whl", PAGE, re.MULTILINE))
    run(f"{sys.executable} -m {make_wheel}", source).check_returncode()
    run(f"{sys.executable} -m venv board", tmp_path).check_returncode()
    shutil.copy(next(source.glob("build/*.whl")), board)
    site = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(board)}))
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (site / folder.name).symlink_to(folder)
    assert "--no-index" in install
    run(f"bin/{install}", board).check_returncode()

    assert "No module named 'amaranth'" in run("bin/python -c 'import amaranth'", board).stderr
    doctor = run("bin/streampe doctor --uio absent", board)
    assert (doctor.stderr, doctor.stdout.split()[0]) == ("", "kernel")
    np.save(board / "x.npy", np.ones(4, np.float16))
    for command in "selftest", "run concat x.npy x.npy -o y.npy":
        result = run(f"bin/streampe {command} --device linux --uio absent", board)
        assert "there is no UIO device named 'absent'" in result.stderr
