"""Text that came from a file or a library, made safe to show."""

from __future__ import annotations


def printable(text: object) -> str:
    """Return ``text`` with escapes in place of line breaks, terminal codes and the like."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complaint(error: BaseException) -> str:
    """Return a library's error as one printable line."""
    return printable(" ".join(str(error).split())[:500]) or type(error).__name__
