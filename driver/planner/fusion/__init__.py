"""Let a move read from where its operand would have come from, so that only results are written."""

from .drafts import Boundary, NamedNode
from .passes import Pass, fuse

__all__ = ["Boundary", "NamedNode", "Pass", "fuse"]
