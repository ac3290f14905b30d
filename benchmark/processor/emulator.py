"""Run a module on Debian's 32-bit ARM Python under QEMU, and count its instructions."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from ...sim.fast.compiler import PACKAGE
from ...sim.progress import ProgressReporter
from ...sim.virtual.downloads import GUEST_SUITE, cached_folder, unsupported
from ...sim.virtual.image import build_plugin
from ...synth import debian, tools

_PACKAGES = {"amd64": "qemu-user", "armhf": "python3-numpy"}
"""QEMU's static build would not do: it takes no plugins."""


def count_instructions(module: str, progress: ProgressReporter) -> list[int]:
    """Return the instructions between each pair of the module's calls of ``os.getppid``."""
    if problem := unsupported():
        raise tools.ToolError(f"the ARM emulator cannot run here: {problem}")
    host, guest = (_unpacked(architecture, progress) for architecture in _PACKAGES)
    libraries = guest / "usr/lib/arm-linux-gnueabihf"
    progress.notice("counting instructions on an emulated Cortex-A9")
    with tempfile.TemporaryDirectory(prefix="streampe-") as name:
        folder = Path(name)
        lines: list[str] = []
        (folder / "streampe").symlink_to(PACKAGE)
        build_plugin(Path(__file__).with_name("counter.c"), folder / "counter.so")
        command = [
            *debian.launcher(host),
            f"{host}/usr/bin/qemu-arm",
            *("-cpu", "cortex-a9", "-plugin", "./counter.so", "-L", str(guest)),
            *("-E", f"LD_LIBRARY_PATH={libraries}/blas:{libraries}/lapack", "-U", "PYTHONPATH"),
            *(f"{guest}/usr/bin/python3", "-s", "-m", module),
        ]
        if tools.follow(command, folder, lines.append, PYTHONHASHSEED="0"):
            cause = tools.cause("\n".join(lines))
            raise tools.ToolError(f"the emulated processor failed: {cause}")
    totals = [int(found[1]) for line in lines if (found := re.match(r"instructions (\d+)", line))]
    return [end - start for start, end in zip(totals[::2], totals[1::2])]


def _unpacked(architecture: str, progress: ProgressReporter) -> Path:
    package = _PACKAGES[architecture]

    def make(root: Path, scratch: Path) -> None:
        archive = debian.Archive(
            scratch / "apt", [GUEST_SUITE], architecture=architecture, progress=progress.notice
        )
        debian.unpack(archive.download([package]), root)

    return cached_folder(f"{package}-{architecture}", GUEST_SUITE, make, progress.notice)
