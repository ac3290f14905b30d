"""Find back ends by name, through entry points, so that the driver imports none of them."""

from __future__ import annotations

from typing import Any

from ..golden.rules.arguments import show
from .device import Device, check_timeout

__all__ = ["open_device"]

GROUP = "streampe.backends"


def open_device(name: str = "sim", *, timeout: float | None = None, **options: Any) -> Device:
    """Open a simulator ("sim", "cxxrtl", "amaranth") or a board ("pynq", "linux", "serial").

    ``timeout`` is the seconds that one run may take. ``options`` go to the back end.
    """
    from importlib.metadata import entry_points  # Slow to import on a small board.

    if timeout is not None:
        check_timeout(timeout)
    known = {entry.name: entry for entry in entry_points(group=GROUP)}
    if not known:
        raise ValueError("no back end is registered; install streampe with pip")
    if not isinstance(name, str) or name not in known:
        raise ValueError(
            f"the device name must be one of {', '.join(sorted(known))}, not {show(name)}"
        )
    return Device(known[name].load()(**options), timeout)
