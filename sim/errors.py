"""What a simulation raises when the logic under test misbehaves."""

from __future__ import annotations

__all__ = ["CycleLimitError", "ProtocolError"]


class ProtocolError(AssertionError):
    """The logic broke a rule of its stream or bus."""


class CycleLimitError(AssertionError):
    """The logic did not finish within the bench's cycle limit."""
