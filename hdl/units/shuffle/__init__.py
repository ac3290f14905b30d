"""The Shuffle unit and its components."""

from .unit import Shuffle

__all__ = ["Shuffle"]
