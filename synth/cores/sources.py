"""A design's Verilog files, and the copies of them that Yosys reads.

Yosys's scripts cannot quote every path, and it runs in a sandbox. So each file is copied under a
plain name, as is each that it names in an ``include`` or a ``$readmem``.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

MOUNT = "/streampe-copies"
"""Where Yosys sees the copies."""

Setting = int | float | str

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_NAMED_FILE = re.compile(rb'(`include\s*|\$readmem[hb]\s*\(\s*)"([^"\n]+)"')
_COMPUTED_FILE = re.compile(rb'(`include|\$readmem[hb]\s*\()\s*[^"\s]')
# Vivado takes `type(x) y;` for `var type(x) y;`, and FINN's width converter relies on that.
_MISSING_VAR = re.compile(
    rb"^([ \t]*)((?:automatic\s+|static\s+)?type\s*\(\w+\)\s+\w)", re.MULTILINE
)
_COPY = re.compile(rf"/?{MOUNT[1:]}/(\d+\.\w+)")


def require_identifier(key: str, name: object) -> str:
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        raise ValueError(f"{key} must be a Verilog name, not {name!r}")
    return name


@dataclass(frozen=True)
class Sources:
    """``folder`` is where the names of included files and memory contents start from."""

    top: str
    files: tuple[Path, ...]
    folder: Path
    include_dirs: tuple[Path, ...] = ()
    defines: Mapping[str, Setting] = field(default_factory=dict)
    parameters: Mapping[str, Setting] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_identifier("top", self.top)
        for key, settings in ("defines", self.defines), ("parameters", self.parameters):
            for name, value in settings.items():
                require_identifier(f"each key of {key}", name)
                if not isinstance(value, Setting) or not str(value).isprintable():
                    raise ValueError(
                        f"{key}.{name} must be a number or one line of text, not {value!r}"
                    )
        for path in self.files:
            if not path.is_file():
                raise ValueError(f"the source {str(path)!r} is not a file")
        for path in self.include_dirs:
            if not path.is_dir():
                raise ValueError(f"{str(path)!r} in include_dirs is not a folder")


class Copies:
    """``texts`` has every file by its plain name, and ``listed`` the names of the sources."""

    def __init__(self, sources: Sources) -> None:
        self.texts: dict[str, bytes] = {}
        self.complete = True
        """False if a file's name is an expression, so that only Yosys finds out what is read."""
        self._originals: dict[str, Path] = {}
        self._names: dict[Path, str] = {}
        self._folder = sources.folder
        self._other_folders = [*sources.include_dirs, *(path.parent for path in sources.files)]
        names = (self._add(path, is_verilog=True) for path in sources.files)
        self.listed = list(dict.fromkeys(names))

    @property
    def originals(self) -> list[Path]:
        return list(self._originals.values())

    def with_real_paths(self, message: str) -> str:
        """Return a message of Yosys's with the user's paths in place of the copies'."""
        return _COPY.sub(lambda copy: str(self._originals.get(copy[1], copy[0])), message)

    def _add(self, path: Path, *, is_verilog: bool) -> str:
        if (name := self._names.get(path.resolve())) is not None:
            return name
        name = f"{len(self._names)}.{'v' if path.suffix.lower() == '.v' else 'sv'}"
        self._names[path.resolve()], self._originals[name] = name, path
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        if is_verilog:
            if _COMPUTED_FILE.search(text):
                self.complete = False
            text = _NAMED_FILE.sub(lambda mention: self._redirect(mention, path.parent), text)
            text = _MISSING_VAR.sub(rb"\1var \2", text)
        self.texts[name] = text
        return name

    def _redirect(self, mention: re.Match[bytes], beside: Path) -> bytes:
        """Copy the file that an ``include`` or ``$readmem`` names, and name the copy instead.

        If there is no such file the text stays: it may be in a comment, or else Yosys will say so.
        """
        is_include = mention[1].startswith(b"`")
        first = [beside, self._folder] if is_include else [self._folder, beside]
        for folder in *first, *self._other_folders:
            path = folder / os.fsdecode(mention[2])
            if os.path.isfile(path):
                return mention[1] + f'"{MOUNT}/{self._add(path, is_verilog=is_include)}"'.encode()
        return mention[0]
