"""Boot a guest, and run commands in it."""

from __future__ import annotations

import math
import mmap
import os
import re
import secrets
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from ...abi import EngineParameters
from ...abi.manifest import STEM
from ...abi.parameters import require_choice
from ...abi.registers import CONTROL_ADDRESS_BITS
from ...driver.errors import DeviceError
from ...synth import debian
from ...synth.boards import BOARDS
from ...synth.design import Design
from ..backends import open_cxxrtl
from ..progress import ProgressOption, ProgressReporter
from . import image
from .chips import CHIPS, Chip
from .downloads import Downloads, unsupported
from .fabric import Fabric

RAM_BYTES = 1 << 30
MAX_FILE_BYTES = 128 << 20
"""The files lie in RAM, and during the boot twice."""
BOOT_SECONDS = 600
"""A boot takes a few seconds; this allows for a very busy host."""

_KERNEL_ARGUMENTS = "console=ttyPS0 panic=-1 nosmp cryptomgr.notests norandmaps cma=128M"
"""With addresses that repeat, QEMU reuses its translation of one process for the next."""
_HALTED = "System halted"
"""The kernel's last words where it has no way to reset the machine or turn it off."""
_UNSAFE = re.compile(rb"[^ -~]|[%\\]|^[ -]| $")
"""What the shell's ``read`` and ``printf`` would not pass on as it is."""
_DEFAULT_ENGINE = EngineParameters()


class VirtualBoard:
    """A running guest of ``family``, ``"zynq7000"`` or ``"zynqmp"``. Close it, or use ``with``.

    ``files`` are copied, folders too, to where commands start. ``inputs``, ``operators`` and
    ``memory_bytes`` are those of a build. ``kernel_arguments`` override the board's own.
    """

    def __init__(
        self,
        family: str = "zynqmp",
        *,
        files: Iterable[str | os.PathLike[str]] = (),
        inputs: int = _DEFAULT_ENGINE.inputs,
        operators: Collection[str] = _DEFAULT_ENGINE.operators,
        memory_bytes: int | None = None,
        kernel_arguments: str = "",
        mirror: str | None = None,
        keyring: str | os.PathLike[str] | None = None,
        progress: ProgressOption = True,
    ) -> None:
        require_choice("family", family, CHIPS)
        chip, named, report = CHIPS[family], _by_name(files), ProgressReporter(progress)
        design = Design.checked(
            BOARDS[chip.board],
            clock_mhz=None,
            inputs=inputs,
            operators=operators,
            memory_bytes=memory_bytes,
            baud=None,
        )
        keys = None if keyring is None else Path(keyring)
        if problem := unsupported():
            raise DeviceError(f"the virtual board cannot run here: {problem}")

        with ExitStack() as resources:
            ram = os.memfd_create("guest-ram")
            resources.callback(os.close, ram)
            os.ftruncate(ram, RAM_BYTES)
            self.engine = open_cxxrtl(
                **asdict(design.parameters),
                memory=mmap.mmap(ram, RAM_BYTES),
                memory_base=0,
                progress=progress,
            )
            """The simulator, to slow or break its memory. All of that belongs to the guest."""
            resources.callback(self.engine.close)

            folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="streampe-"))
            self._folder, downloads = Path(folder), Downloads(mirror, keys, report.notice)
            emulator = downloads.emulator()
            image.lay_out(self._folder, chip, design.scripts()[f"{STEM}.dts"], named, downloads)

            report.notice(f"booting Debian's {chip.architecture} kernel as a {family}")
            self._closed, arguments = False, f"{_KERNEL_ARGUMENTS} {kernel_arguments}"
            self._start(resources, chip, emulator, ram, arguments)
            self._answer(b"booted", "booting", BOOT_SECONDS, lambda output: None)
            (self._folder / "initrd").unlink()
            self._resources = resources.pop_all()

    def __enter__(self) -> VirtualBoard:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cut the power. The guest's files are lost."""
        self._closed = True
        self._resources.close()

    def run(
        self,
        command: str,
        *,
        timeout: float | None = None,
        watch: Callable[[bytes], object] | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a shell command as root; ``stdout`` has both its outputs, as ``watch`` gets them.

        If it takes over ``timeout`` seconds or is interrupted, the board is closed.
        """
        if not isinstance(command, str):
            raise TypeError(f"command must be a line for the shell, not {command!r}")
        if self._closed:
            raise DeviceError("the virtual board is closed")
        escaped = _UNSAFE.sub(lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(command))
        marker, output = secrets.token_hex(8).encode(), bytearray()

        def collect(more: bytes) -> None:
            output.extend(more)
            if watch is not None:
                watch(more)

        try:
            with suppress(ConnectionError):  # The missing answer will say why.
                self._shell.sendall(b"%s %s\n" % (marker, escaped))
            status = self._answer(marker, f"running {command[:80]!r}", timeout, collect)
        except BaseException:
            self.close()
            raise
        return subprocess.CompletedProcess(command, status, bytes(output))

    def _start(
        self, resources: ExitStack, chip: Chip, emulator: Path, ram: int, kernel_arguments: str
    ) -> None:
        bridge, far_bridge = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._shell, far_shell = socket.socketpair()
        resources.enter_context(self._shell)
        self._fabric = Fabric(self.engine, bridge)
        self._fabric.start()
        resources.callback(self._fabric.join)
        window = f"base={chip.family.control_base},size={1 << CONTROL_ADDRESS_BITS}"
        command = [
            *debian.launcher(emulator),
            f"{emulator}/usr/bin/{chip.emulator}",
            *("-machine", f"{chip.machine},memory-backend=ram", "-m", f"{RAM_BYTES}B"),
            "-object",
            f"memory-backend-file,id=ram,size={RAM_BYTES},share=on,mem-path=/dev/fd/{ram}",
            *("-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot"),
            *("-audiodev", "none,id=silence", "-chardev", f"socket,id=sh,fd={far_shell.fileno()}"),
            *("-serial", "stdio", "-serial", "chardev:sh"),
            *("-kernel", "vmlinuz", "-dtb", "tree.dtb", "-initrd", "initrd"),
            *("-append", kernel_arguments, "-plugin"),
            f"./bridge.so,socket={far_bridge.fileno()},{window},interrupt={chip.family.interrupt}",
        ]
        with far_bridge, far_shell, (self._folder / "console").open("wb") as console:
            # In a session of its own, so that Ctrl-C reaches only us.
            qemu = subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[ram, far_bridge.fileno(), far_shell.fileno()],
                start_new_session=True,
            )
        resources.callback(qemu.wait)
        resources.callback(qemu.kill)

    def _answer(
        self, marker: bytes, doing: str, timeout: float | None, take: Callable[[bytes], object]
    ) -> int:
        """Pass output on until ``marker`` comes, and return the status that follows it."""
        deadline, pending = time.monotonic() + (math.inf if timeout is None else timeout), b""
        while True:
            patience = min(deadline - time.monotonic(), 1)
            if patience <= 0:
                raise self._failure(f"was still {doing} after {timeout:g} s")
            more = None
            if select.select([self._shell], [], [], patience)[0]:
                with suppress(ConnectionError):
                    more = self._shell.recv(1 << 16)
            elif _HALTED not in self._console():
                continue
            if not more:
                raise self._failure(f"stopped while {doing}")
            pending += more
            ready = _before_marker(pending, marker)
            if ready:
                take(pending[:ready])
            pending = pending[ready:]
            if b"\n" in pending:
                return int(pending.split()[1])

    def _console(self) -> str:
        return (self._folder / "console").read_text(errors="replace")

    def _failure(self, what: str) -> Exception:
        said = "\n".join(self._console().strip().splitlines()[-25:]) or "nothing"
        return self._fabric.failure or DeviceError(f"the guest {what}; its console said:\n{said}")


def _before_marker(output: bytes, marker: bytes) -> int:
    """Return how many bytes precede ``marker``, or a last few that may prove to be its start."""
    if marker in output:
        return output.index(marker)
    starts = range(max(0, len(output) - len(marker)), len(output) + 1)
    return next(start for start in starts if marker.startswith(output[start:]))


def _by_name(files: Iterable[str | os.PathLike[str]]) -> dict[str, Path]:
    if isinstance(files, str | os.PathLike):
        raise TypeError(f"files must be a list of paths, not the one path {str(files)!r}")
    named: dict[str, Path] = {}
    for path in (Path(os.path.abspath(file)) for file in files):
        if not (path.is_file() or path.is_dir()):
            raise ValueError(f"there is no file or folder {str(path)!r} to copy into the guest")
        if named.setdefault(path.name, path) != path:
            raise ValueError(f"{named[path.name]} and {path} would have one name in the guest")
    size = sum(x.stat().st_size for p in named.values() for x in (p, *p.rglob("*")) if x.is_file())
    if size > MAX_FILE_BYTES:
        raise ValueError(f"the guest holds {MAX_FILE_BYTES:,} bytes of files, not {size:,}")
    return named
