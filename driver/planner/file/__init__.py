"""Write and read the file of ``abi.executable``. A record is a dictionary of its members.

``records`` packs and unpacks them, ``checks`` and ``patterns`` prove that they are safe to run, and
``fields`` converts them to and from the classes of ``planner.contents``.
"""

from __future__ import annotations

import os

from ....abi import outputs
from .checks import check
from .records import Fields, pack, read, unpack

__all__ = ["Fields", "check", "pack", "read", "unpack", "write"]


def write(path: str | os.PathLike[str], content: bytes) -> None:
    """Give the file all of ``content``, or leave it as it was."""
    with outputs.staged([os.fspath(path)]) as [scratch]:
        outputs.write(scratch, content)
