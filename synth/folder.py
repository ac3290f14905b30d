"""Reuse a build folder without losing anything that the user put or changed there."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..abi.manifest import STEM
from . import kria, tools
from .design import TOP

REPORT = "report.txt"

_RECORD = ".streampe-files"
"""The digest and name of each file, as the last build left it."""

_PRODUCTS = [
    *(f"{STEM}.{suffix}" for suffix in ("bit", "bin", "json", "dts", "dtbo")),
    *(f"{kria.FOLDER}/{name}" for name in kria.FILES),
    *(REPORT, "timing.txt"),
]
_WORKING_FILES = [
    *(f"{TOP}.*", f"build_{TOP}.*", "cells.json", "dtc.log", "trellis.log"),
    *("vivado.tcl", "vivado.out", "vivado.log", "vivado_slack.txt", "vivado_*.rpt"),
    *("yosys.ys", "yosys.out", "yosys.log", "memories.txt", "shifters.v"),
    *("nextpnr.log", "chipdb.bin", "pack.py", "packed.json", "place.py", "placement.json"),
    *("openxc7.xdc", "xc7frames2bit.log", "bitread.log"),
]


@contextmanager
def cleared(folder: Path, progress: tools.Progress) -> Iterator[None]:
    """Clear the way for a build, and afterwards note which files are its own.

    The last build's bitstream goes to ``previous``, in place of the one before. Files that the user
    added or changed under a build's names go to a new folder in ``kept``, which is never replaced.
    """
    folder.mkdir(parents=True, exist_ok=True)
    recorded = tools.read_log(folder / _RECORD).splitlines()
    foreign = [name for name, line in _fingerprints(folder).items() if line not in recorded]
    products = [name for name in _PRODUCTS if (folder / name).is_file()]
    # A bitstream is of no use without its manifest, so the products move together.
    if foreign:
        numbered = (folder / "kept" / str(number) for number in itertools.count(1))
        kept = next(path for path in numbered if not path.exists())
        others = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        progress(f"Moving {foreign[0]}{others}, which this build would replace, to {kept}")
        _move(folder, list(dict.fromkeys([*foreign, *products])), kept)
    elif f"{STEM}.bit" in products:
        previous = folder / "previous"
        progress(f"Moving the earlier bitstream and its files to {previous}")
        for name in _PRODUCTS:
            (previous / name).unlink(missing_ok=True)
        _move(folder, products, previous)
    for name in _PRODUCTS:
        (folder / name).unlink(missing_ok=True)
    try:
        yield
    finally:
        (folder / _RECORD).write_text("\n".join(_fingerprints(folder).values()), encoding="utf-8")


def _fingerprints(folder: Path) -> dict[str, str]:
    paths = [path for pattern in (*_PRODUCTS, *_WORKING_FILES) for path in folder.glob(pattern)]
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    return {
        name: f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}"
        for name in names
    }


def _move(folder: Path, names: list[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).replace(target / name)
