"""Where streampe keeps what it can make again: compiled simulators and unpacked tools."""

from __future__ import annotations

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("STREAMPE_CACHE_DIR"):
        return Path(chosen).absolute()
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "streampe").absolute()
