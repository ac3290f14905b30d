"""Build what Debian lacks, and lay out the files from which a guest boots."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from ...synth import tools
from ..fast.compiler import PACKAGE
from .chips import Chip
from .downloads import LINUX, Downloads, Toolbox, cached_folder

HERE = Path(__file__).parent
STAND_INS = ("u-dma-buf.c", "fabric-settings.c")
HOME = "root"
"""Where the user's files lie in the guest, and where commands start."""

_COMMAND = """#!/bin/sh\nexec python3 -m streampe "$@"\n"""
_USED_ON_A_BOARD = ("abi", "golden", "driver", "cli")


def lay_out(
    folder: Path, chip: Chip, overlay: str, files: Mapping[str, Path], downloads: Downloads
) -> None:
    """Fill ``folder`` with ``vmlinuz``, ``tree.dtb``, ``initrd`` and ``bridge.so``."""
    toolbox, system = downloads.toolbox(), downloads.system(chip)
    built = _built(chip, toolbox, system, downloads.progress)
    for product in system / "vmlinuz", built / "bridge.so":
        (folder / product.name).symlink_to(product)

    # Debian's kernels cannot apply an overlay, so it is merged as a boot loader would.
    toolbox.run("dtc", "-@", "-o", "overlay.dtbo", folder=folder, feed=overlay.encode())
    merge = "-i", built / "base.dtb", "-o", "tree.dtb", "overlay.dtbo"
    toolbox.run("fdtoverlay", *merge, folder=folder)

    root = folder / "root"
    shutil.copytree(built / "modules", root / "lib/modules")
    _write_program(root / "init", (HERE / "guest/init").read_text())
    _write_program(root / "usr/local/bin/streampe", _COMMAND)
    site = root / "usr/lib/python3/dist-packages"
    _install_streampe(site)
    toolbox.compile_python(root, [site / "streampe" / name for name in _USED_ON_A_BOARD])
    (root / HOME).mkdir()
    for name, path in files.items():
        (shutil.copytree if path.is_dir() else shutil.copy)(path, root / HOME / name)
    shutil.copyfile(system / "userland.cpio", folder / "initrd")
    with (folder / "initrd").open("ab") as initrd:
        initrd.write(toolbox.pack(root))


def _write_program(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def _install_streampe(site: Path) -> None:
    """Copy the modules that are running here, and the metadata that names the back ends."""
    packages = [marker.parent for marker in PACKAGE.glob("*/__init__.py")]
    for path in [*PACKAGE.glob("__*__.py"), *(x for p in packages for x in p.rglob("*.py"))]:
        copy = site / "streampe" / path.relative_to(PACKAGE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    installed = metadata.distribution("streampe")
    about = site / f"streampe-{installed.version}.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(str(installed.metadata), "utf-8")
    (about / "entry_points.txt").write_text(installed.read_text("entry_points.txt") or "", "utf-8")


def _built(chip: Chip, toolbox: Toolbox, system: Path, progress: tools.Progress) -> Path:
    tree = HERE / f"guest/{chip.family.name}.dts"

    def make(folder: Path, scratch: Path) -> None:
        progress("Building the guest's kernel modules")
        [common] = system.glob("usr/src/linux-headers-*-common")
        _build_modules(chip, toolbox, system, common, folder / "modules", scratch)
        includes = f"-I{common}/include", f"-I{(toolbox.root / 'linux' / chip.tree).parent}"
        options = "-P", "-nostdinc", "-undef", "-x", "assembler-with-cpp", *includes
        source = toolbox.run(f"{chip.triplet}-cpp-12", *options, tree, folder=scratch)
        toolbox.run("dtc", "-@", "-o", "base.dtb", folder=folder, feed=source)
        build_plugin(HERE / "bridge.c", folder / "bridge.so")

    sources = Path(__file__), HERE / "bridge.c", tree, *(HERE / "guest" / x for x in STAND_INS)
    # A download that is made again may bring another kernel.
    recipe = [path.read_bytes() for path in (*sources, system / "versions.json")]
    return cached_folder(f"built-{chip.architecture}", recipe, make, progress)


def _build_modules(
    chip: Chip, toolbox: Toolbox, system: Path, common: Path, modules: Path, scratch: Path
) -> None:
    [installed] = system.glob(f"usr/src/linux-headers-*-{chip.kernel_flavour}")
    # The headers expect to lie in /usr, beside the build system's programs.
    (scratch / "lib").mkdir()
    kbuild = f"lib/linux-kbuild-{LINUX}"
    (scratch / kbuild).symlink_to(toolbox.root / "usr" / kbuild)
    headers, shared = (
        Path(shutil.copytree(path, scratch / "src" / path.name, symlinks=True))
        for path in (installed, common)
    )
    (headers / "Makefile").write_text(f"include {shared}/Makefile\n")

    work = scratch / "work"
    work.mkdir()
    for name in STAND_INS:
        shutil.copy(HERE / "guest" / name, work)
    for driver in (toolbox.root / "linux" / name for name in chip.drivers):
        # These tables only serve automatic loading, and a 64-bit modpost misreads 32-bit ones.
        text = re.sub(r"(?m)^MODULE_DEVICE_TABLE.*", "", driver.read_text())
        (work / driver.name).write_text(text)
    objects = " ".join(f"{path.stem}.o" for path in work.iterdir())
    (work / "Kbuild").write_text(
        f"obj-m := {objects}\nCFLAGS_xilinx_uartps.o := -DCONFIG_SERIAL_XILINX_PS_UART_CONSOLE\n"
    )
    compiler = f"{chip.triplet}-gcc-12 -B{toolbox.root}/usr/{chip.triplet}/bin/"
    target = f"ARCH={chip.kernel_architecture}", f"CROSS_COMPILE={chip.triplet}-", f"CC={compiler}"
    toolbox.run("make", "-j2", f"M={work}", *target, "modules", folder=headers)

    release = modules / installed.name.removeprefix("linux-headers-")
    release.mkdir(parents=True)
    for module in system / "uio.ko", *work.glob("*.ko"):
        shutil.copy(module, release)


def build_plugin(source: Path, library: Path) -> None:
    """Compile a QEMU plugin. With no libraries of its own, it takes the C library of its QEMU."""
    options = ["-x", "c", "-O1", "-shared", "-fPIC", "-nostdlib", "-o", str(library)]
    command = [*(tools.find_compiler() or []), *options, str(source)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise tools.ToolError(f"compiling QEMU's plugin failed: {tools.cause(done.stderr)}")
