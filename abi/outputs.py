"""Write files all or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory


@dataclass(frozen=True)
class _Output:
    name: str
    target: Path
    scratch: Path
    is_stream: bool
    """A pipe or a device, such as /dev/null, is written to and never replaced."""


@contextmanager
def staged(names: Sequence[str]) -> Iterator[list[Path]]:
    """Yield a scratch file for each name. They take those names if the block ends well.

    A name that cannot be written is refused at once, and not after minutes of work.
    """
    with ExitStack() as cleanup:
        outputs: dict[Path, _Output] = {}
        for name in names:
            with _writing(name):
                output = _prepare(name, cleanup)
            if outputs.setdefault(output.target, output) is not output:
                raise ValueError(f"{name} is named as an output twice")
        try:
            yield [output.scratch for output in outputs.values()]
        except OSError as error:
            for output in outputs.values():
                if str(error.filename) == str(output.scratch):
                    raise _refusal(output.name, error) from None
            raise
        for output in outputs.values():  # All that is likely to fail comes before any rename.
            with _writing(output.name):
                _finish(output)
        for output in outputs.values():
            if not output.is_stream:
                with _writing(output.name):
                    output.scratch.replace(output.target)


def write(scratch: Path, content: bytes | memoryview) -> None:
    """Fill a file from :func:`staged`."""
    try:
        scratch.write_bytes(content)
    except OSError as error:
        error.filename = scratch
        raise


def require_spared(
    names: Iterable[str], inputs: Iterable[str | os.PathLike[str]], flag: str
) -> None:
    """Refuse to write any of ``names`` over a file that the command reads."""
    files = [path for path in inputs if os.path.isfile(path)]
    for name in filter(os.path.isfile, names):
        for path in files:
            if os.path.samefile(name, path):
                raise ValueError(f"{flag} would overwrite the input {path}")


def require_file_name(name: str) -> None:
    if os.path.basename(name) in ("", ".", "..") or os.path.isdir(name):
        raise ValueError(f"cannot write {name or repr(name)}: it is a folder; name a file in it")


def is_standard_output(name: str) -> bool:
    return name in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def _prepare(name: str, cleanup: ExitStack) -> _Output:
    require_file_name(name)
    exists = os.path.exists(name)
    is_stream = exists and not stat.S_ISREG(os.stat(name).st_mode)
    target = Path(name if is_stream else os.path.realpath(name))
    if exists and not is_stream:
        os.close(os.open(target, os.O_WRONLY))  # A rename would replace a read-only file.
    folder = cleanup.enter_context(TemporaryDirectory()) if is_stream else target.parent
    scratch = Path(folder, f".streampe-{secrets.token_hex(8)}{target.suffix[:8]}")
    cleanup.callback(_remove, scratch)
    scratch.touch()
    return _Output(name, target, scratch, is_stream)


def _remove(scratch: Path) -> None:
    if os.path.lexists(scratch):
        scratch.unlink()


def _finish(output: _Output) -> None:
    with output.scratch.open("r+b") as source:
        if output.is_stream:
            with output.target.open("wb") as stream:
                shutil.copyfileobj(source, stream)
            return
        os.fsync(source.fileno())  # Some file systems report a full disk only now.
    if output.target.exists():
        shutil.copymode(output.target, output.scratch)


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _refusal(name, error) from None


def _refusal(name: str, error: OSError) -> OSError:
    return OSError(f"cannot write {name}: {error.strerror}")
