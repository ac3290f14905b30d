"""Wrappers that fit a stream unit between neighbours that know nothing of its commands."""

from .count import CountFraming
from .fixed import FixedShape
from .layer import Layer
from .video import VideoFraming

__all__ = ["CountFraming", "FixedShape", "Layer", "VideoFraming"]
