"""Locks that give an engine one owner. The kernel drops them when their process ends."""

from __future__ import annotations

import os
from contextlib import ExitStack

from ..errors import DeviceError
from . import kernel

__all__ = ["LOCKS", "claim", "claim_engine", "claim_fabric", "lock_path"]

LOCKS = "/run/lock"


def lock_path(key: str) -> str:
    return f"{LOCKS}/streampe-{key}.lock"


def claim(resources: ExitStack, key: str, what: str, *, shared: bool = False) -> None:
    """Hold the lock ``key`` until ``resources`` is closed, or raise an error about ``what``."""
    name = lock_path(key)
    # In a sticky directory, even root may be refused O_CREAT on another user's file.
    create = 0 if kernel.path(name).exists() else os.O_CREAT
    with kernel.explained(f"lock {what}"):
        file = resources.enter_context(kernel.File(name, os.O_RDONLY | os.O_NOFOLLOW | create))
        if not file.try_lock(shared=shared):
            raise DeviceError(
                f"{what} is in use by another process, or by a device still open in this one; "
                f"close that device or end its process (`fuser {name}` names it)"
            )


def claim_fabric(resources: ExitStack) -> None:
    """Claim the right to load a bitstream, and with it every engine."""
    claim(resources, "fabric", "the FPGA")


def claim_engine(resources: ExitStack, address: int) -> None:
    """Claim one engine of the design that is running."""
    what = f"the engine at {address:#x}"
    claim(resources, "fabric", what, shared=True)
    claim(resources, f"engine-{address:x}", what)
