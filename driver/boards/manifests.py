"""Read a build's manifest, and decide how fast its bitstream may run."""

from __future__ import annotations

import os
import warnings
from contextlib import suppress
from pathlib import Path

from ...abi.manifest import OPEN_FLOW, STEM, Manifest, read_exported
from ...abi.parameters import EngineParameters
from ...abi.zynq import ZYNQ7000
from ..backend import Backend
from .remedy import SetupError

__all__ = ["attached_manifest", "describe", "read_manifest", "safe_clock_hz", "warn_of_no_sign_off"]

LIMIT_WITHOUT_SIGN_OFF_HZ = 75_000_000
"""nextpnr's own timing is optimistic: a design that it passed at 100 MHz reached only 82."""


def read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.read(path)
    except ValueError as error:
        cause, _, remedy = str(error).partition("; ")
        raise SetupError(cause, remedy or "copy it again from the build folder") from error


def attached_manifest(
    manifest: str | os.PathLike[str] | None, bitstream: object = None
) -> Manifest | EngineParameters | None:
    """Read a back end's ``manifest=``: a build's, its folder, or an exported engine's."""
    if manifest is None:
        return None
    if bitstream is not None:
        raise ValueError("give manifest= only without bitstream=, whose manifest lies beside it")
    if not isinstance(manifest, str | os.PathLike):
        raise TypeError(f"manifest must be a path, not {manifest!r}")
    path = Path(manifest).expanduser()
    if path.is_dir():
        path /= f"{STEM}.json"
    if not path.is_file():
        raise SetupError(f"there is no manifest at {path}", "copy it from the build folder")
    with suppress(ValueError):  # A damaged file is explained below.
        if (exported := read_exported(path)) is not None:
            return exported
    found = read_manifest(path)
    if (limit_hz := safe_clock_hz(found)) < found.clock_hz:
        warn_of_no_sign_off(f"it may fail above {limit_hz / 1e6:g} MHz")
    return found


def safe_clock_hz(manifest: Manifest, *, by_hand: bool = False) -> int:
    """Return the build's clock, or less for a bitstream that the open flow never signed off.

    ``by_hand`` says that one was made outside ``streampe build``, and not by Vivado.
    """
    is_open_flow = manifest.family == ZYNQ7000.name and (manifest.toolchain == OPEN_FLOW or by_hand)
    if is_open_flow and manifest.sign_off is None:
        return min(manifest.clock_hz, LIMIT_WITHOUT_SIGN_OFF_HZ)
    return manifest.clock_hz


def warn_of_no_sign_off(consequence: str) -> None:
    warnings.warn(
        f"this bitstream was made without a sign-off of its timing, so {consequence}; "
        "rebuild it with `streampe build`",
        RuntimeWarning,
        stacklevel=5,
    )


def describe(
    backend: Backend, manifest: Manifest | EngineParameters | None, clock_hz: float | None
) -> Backend:
    """Tell ``backend`` what only a manifest knows. ``clock_hz`` is the real rate, if known."""
    if isinstance(manifest, EngineParameters):
        backend.cores = manifest.cores
    elif manifest is not None:
        backend.board, backend.cores = manifest.board, manifest.parameters.cores
        backend.clock_hz = round(clock_hz or manifest.clock_hz)
    return backend
