"""What the virtual board takes from Debian, unpacked into the cache once."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...abi.folders import cache_folder
from ...synth import debian
from ...synth.tools import Progress, ToolError, cause
from .chips import CHIPS, Chip

GUEST_SUITE, LINUX, PYTHON = "bookworm", "6.1", "python3.11"
QEMU_SUITE, QEMU_MAJOR = "trixie", 10
"""Bookworm's QEMU lets unaligned access to Device memory pass, which a real processor does not."""

_TOOLS = (
    *("make", "cpio", "device-tree-compiler", PYTHON, f"linux-kbuild-{LINUX}"),
    *(f"gcc-12-{chip.triplet}" for chip in CHIPS.values()),
)
_LINUX_FILES = sorted({name for chip in CHIPS.values() for name in (chip.tree, *chip.drivers)})
_USERLAND = ("busybox-static", "python3-numpy")
_UNUSED = (
    *("usr/share", "usr/include", "usr/lib/*/gconv", "usr/lib/*/perl-base"),
    "usr/lib/python3/dist-packages/numpy/**/tests",
)
_LAYOUT = 1
"""Raise this when a folder's contents change in a way that its list of packages does not show."""


def unsupported() -> str | None:
    """Say why the virtual board cannot run on this machine, if it cannot."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "it needs Linux on x86-64"
    if re.search(r"[\s:]", str(cache_folder())):
        return (
            f"Linux's build system cannot work in {str(cache_folder())!r}; "
            "set STREAMPE_CACHE_DIR to a path with no space or colon"
        )
    return debian.unsupported()


def cached_folder(
    name: str, recipe: object, make: Callable[[Path, Path], None], progress: Progress
) -> Path:
    """Return the cache's folder for ``recipe``, which ``make(folder, scratch)`` fills once."""
    digest = hashlib.sha256(repr((_LAYOUT, recipe)).encode()).hexdigest()[:12]
    folder = cache_folder() / "virtual-board" / f"{name}-{digest}"
    debian.make_once(folder, make, progress=progress)
    return folder


@dataclass(frozen=True)
class Toolbox:
    """The programs that prepare a guest, and in ``root / "linux"`` a few of Linux's sources."""

    root: Path

    def run(self, *command: object, folder: Path, feed: bytes = b"") -> bytes:
        """Run one of the programs in ``folder``, and return its output."""
        # A clean environment: MAKEFLAGS or PYTHONPATH would reach Linux's build and the guest.
        path = f"{self.root}/usr/bin:{self.root}/bin:{os.defpath}"
        words = [str(word) for word in command]
        done = subprocess.run(
            words, cwd=folder, env={"PATH": path}, input=feed, capture_output=True
        )
        if done.returncode:
            raise ToolError(f"{words[0]} failed: {cause(done.stderr.decode(errors='replace'))}")
        return done.stdout

    def compile_python(self, root: Path, folders: Sequence[Path]) -> None:
        """Write the bytecode of a guest's modules, which an emulated processor is slow to make."""
        options = "-q", "-s", root, "-p", "/", "--invalidation-mode", "unchecked-hash"
        self.run(PYTHON, "-m", "compileall", *options, *folders, folder=root)

    def pack(self, root: Path) -> bytes:
        """Return a tree as an initramfs. Linux unpacks several in a row over one another."""
        names = b"\0".join(sorted(bytes(path.relative_to(root)) for path in root.rglob("*")))
        return self.run("cpio", "-o0", "-H", "newc", "-R", "+0:+0", folder=root, feed=names + b"\0")


@dataclass(frozen=True)
class Downloads:
    """Each method returns a folder of the cache, and needs the network only the first time."""

    mirror: str | None
    keyring: Path | None
    progress: Progress

    def emulator(self) -> Path:
        def make(root: Path, scratch: Path) -> None:
            packages = self._archive(scratch, QEMU_SUITE).download(["qemu-system-arm"])
            version = _unpack(packages, root)["qemu-system-arm"].rpartition(":")[2]
            if not version.startswith(f"{QEMU_MAJOR}."):
                raise ToolError(
                    f"Debian {QEMU_SUITE} has QEMU {version}, but the virtual board calls "
                    f"functions inside QEMU {QEMU_MAJOR}, which other versions may have changed"
                )

        return cached_folder("qemu", (QEMU_SUITE, QEMU_MAJOR), make, self.progress)

    def toolbox(self) -> Toolbox:
        def make(root: Path, scratch: Path) -> None:
            archive, source = self._archive(scratch, GUEST_SUITE), f"linux-source-{LINUX}"
            _unpack(archive.download(_TOOLS), root)
            _bind_to_own_libraries(root)
            debian.unpack(archive.download([source], dependencies=False), scratch)
            self.progress("Unpacking two drivers from Linux's source")
            (root / "linux").mkdir()
            options = "--occurrence", "--strip-components=1", f"--directory={root}/linux"
            members = [f"{source}/{name}" for name in _LINUX_FILES]
            tarball = f"usr/src/{source}.tar.xz"
            Toolbox(root).run("tar", "-xf", tarball, *options, *members, folder=scratch)

        recipe = GUEST_SUITE, _TOOLS, _LINUX_FILES
        return Toolbox(cached_folder("tools", recipe, make, self.progress))

    def system(self, chip: Chip) -> Path:
        """The folder has ``vmlinuz``, ``uio.ko``, ``userland.cpio`` and the kernel's headers."""

        def make(root: Path, scratch: Path) -> None:
            archive = self._archive(scratch, GUEST_SUITE, chip.architecture)
            _fetch_kernel(archive, chip, root, scratch / "kernel")
            userland = scratch / "userland"
            debian.unpack(archive.download(_USERLAND), userland)
            self.progress("Packing the guest's Python")
            for pattern in _UNUSED:
                for path in list(userland.glob(pattern)):
                    shutil.rmtree(path)
            # The packages' scripts would have made these links.
            for library in "blas", "lapack":
                name = f"lib{library}.so.3"
                (userland / "usr/lib" / chip.triplet / name).symlink_to(f"{library}/{name}")
            toolbox.compile_python(userland, list(userland.glob("usr/lib/python3*")))
            (root / "userland.cpio").write_bytes(toolbox.pack(userland))

        toolbox, recipe = self.toolbox(), (GUEST_SUITE, chip.kernel_flavour, _USERLAND)
        return cached_folder(chip.architecture, recipe, make, self.progress)

    def _archive(self, scratch: Path, suite: str, architecture: str = "amd64") -> debian.Archive:
        return debian.Archive(
            scratch / "apt",
            [suite],
            architecture=architecture,
            mirror=self.mirror,
            keyring=self.keyring,
            progress=self.progress,
        )


def _fetch_kernel(archive: debian.Archive, chip: Chip, root: Path, scratch: Path) -> None:
    [newest] = archive.download([f"linux-image-{chip.kernel_flavour}"], dependencies=False)
    image = debian.field(newest, "Depends").split()[0]
    release = image.removeprefix("linux-image-")
    headers = [release, release.removesuffix(chip.kernel_flavour) + "common"]
    _unpack(archive.download([f"linux-headers-{x}" for x in headers], dependencies=False), root)
    debian.unpack(archive.download([image], dependencies=False), scratch)
    shutil.copy(scratch / f"boot/vmlinuz-{release}", root / "vmlinuz")
    shutil.copy(scratch / f"lib/modules/{release}/kernel/drivers/uio/uio.ko", root)


def _unpack(packages: Sequence[Path], root: Path) -> dict[str, str]:
    versions = debian.unpack(packages, root)
    (root / "versions.json").write_text(json.dumps(versions, indent=1))
    return versions


def _bind_to_own_libraries(root: Path) -> None:
    """Put a script in each program's place that starts it on the tree's C library.

    A launcher on the command line would not do: make and gcc start further programs.
    """
    launcher = " ".join(f'"{word}"' for word in debian.launcher(root)).replace(str(root), "$root")
    for folder in "bin", "usr/bin", "usr/lib/gcc-cross", f"usr/lib/linux-kbuild-{LINUX}":
        for path in list((root / folder).rglob("*")):
            program = path.is_file() and not path.is_symlink() and os.access(path, os.X_OK)
            if program and ".so" not in path.suffixes and path.read_bytes().startswith(b"\x7fELF"):
                path.rename(f"{path}.elf")
                path.write_text(
                    '#!/bin/sh\nself=$(command -p readlink -f "$0")\n'
                    f"root=${{self%/{shlex.quote(str(path.relative_to(root)))}}}\n"
                    f'exec {launcher} --argv0 "$self" "$self.elf" "$@"\n'
                )
                path.chmod(0o755)
