"""The manual's new move, put into a copy of the package as one file, works everywhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from support.hdl.puppet import needs_compiler
from support.jobs.guarded import assert_same

ROOT = Path(__file__).parents[2]

USES = """
import numpy as np
from streampe.cli import main
from streampe.driver import RotatePE, open_device, trace

x = np.load("x.npy")
with open_device("sim") as device:
    np.save("call", device.rotate(x, clockwise=True).numpy())
    pe = RotatePE(device, input=device.tensor(x), clockwise=True)
    pe.apply()
    pe.dispatch()
    np.save("pe", pe.param.output.numpy())
    executable = trace(lambda d, x: {"y": d.rotate(d.rotate(d.rotate(x)))}, {"x": x})
    assert len(executable.buffers) == 2
    np.save("traced", *device.load(executable).run(None, {"x": x}))
assert main("run rotate x.npy --clockwise yes -o command.npy".split()) == 0
"""


@needs_compiler
def test_one_file_gives_a_call_a_pe_a_command_and_a_traced_call(tmp_path):
    package = tmp_path / "streampe"
    for folder in (path.parent for path in ROOT.glob("*/__init__.py")):
        shutil.copytree(folder, package / folder.name)
    shutil.copy(ROOT / "__init__.py", package)
    block = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    (package / "driver/operators/rotating.py").write_text(block[1])

    x = np.arange(24, dtype=np.int8).reshape(1, 2, 3, 4)
    np.save(tmp_path / "x.npy", x)
    subprocess.run([sys.executable, "-c", USES], cwd=tmp_path, check=True)
    for use in "call", "pe", "traced", "command":
        assert_same(np.load(tmp_path / f"{use}.npy"), np.rot90(x, -1, (2, 3)))
