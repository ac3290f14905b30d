"""The manifest: what a build made, written beside the bitstream for the driver to check."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from .parameters import ABI_VERSION, EngineParameters, require_choice

__all__ = ["BUFFER_NAME", "FAMILIES", "STEM", "UIO_NAME", "Manifest"]

FORMAT = 1
"""Changes only when an older reader would misread the file. Readers ignore unknown keys."""

STEM = "streampe"
"""A build's products are this, followed by .bit, .bin, .dts, .dtbo and .json."""

UIO_NAME = "streampe"
BUFFER_NAME = "streampe-buffer"
"""The overlay's UIO device, and its u-dma-buf device."""

FAMILIES = ("zynq7000", "zynqmp", "ecp5")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The facts about one bitstream.

    ``clock_hz`` is the engine's clock, and the fastest for which timing was checked.
    ``sha256`` maps ``"bit"`` and ``"bin"`` to the digests of the files that the build made.
    ``baud`` and ``memory_bytes`` describe a serial target, and are ``None`` on a Zynq.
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
    abi_version: int = ABI_VERSION

    def __post_init__(self) -> None:
        require_choice("family", self.family, FAMILIES)
        if not isinstance(self.part, str) or not self.part:
            raise ValueError(f"part must name a device, not {self.part!r}")
        if type(self.clock_hz) is not int or self.clock_hz <= 0:
            raise ValueError(f"clock_hz must be a positive integer, not {self.clock_hz!r}")
        if not isinstance(self.sha256, dict):
            raise ValueError(f"sha256 must map file types to digests, not {self.sha256!r}")

    @staticmethod
    def path_for(bitstream: str | os.PathLike[str]) -> Path:
        """Return where the manifest of ``bitstream`` lies: beside it, with the same stem."""
        return Path(bitstream).with_suffix(".json")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Manifest:
        """Read a manifest; raise ``ValueError`` if it is damaged or not for this ABI version."""
        content = Path(path).read_bytes()
        try:
            fields = json.loads(content)
            for key, ours in (("format", FORMAT), ("abi_version", ABI_VERSION)):
                if fields[key] != ours:
                    raise ValueError(
                        f"its {key} is {fields[key]!r} and this streampe needs {ours}; "
                        "rebuild the bitstream, or install the streampe that built it"
                    )
            known = {key: fields[key] for key in fields if key in cls.__dataclass_fields__}
            known["parameters"] = EngineParameters(**fields["parameters"])
            return cls(**known)
        except KeyError as error:
            raise ValueError(f"cannot use the manifest {path}: it lacks {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot use the manifest {path}: {error}") from None
