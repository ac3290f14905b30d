"""Fuse chains of moves into single ones, so that intermediate tensors are never written."""

from .inlining import Boundary, NamedNode
from .passes import Pass, fuse

__all__ = ["Boundary", "NamedNode", "Pass", "fuse"]
