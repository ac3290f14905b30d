"""A Kria build as an app: a folder that `xmutil loadapp` takes."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from ..abi.manifest import STEM

FOLDER = "app"
"""Apart from the build's other files, because the loader takes any .bit or .bin that it finds."""

_COPIED = (f"{STEM}.bin", f"{STEM}.dtbo")
FILES = (*_COPIED, "shell.json")


def write_app(build: Path) -> str:
    """Fill the app's folder from the finished ``build``, and return how to install it."""
    app = build / FOLDER
    app.mkdir(exist_ok=True)
    # One design fills the whole fabric: there are no slots to reconfigure.
    shell = {"shell_type": "XRT_FLAT", "num_slots": "1"}
    (app / "shell.json").write_text(json.dumps(shell, indent=2) + "\n")
    absent = [name for name in _COPIED if not (build / name).exists()]
    for name in {*_COPIED} - {*absent}:
        shutil.copyfile(build / name, app / name)
    first = f"add {absent[0]}, which dtc compiles; " if absent else ""
    return f"{first}copy {app} to /lib/firmware/xilinx/{STEM}, then `xmutil loadapp {STEM}`"
