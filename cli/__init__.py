"""The ``streampe`` command.

This file loads next to nothing, so that Ctrl-C during the slow imports is answered like any other.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence

from .signals import Stop

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    with Stop() as stop:
        from .commands import execute

        return execute(argv, stop)
    print(f"streampe: {stop.reason}", file=sys.stderr)
    return stop.status
