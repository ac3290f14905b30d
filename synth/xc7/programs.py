"""Install and find Debian's builds of nextpnr and Project X-Ray."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...abi.folders import cache_folder
from .. import debian, tools
from ..tools import Progress, ToolError

NEXTPNR, FRAMES_TO_BIT, BITREAD = "nextpnr-himbaechel-xilinx", "xc7frames2bit", "bitread"
SUITE = "forky"
PACKAGES = (NEXTPNR, f"{NEXTPNR}-chipdb", "prjxray", "prjxray-database")
DTC, DTC_PACKAGE = "dtc", "device-tree-compiler"
DIES = ("xc7z010", "xc7z020")
INSTALL = "streampe toolchain install"

_CHIPDBS = "share/nextpnr/himbaechel/xilinx"
_DATABASES = "share/prjxray/database"
_VERSIONS = "versions.json"
_UNPACKED_BYTES = 800_000_000


def serves(part: str) -> bool:
    """Whether both databases have ``part``. They lack the single-core and the larger Zynqs."""
    return bool(re.fullmatch(r"xc7z0(10clg(225|400)|20clg(400|484))-[123]", part))


@dataclass(frozen=True)
class Programs:
    """The tools and data under ``prefix``, as under /usr. ``launcher`` starts each program.

    With no ``launcher`` the programs are on PATH, where nextpnr may have another name.
    """

    prefix: Path
    chipdb: Path | None
    database: Path
    launcher: Sequence[str]
    versions: Mapping[str, str]
    nextpnr: str = NEXTPNR

    def command(self, program: str) -> list[str]:
        program = self.nextpnr if program == NEXTPNR else program
        return [*self.launcher, str(self.prefix / "bin" / program)] if self.launcher else [program]

    def chipdb_of(self, die: str) -> Path:
        return self.chipdb or self.prefix / _CHIPDBS / f"chipdb-{die}.bin"

    @property
    def environment(self) -> dict[str, str]:
        """nextpnr holds a Python, which must load its own library and none of the user's."""
        home = {"PYTHONHOME": str(self.prefix)} if self.launcher else {}
        return {**home, "PYTHONPATH": "", "PYTHONNOUSERSITE": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def folder() -> Path:
    return cache_folder() / "toolchain"


def find() -> Programs | None:
    """Return the tools in the cache, or else those that the system has installed."""
    if _is_complete(root := folder()):
        usr, versions = root / "usr", json.loads((root / _VERSIONS).read_bytes())
        shown = {name: versions[name] for name in PACKAGES}
        return Programs(usr, None, usr / _DATABASES / "zynq7", debian.launcher(root), shown)
    nextpnr = tools.find(NEXTPNR) or tools.find("nextpnr-himbaechel")
    if nextpnr is None or not all(map(tools.find, (FRAMES_TO_BIT, BITREAD))):
        return None
    prefix, chipdb = Path(nextpnr).resolve().parents[1], os.environ.get("CHIPDB")
    database = Path(os.environ.get("PRJXRAY_DB_DIR") or prefix / _DATABASES).absolute() / "zynq7"
    if not database.is_dir():
        return None
    return Programs(prefix, Path(chipdb).absolute() if chipdb else None, database, (), {}, nextpnr)


def dtc() -> list[str] | None:
    """Return the command for the device-tree compiler: the system's, or else the cache's."""
    if tools.find(DTC):
        return [DTC]
    found = find()
    return found.command(DTC) if found and found.launcher else None


def install(
    *,
    mirror: str | None = None,
    keyring: str | os.PathLike[str] | None = None,
    progress: Progress = tools.silent,
) -> Path:
    """Unpack the open Zynq-7000 tools into the cache, unless they are there; return their folder.

    ``mirror`` defaults to the Debian mirror in apt's settings, and ``keyring`` to the system's
    file of Debian's archive keys.
    """
    if (problem := debian.unsupported()) and not _is_complete(folder()):
        raise ToolError(
            f"the tools are Debian's packages, and {problem}. Build on Debian or Ubuntu, for "
            "example in a container or under WSL, or install nextpnr and Project X-Ray, or Vivado"
        )

    def make(root: Path, scratch: Path) -> None:
        if (free := shutil.disk_usage(root).free) < _UNPACKED_BYTES:
            raise ToolError(
                f"unpacking needs {_UNPACKED_BYTES // 10**6} MB, and {folder().parent} has "
                f"{free // 10**6} MB free; set STREAMPE_CACHE_DIR to another folder"
            )
        keys = None if keyring is None else Path(keyring)
        archive = debian.Archive(scratch, [SUITE], mirror=mirror, keyring=keys, progress=progress)
        packages = archive.download([*PACKAGES, DTC_PACKAGE])
        progress(f"Unpacking {len(packages)} packages")
        versions = debian.unpack(packages, root)
        _drop_other_chips(root / "usr")
        (root / _VERSIONS).write_text(json.dumps(versions, indent=2))
        if not _is_complete(root):
            raise ToolError(f"Debian {SUITE}'s packages no longer hold the files that are needed")
        nextpnr = [*debian.launcher(root), str(root / "usr/bin" / NEXTPNR), "--version"]
        if tools.call(nextpnr, scratch, "version.log"):
            why = tools.cause(tools.read_log(scratch / "version.log"))
            raise ToolError(f"Debian's nextpnr does not run here ({why}); use your own, or Vivado")

    debian.make_once(folder(), make, is_whole=_is_complete, progress=progress)
    return folder()


def _drop_other_chips(usr: Path) -> None:
    """Delete the data of chips that the flow does not serve: three quarters of the bytes."""
    for chipdb in usr.glob(f"{_CHIPDBS}/chipdb-*.bin"):
        if not chipdb.stem.endswith(DIES):
            chipdb.unlink()
    for family in usr.glob(f"{_DATABASES}/*7"):
        if family.name != "zynq7":
            shutil.rmtree(family)


def _is_complete(root: Path) -> bool:
    needed = [
        _VERSIONS,
        *(f"usr/bin/{program}" for program in (NEXTPNR, FRAMES_TO_BIT, BITREAD, DTC)),
        *(f"usr/{_CHIPDBS}/chipdb-{die}.bin" for die in DIES),
        *(f"usr/{_DATABASES}/zynq7/{die}/tilegrid.json" for die in DIES),
    ]
    return all((root / name).is_file() for name in needed)
