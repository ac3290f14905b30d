"""The manifest: what a build made, written beside the bitstream for the driver to check."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .ddr import on_board
from .parameters import ABI_VERSION, EXTENSIONS, OPERATORS, EngineParameters, require_choice

__all__ = ["BUFFER_NAME", "FAMILIES", "STEM", "UIO_NAME", "Manifest", "SignOff"]

FORMAT = 1
"""Changes only when an older reader would misread the file. Readers ignore unknown keys."""

STEM = "streampe"
"""A build's products are this, followed by .bit, .bin, .dts, .dtbo and .json."""

UIO_NAME = "streampe"
BUFFER_NAME = "streampe-buffer"
"""The overlay's UIO device, and its u-dma-buf device."""

FAMILIES = ("zynq7000", "zynqmp", "ecp5")

OPEN_FLOW = "openxc7"
"""The ``toolchain`` whose bitstreams need a sign-off."""


@dataclass(frozen=True, kw_only=True)
class SignOff:
    """The open flow proved the bits equal to the netlist, and timed their routes with this result.

    The slacks are the worst at the manifest's ``clock_hz``.
    """

    highest_clock_hz: int
    setup_slack_ns: float
    hold_slack_ns: float


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The facts about one bitstream.

    ``clock_hz`` is the engine's clock, and the fastest for which timing was checked.
    ``sha256`` maps ``"bit"`` and ``"bin"`` to the digests of the files that the build made.
    ``baud`` and ``memory_bytes`` describe a serial target, and are ``None`` on a Zynq.
    ``sign_off`` is ``None`` unless the open Zynq-7000 flow signed the bitstream off.
    """

    part: str
    family: str
    clock_hz: int
    parameters: EngineParameters
    toolchain: str
    sha256: dict[str, str]
    board: str | None = None
    baud: int | None = None
    memory_bytes: int | None = None
    sign_off: SignOff | None = None
    abi_version: int = ABI_VERSION

    def __post_init__(self) -> None:
        require_choice("family", self.family, FAMILIES)
        if not isinstance(self.part, str) or not self.part:
            raise ValueError(f"part must name a device, not {self.part!r}")
        if type(self.clock_hz) is not int or self.clock_hz <= 0:
            raise ValueError(f"clock_hz must be a positive integer, not {self.clock_hz!r}")
        if not isinstance(self.sha256, dict):
            raise ValueError(f"sha256 must map file types to digests, not {self.sha256!r}")

    @property
    def engine(self) -> EngineParameters:
        """What to plan for: ``parameters``, with the board's memory where that is known."""
        return on_board(self.parameters, self.board, self.clock_hz)

    @staticmethod
    def path_for(bitstream: str | os.PathLike[str]) -> Path:
        """Return where the manifest of ``bitstream`` lies: beside it, with the same stem."""
        return Path(bitstream).with_suffix(".json")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Manifest:
        """Read a manifest; raise ``ValueError`` if it is damaged or not for this ABI version."""
        with _fields_of(path) as fields:
            if (record := fields.get("sign_off")) is not None:
                fields["sign_off"] = SignOff(**_known(record, SignOff.__dataclass_fields__))
            engine = _parameters(fields)
            return cls(**{**_known(fields, cls.__dataclass_fields__), "parameters": engine})


def engine_to_json(parameters: EngineParameters) -> str:
    """Return the manifest of an exported engine, which has no part, clock or bitstream yet."""
    fields = {"format": FORMAT, "abi_version": ABI_VERSION, "parameters": asdict(parameters)}
    return json.dumps(fields, indent=2) + "\n"


def read_exported(path: str | os.PathLike[str]) -> EngineParameters | None:
    """Return the engine in an exported engine's manifest, or ``None`` for that of a build."""
    with _fields_of(path) as fields:
        return None if "part" in fields else _parameters(fields)


def read_engine(path: str | os.PathLike[str]) -> EngineParameters:
    """Return what to plan for, from either kind of manifest."""
    return read_exported(path) or Manifest.read(path).engine


@contextmanager
def _fields_of(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """Yield a manifest's fields, and name the file in each mistake that is found in them."""
    content = Path(path).read_bytes()
    try:
        fields = json.loads(content)
        for key, ours in (("format", FORMAT), ("abi_version", ABI_VERSION)):
            if fields[key] != ours:
                raise ValueError(
                    f"its {key} is {fields[key]!r} and this streampe needs {ours}; "
                    "rebuild the bitstream, or install the streampe that built it"
                )
        yield fields
    except KeyError as error:
        raise ValueError(f"cannot use the manifest {path}: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot use the manifest {path}: {error}") from None


def _parameters(fields: dict[str, Any]) -> EngineParameters:
    parameters = _known(fields["parameters"], EngineParameters.__dataclass_fields__)
    # Manifests that users have stored list the later units under a key of their own.
    if extensions := [name for name in EXTENSIONS if name in fields.get("extensions", ())]:
        parameters["operators"] = [*parameters["operators"], *extensions]
    return EngineParameters(**{"operators": OPERATORS, **parameters})


def _known(fields: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: fields[key] for key in fields if key in keys}
