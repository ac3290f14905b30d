"""Waiting for the engine without an interrupt."""

from __future__ import annotations

import time

from ...abi.registers import STATUS
from ..backend import Backend

__all__ = ["DONE", "poll_until_done"]

DONE = STATUS.layout.mask("done")
SPIN_SECONDS = 200e-6
"""How long to poll without sleeping. Shorter runs end sooner than a sleeping thread would wake."""

LONGEST_SLEEP_SECONDS = 0.005


def poll_until_done(backend: Backend, timeout: float) -> bool:
    """Read STATUS until it says done; return False if it does not after ``timeout`` seconds."""
    start = time.monotonic()
    while True:
        # The clock is read first, so that a thread held up here still looks once more.
        elapsed = time.monotonic() - start
        if backend.read_register(STATUS.offset) & DONE:
            return True
        if elapsed >= timeout:
            return False
        if elapsed > SPIN_SECONDS:
            # So the end is noticed at most about an eighth of the run's time late.
            time.sleep(min(elapsed / 8, LONGEST_SLEEP_SECONDS))
