"""A core's description: the TOML file that says what its Verilog's ports mean."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ...abi.cores import CoreParameters, CoreStream
from .ports import PortNames
from .sources import Copies, Sources

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_KEYS = (
    *("top", "name", "sources", "include_dirs", "defines", "parameters"),
    *("clock", "reset", "reset_n", "tie", "control", "timeout_clocks", "latency"),
    *("input", "output"),
)
_STREAM_KEYS = ("type", "shape", "per_beat")
_KINDS: dict[type, str] = {str: "text in quotes", dict: "a table"}


@dataclass(frozen=True)
class Description:
    path: Path
    parameters: CoreParameters
    ports: PortNames
    sources: Sources
    copies: Copies


def read_description(path: str | os.PathLike[str]) -> Description:
    """Read a description and the files that it names, without Yosys.

    A mistake raises ``ValueError``, with one line that names the file and the cause.
    """
    path = Path(path)
    with mistakes_in(path):
        table = _Table(tomllib.loads(path.read_bytes().decode("utf-8-sig")), _KEYS)
        input_table = _Table(table.get("input", dict), ("port", *_STREAM_KEYS, "last"), "input")
        output_table = _Table(table.get("output", dict), ("port", *_STREAM_KEYS), "output")
        sources = Sources(
            top=table.get("top", str),
            files=tuple(path.parent / name for name in table.texts("sources")),
            folder=path.parent,
            include_dirs=tuple(path.parent / name for name in table.texts("include_dirs")),
            defines=table.get("defines", dict, {}),
            parameters=table.get("parameters", dict, {}),
        )
        ports = PortNames(
            input=input_table.get("port", str),
            output=output_table.get("port", str),
            control=table.get("control", str, ""),
            clock=table.texts("clock"),
            reset=table.texts("reset"),
            reset_n=table.texts("reset_n"),
            tie=table.get("tie", dict, {}),
        )
        copies = Copies(sources)
        digests = {name: hashlib.sha256(text).hexdigest() for name, text in copies.texts.items()}
        settings = sources.top, sources.defines, sources.parameters, asdict(ports)
        parameters = CoreParameters(
            name=table.get("name", str, sources.top),
            input=input_table.stream(),
            output=output_table.stream(),
            sources_sha256=sha256_of(settings, digests),
            control=bool(ports.control),
            **table.present("timeout_clocks", "latency"),
            **input_table.present("last"),
        )
    return Description(path, parameters, ports, sources, copies)


def read_stream(side: str, values: Mapping[str, Any]) -> CoreStream:
    """Check the keys of an ``[input]`` or ``[output]`` that has no ``port``."""
    return _Table(values, _STREAM_KEYS, side).stream()


def sha256_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


@contextmanager
def mistakes_in(path: Path | str) -> Iterator[None]:
    """Turn an error in the block into a ``ValueError`` of one line that starts with ``path``."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{path}: this is not UTF-8 text, which TOML must be") from None
    except ValueError as error:
        raise ValueError(" ".join(f"{path}: {error}".splitlines())) from None
    except OSError as error:
        if error.filename is None:
            raise
        what = "it" if error.filename == str(path) else error.filename
        raise ValueError(f"{path}: cannot read {what} ({error.strerror})") from None


class _Table:
    """A TOML table that may have only ``keys``. The top level has no ``name``."""

    def __init__(self, values: Mapping[str, Any], keys: Collection[str], name: str = "") -> None:
        self._values = values
        self._where = f" in [{name}]" if name else ""
        for key in values:
            if key in keys:
                continue
            if name and key in _KEYS:
                hint = "move it above the first table"
            elif close := get_close_matches(key, keys, n=1):
                hint = f"did you mean {close[0]!r}?"
            else:
                hint = f"the keys are {', '.join(keys)}"
            raise ValueError(f"unknown key {key!r}{self._where}; {hint}")

    def get(self, key: str, kind: type = object, default: Any = None) -> Any:
        """Without a ``default``, the key is required."""
        value = self._values.get(key, default)
        if value is None:
            raise ValueError(f"the key {key!r} is missing{self._where}")
        if not isinstance(value, kind):
            raise ValueError(f"{key}{self._where} must be {_KINDS[kind]}, not {value!r}")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        """Return the list of strings at ``key``. One string counts as a list of one."""
        value = self._values.get(key, [])
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in values):
            raise ValueError(f"{key} must be text in quotes, or a list of that, not {value!r}")
        return tuple(values)

    def present(self, *keys: str) -> dict[str, Any]:
        return {key: self._values[key] for key in keys if key in self._values}

    def stream(self) -> CoreStream:
        values = {key: self.get(key) for key in _STREAM_KEYS}
        try:
            return CoreStream(**values)
        except ValueError as error:
            raise ValueError(f"{error}{self._where}") from None
