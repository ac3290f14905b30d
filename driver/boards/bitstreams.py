"""Checks on a bitstream, all made before the FPGA is touched."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from ...abi.bitstream import SYNC_WORD, Bitstream
from ...abi.manifest import STEM, Manifest
from ...abi.zynq import ZYNQ_FAMILIES
from . import kernel
from .manifests import read_manifest, safe_clock_hz, warn_of_no_sign_off
from .remedy import SetupError
from .soc import Soc

__all__ = ["CheckedBitstream"]

REBUILD = "`streampe build --board NAME` makes one, and `streampe boards` lists the names"

_VIVADO_MARK = b";Version="
"""In the header of a .bit, after the design's name."""


@dataclass(frozen=True)
class CheckedBitstream:
    """A bitstream at ``path`` that is whole, matches its manifest and suits this board."""

    path: Path
    content: bytes
    manifest: Manifest

    @classmethod
    def read(cls, bitstream: str | os.PathLike[str]) -> CheckedBitstream:
        """Read a .bit, a .bin or the .bit in a build folder; raise unless it can be loaded."""
        if not isinstance(bitstream, str | os.PathLike):
            raise TypeError(f"bitstream must be a path, not {bitstream!r}")
        path = Path(bitstream).expanduser().absolute()
        if path.is_dir():
            path /= f"{STEM}.bit"
        if not path.is_file():
            raise SetupError(f"there is no bitstream at {path}", REBUILD)
        if path.suffix not in (".bit", ".bin"):
            raise ValueError(f"bitstream must be a .bit or .bin file, not {str(path)!r}")
        with kernel.explained("read the bitstream"):
            build = cls(path, path.read_bytes(), _manifest_of(path))
        if not build._is_as_described():
            raise SetupError(
                f"{path} is damaged, or is not the file that {Manifest.path_for(path).name} "
                "describes",
                "copy both again from one build",
            )
        _require_this_board(path, build.manifest)
        return build

    @property
    def clock_hz(self) -> int:
        """The fastest that the bitstream may run."""
        bit = self.path.with_suffix(".bit")
        is_vivados = bit.is_file() and _VIVADO_MARK in bit.read_bytes().partition(SYNC_WORD)[0]
        # Only `streampe build` records digests, so without them the toolchain was run by hand.
        by_hand = not self.manifest.sha256 and not is_vivados
        return safe_clock_hz(self.manifest, by_hand=by_hand)

    def warn_if_slowed(self) -> None:
        if self.clock_hz < self.manifest.clock_hz:
            warn_of_no_sign_off(f"it runs at {self.clock_hz / 1e6:g} MHz at most")

    def as_bin(self) -> bytes:
        """Return the bitstream in the form that the FPGA manager takes."""
        if self.path.suffix == ".bin":
            return self.content
        return Bitstream.parse(self.content).to_bin()

    def _is_as_described(self) -> bool:
        if self.manifest.sha256:
            digest = hashlib.sha256(self.content).hexdigest()
            return digest == self.manifest.sha256.get(self.path.suffix[1:])
        # The toolchain was run by hand, after the manifest had been written.
        if self.path.suffix == ".bin":
            return SYNC_WORD[::-1] in self.content  # A .bin has the bytes of each word reversed.
        try:
            part = Bitstream.parse(self.content).part
        except ValueError:
            return False
        # Some assemblers put a word of their own, such as "fasm", where the part should be.
        names_a_part = any(map(str.isdigit, part))
        return not names_a_part or _normalised(self.manifest.part).startswith(_normalised(part))


def _normalised(part: str) -> str:
    """Turn "xc7z020clg400-1" into "7z020clg4001", to compare it with a .bit's "7z020clg400"."""
    return part.lower().removeprefix("xc").replace("-", "")


def _manifest_of(bitstream: Path) -> Manifest:
    path = Manifest.path_for(bitstream)
    if not path.is_file():
        raise SetupError(
            f"{bitstream} has no manifest to say its part and clock",
            f"copy {path.name} from the build folder to lie beside it",
        )
    return read_manifest(path)


def _require_this_board(path: Path, manifest: Manifest) -> None:
    def wrong_part(problem: str) -> SetupError:
        return SetupError(f"{path} is for the part {manifest.part}, {problem}", REBUILD)

    if manifest.family not in ZYNQ_FAMILIES:
        raise wrong_part(
            'which is driven with open_device("serial"), and this needs one for a Zynq'
        )
    soc = Soc.detect()
    if soc.family not in (None, manifest.family):
        raise wrong_part(f"but this board is a {soc.family}")
    if soc.device is not None and soc.device not in manifest.part.lower():
        raise wrong_part(f"but this board has an xc{soc.device}")
